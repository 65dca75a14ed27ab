"""Labels that are classes."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from re2_keras.data.labels import count_labels, find_positive, label_key, listed
from re2_keras.data.pair import as_utf8
from re2_keras.errors import DataError
from re2_keras.results import Outputs, as_texts
from re2_keras.tasks import intervals, metrics
from re2_keras.tasks.calibration import choose_threshold, fit_scaling
from re2_keras.tasks.intervals import Estimate, estimate_of
from re2_keras.tasks.task import Chance, GoldLabels, PointwiseTask

# Classes are imbalanced when the rarest has less than this much of an even share.
_IMBALANCE = 1 / 3


class Classification(PointwiseTask):
    name: Literal["classification"] = "classification"
    classes: tuple[str, ...]
    positive: str | None
    class_weights: tuple[PositiveFloat, ...] | None = None
    smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    slope: PositiveFloat = 1.0
    offsets: tuple[float, ...] | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None

    @model_validator(mode="after")
    def _fits_its_classes(self) -> Self:
        count = len(self.classes)
        if len(set(self.classes)) < count:
            raise ValueError("`classes` names a class twice")
        if self.positive not in (None, *self.classes):
            raise ValueError("`positive` is not among `classes`")
        if any(len(each) != count for each in (self.class_weights, self.offsets) if each):
            raise ValueError("`class_weights` and `offsets` need one number for each class")
        if self.threshold is not None and (count != 2 or self.positive is None):
            raise ValueError("a `threshold` needs two classes, one of them positive")
        return self

    @classmethod
    def from_labels(
        cls, labels: Sequence[str], positive_label: str | None, smoothing: float = 0.0
    ) -> Self:
        counts = count_labels(labels)
        shares = np.array(list(counts.values())) / len(labels)
        weights = None
        if shares.min() * len(shares) < _IMBALANCE:
            # The square root: full inverse weights let a handful of rows drive the gradient.
            weights = tuple((shares**-0.5 / np.sqrt(shares).sum()).tolist())
        return cls(
            classes=tuple(counts),
            positive=find_positive(counts, positive_label),
            class_weights=weights,
            smoothing=smoothing,
            threshold=0.5 if len(counts) == 2 else None,
        )

    @property
    def num_outputs(self) -> int:
        return len(self.classes)

    @property
    def possible_metrics(self) -> tuple[str, ...]:
        accuracies = ("accuracy", "balanced_accuracy")[:: -1 if self.class_weights else 1]
        return *accuracies, "f1", *(["auc"] if self.num_outputs == 2 else [])

    @property
    def score_range(self) -> tuple[float, float]:
        return 0, 1

    @property
    def positive_index(self) -> int:
        return self.classes.index(self.positive)

    def describe(self) -> str:
        sentences = [
            f"The classes are {listed(self.classes)}.",
            "None is positive, so there is no score; --positive-label sets one."
            if self.positive is None
            else f"The score is the probability of {self.positive!r} (--positive-label).",
        ]
        if self.class_weights:
            sentences.append("Rare classes weigh more in training.")
        if self.offsets and self.threshold is not None:
            sentences.append(f"The label is {self.positive!r} from a score of {self.threshold:g}.")
        return " ".join(sentences)

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        index = {label_key(name): position for position, name in enumerate(self.classes)}
        if unknown := sorted(label for label in set(labels) if label_key(label) not in index):
            raise DataError(
                f"The model's classes are {listed(self.classes)}, but the pairs also have "
                f"{listed(unknown)}. Correct those labels, or name another column with --label."
            )
        # An earlier release may have made two classes of what is now one label.
        exact = {name: position for position, name in enumerate(self.classes)}
        return np.array([exact.get(x, index[label_key(x)]) for x in labels], np.float32)

    def gains(self, labels: Sequence[str]) -> np.ndarray:
        return (self.targets(labels) == self.positive_index).astype(np.float32)

    def calibrated(self, gold: GoldLabels, logits: np.ndarray) -> Self:
        classes = self.targets(gold.labels).astype(int)
        # Weighted training tilts the odds by a known amount: start from taking that back.
        tilt = np.log(self.class_weights or np.ones(self.num_outputs))
        if np.ptp(classes):
            slope, offsets = fit_scaling(logits - tilt, np.eye(self.num_outputs)[classes])
        else:
            # One class alone would only teach the model to answer with it.
            slope, offsets = 1.0, (0.0,) * self.num_outputs
        scaled = self.model_copy(
            update={"slope": slope, "offsets": tuple((offsets - slope * tilt).tolist())}
        )
        if self.threshold is None:
            return scaled
        usual = "f1" if self.class_weights else "accuracy"
        threshold = choose_threshold(
            classes == self.positive_index,
            scaled.outputs(logits)["score"],
            usual if self.metric in (None, "auc") else self.main_metric,
        )
        return scaled.model_copy(update={"threshold": threshold})

    def outputs(self, logits: np.ndarray, thresholds: np.ndarray | None = None) -> Outputs:
        """`thresholds` has one for each pair, in place of the task's own."""
        scaled = logits * self.slope + np.array(self.offsets or 0, np.float32)
        odds = np.exp(scaled - scaled.max(axis=1, keepdims=True))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        outputs = {"probabilities": probabilities}
        if self.positive is not None:
            outputs["score"] = probabilities[:, self.positive_index]
        if self.threshold is None:
            chosen = probabilities.argmax(axis=1)
        else:
            bar = self.threshold if thresholds is None else thresholds
            outputs["threshold"] = np.full(len(logits), bar, np.float32)
            passes = outputs["score"] >= bar
            chosen = np.where(passes, self.positive_index, 1 - self.positive_index)
        classes = np.array([as_utf8(name) for name in self.classes], object)
        return outputs | {
            "label": classes[chosen],
            "confidence": probabilities[np.arange(len(chosen)), chosen],
            "classes": np.broadcast_to(classes, probabilities.shape),
        }

    def measure(self, gold: GoldLabels, outputs: Outputs) -> dict[str, float]:
        return metrics.classification_metrics(
            self.targets(gold.labels).astype(int),
            self.targets(as_texts(outputs["label"])).astype(int),
            outputs["probabilities"],
            None if self.positive is None else self.positive_index,
        )

    def estimates(self, gold: GoldLabels, outputs: Outputs) -> dict[str, Estimate]:
        values, probabilities = self.measure(gold, outputs), outputs["probabilities"]
        truth, said = self.targets(gold.labels), self.targets(as_texts(outputs["label"]))
        classes = [self.positive_index] if self.num_outputs == 2 else np.unique(truth)
        ends = {
            "accuracy": intervals.of_share(values["accuracy"], len(truth)),
            "balanced_accuracy": intervals.of_balanced_accuracy(truth, said),
            "f1": intervals.averaged([intervals.of_f1(truth == at, said == at) for at in classes]),
            "ece": intervals.of_mean_error(metrics.calibration_errors(truth, probabilities)),
        }
        if "auc" in values:
            sizes = (int(np.sum(truth == at)) for at in classes)
            areas = [intervals.of_auc(values["auc"], size, len(truth) - size) for size in sizes]
            ends["auc"] = intervals.averaged(areas)
        found = {name: estimate_of(value, ends[name], len(truth)) for name, value in values.items()}
        if self.positive is not None:
            for name, rows in (("precision", said), ("recall", truth)):
                if len(hits := (truth == said)[rows == self.positive_index]):
                    interval = intervals.of_share(hits.mean(), len(hits))
                    found[name] = estimate_of(hits.mean(), interval, len(hits))
        return found

    def estimate(self, gold: GoldLabels, outputs: Outputs) -> Estimate | None:
        truth, positive = _keys(gold.labels), label_key(self.positive or "")
        if self.main_metric == "auc":
            return _auc(truth == positive, outputs["score"]) if "score" in outputs else None
        if "label" not in outputs:
            return None
        said = _keys(as_texts(outputs["label"]))
        if self.main_metric == "f1":
            classes = [positive] if self.num_outputs == 2 else np.unique(truth)
            marks = [(truth == name, said == name) for name in classes]
            value = float(np.mean([metrics.f1(*each) for each in marks]))
            interval = intervals.averaged([intervals.of_f1(*each) for each in marks])
        elif self.main_metric == "balanced_accuracy":
            value = metrics.balanced_accuracy(truth, said)
            interval = intervals.of_balanced_accuracy(truth, said)
        else:
            value = metrics.accuracy(truth, said)
            interval = intervals.of_share(value, len(truth))
        return estimate_of(value, interval, len(truth))

    def judge(self, gold: GoldLabels, outputs: Outputs) -> float:
        estimate = self.estimate(gold, outputs)
        return estimate.value if estimate else 0.0

    def agreement(self, gold: GoldLabels, outputs: Outputs) -> float:
        if "label" not in outputs:
            return 0.0
        return metrics.accuracy(_keys(gold.labels), _keys(as_texts(outputs["label"])))

    def chance(self, gold: GoldLabels) -> Chance:
        counts = np.array(list(count_labels(gold.labels).values()))
        if self.main_metric == "accuracy":
            share = counts.max() / counts.sum()
            return Chance(share, np.sqrt(share * (1 - share) / counts.sum()))
        if self.main_metric == "auc":
            return Chance(0.5, np.sqrt(np.sum(1 / counts) / 12))
        if self.main_metric == "f1" and self.num_outputs == 2:
            # Of guesses, "all are positive" has the best F1.
            share = np.mean(_keys(gold.labels) == label_key(self.positive or ""))
            error = np.sqrt(share * (1 - share) / counts.sum())
            return Chance(2 * share / (1 + share), 2 * error / (1 + share) ** 2)
        share = 1 / len(counts)
        return Chance(share, share * np.sqrt(np.sum(share * (1 - share) / counts)))

    def effective_size(self, gold: GoldLabels) -> float:
        if self.main_metric == "accuracy":
            return len(gold.labels)
        counts = np.array(list(count_labels(gold.labels).values()))
        return float(len(counts) ** 2 / np.sum(1 / counts))


def _auc(is_positive: np.ndarray, scores: np.ndarray) -> Estimate | None:
    positives, count = int(is_positive.sum()), len(scores)
    if positives in (0, count):
        return None
    area = metrics.auc(is_positive, scores)
    return estimate_of(area, intervals.of_auc(area, positives, count - positives), count)


def _keys(labels: Sequence[str]) -> np.ndarray:
    return np.array([label_key(label) for label in labels], object)
