"""One model on one data set with one seed."""

import random
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import DATASETS
from benchmarks.results.rivals import measure_rival
from benchmarks.results.rows import BY_LABELS, ROWS, TEACHERS
from re2_keras.audit.word_overlap import word_overlap_score
from re2_keras.config import Config, resolve_config
from re2_keras.data.labels import label_key
from re2_keras.data.pair import DEV, TRAIN, Pair, ReadOptions
from re2_keras.data.training_data import for_task, read_training_data
from re2_keras.pretrained.names import versions_of, versions_to_build_on
from re2_keras.tasks import metrics
from re2_keras.utils.console import muted
from re2_keras.utils.imports import import_tensorflow


class Cell(NamedTuple):
    row: str
    dataset: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.row}.{self.dataset}.{self.seed}"

    def config(self) -> Config:
        settings = dict(ROWS[self.row].settings)
        if (self.row, self.dataset) == ("paper", "wikiqa"):
            settings["preset"] = "wikiqa"
        return resolve_config(settings, seed=self.seed)

    def settings(self) -> dict[str, Any]:
        """What its figures depend on, beside the code and the data."""
        kind, settings = ROWS[self.row].kind, {}
        if kind in ("trained", "distilled"):
            settings = self.config().model_dump(exclude_defaults=True, exclude={"tokenizer_rules"})
        if kind in ("distilled", "teacher"):
            settings["teacher"] = TEACHERS.get(self.dataset)
        if kind in ("pretrained", "rival"):
            settings = {"model": self._model(), "labels": ROWS[self.row].labels}
        return settings

    def _model(self) -> str:
        """The rival, or the pretrained model that training starts from."""
        row, dataset = ROWS[self.row], DATASETS[self.dataset]
        if row.kind == "rival":
            return row.settings[dataset.language]
        head = "rerank" if dataset.metric == "mrr" else "similarity"
        versions = versions_of if row.labels == 0 else versions_to_build_on
        return f"{head}-{dataset.language}@{max(versions(head, dataset.language))}"

    def measure(self, folder: Path, checkpoints: Path | None = None) -> dict[str, Any]:
        kind, started = ROWS[self.row].kind, time.monotonic()
        train, dev, test = (
            DATASETS[self.dataset].read(folder, split) for split in (TRAIN, DEV, "test")
        )
        if (labels := ROWS[self.row].labels) is not None:
            train, dev = _sample(train, labels, self.seed, BY_LABELS[self.dataset] == "mrr"), None
        if kind == "rival":
            result = {"test": measure_rival(self._model(), BY_LABELS[self.dataset], train, test)}
        elif kind == "overlap":
            result = {"test": _word_overlap(train, dev, test)}
        elif kind == "teacher":
            result = {"test": _teacher(TEACHERS[self.dataset], test)}
        else:
            import_tensorflow()
            from re2_keras import Matcher

            options = {"validation": dev, "checkpoints": checkpoints, "verbose": False}
            if kind == "pretrained":
                options |= {"seed": self.seed, "init": self._model()}
            else:
                options["config"] = self.config().model_dump()
            if not train:
                matcher = Matcher.load(self._model())
            elif kind == "distilled":
                teacher = TEACHERS[self.dataset]
                matcher = Matcher.distill(train, teacher=teacher, exclude=test, **options)
            else:
                matcher = Matcher.train(train, **options)
            with muted():
                result = {"dev": matcher.dev_metrics, "test": matcher.evaluate(test)}
        return result | {"seconds": round(time.monotonic() - started)}


def _sample(pairs: list[Pair], count: int, seed: int, whole_queries: bool) -> list[Pair]:
    groups = metrics.rows_by_group(pair.text_a if whole_queries else id(pair) for pair in pairs)
    random.Random(seed).shuffle(groups)
    return [pairs[row] for rows in groups for row in rows][:count]


def _word_overlap(train: list[Pair], dev: list[Pair] | None, test: list[Pair]) -> dict[str, float]:
    with muted():
        data = read_training_data(Config(), train, ReadOptions(), {DEV: dev})
    task = data.config.task
    return word_overlap_score(task, data.splits[TRAIN], list(for_task(test, task)))


def _teacher(name: str, test: list[Pair]) -> dict[str, float]:
    """As published, with no training on the data set."""
    import_tensorflow()
    from re2_keras.distill.cross_encoder import CrossEncoder
    from re2_keras.distill.scores import cached_logits

    teacher = CrossEncoder(name)
    with muted():
        logits = cached_logits(teacher, [pair[:2] for pair in test])
    labels = np.array([label_key(pair.label) for pair in test])
    if len(teacher.labels) == 1:
        queries = (pair.group for pair in for_task(test, "ranking"))
        return metrics.ranking_metrics(labels.astype(float), logits[:, 0], queries)
    names = np.array(list(map(label_key, teacher.labels)))
    return {"accuracy": metrics.accuracy(labels, names[logits.argmax(axis=1)])}
