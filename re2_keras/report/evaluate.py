"""Measures a model on labelled pairs."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from re2_keras.audit.evidence import Evidence, word_overlap
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.data.training_data import for_task
from re2_keras.errors import DataError
from re2_keras.model_folder.training_digest import TrainingDigest
from re2_keras.model_folder.trials import Tuning
from re2_keras.report.evaluation import Evaluation, evaluation_page
from re2_keras.report.label_fit import Relabelled, fitted_to_labels
from re2_keras.results import Outputs
from re2_keras.runtime import Runtime
from re2_keras.tasks.task import GoldLabels, Task, gold_labels
from re2_keras.text.counts import say_what_is_lost
from re2_keras.utils.console import counted, say
from re2_keras.utils.files import PathLike, atomic_file

if TYPE_CHECKING:
    from re2_keras.inference.predictor import Scored
    from re2_keras.inference.trained_model import TrainedModel
    from re2_keras.runtime import AnyPredictor

# Below this many pairs or queries, an accuracy's interval can be wider than 0.1 on each side.
_SMALL_DEV = 100


def evaluate_pairs(
    runtime: Runtime,
    pairs: Sequence[Pair],
    source: str,
    report: PathLike | None,
    split: str | None,
) -> Evidence:
    """A user who names a `split` gets those rows, even if the model was trained on them."""
    model, details = runtime.predictor, runtime.details
    if details.trained_on and split is None:
        pairs = _not_trained_on(details.trained_on, list(for_task(pairs, model.task.name)), source)
    predictor, pairs = fitted_to_labels(model, pairs) if model.name and pairs else (model, pairs)
    first, second = unzip_texts(pairs)
    counts = model.count_tokens(first, model.query_length) + model.count_tokens(second)
    say_what_is_lost(counts, model.max_length, model.query_length)
    task = predictor.task
    pairs = list(for_task(pairs, task.name))
    outputs = predictor.outputs(*unzip_texts(pairs))
    estimates = task.estimates(gold_labels(pairs), outputs) if pairs else {}
    evidence = Evidence(task.main_metric, estimates, word_overlap(task, pairs))
    say(f"In {source}, {evidence.summary()}")
    if report is not None:
        with atomic_file(report) as draft:
            page = _page(predictor, source, evidence, pairs, outputs, tuning=details.tuning)
            draft.write_text(page, "utf-8")
    return evidence


def _not_trained_on(digest: TrainingDigest, pairs: list[Pair], source: str) -> list[Pair]:
    if not digest.is_of(pairs):
        return pairs
    way_out = "Evaluate it on pairs that it has not seen, or pass --split all to measure its fit."
    if not (unseen := digest.unseen(pairs)):
        raise DataError(f"The model was trained on {source}, which would flatter it. {way_out}")
    say(
        f"Warning: the model was trained on {source}, so this measures only the {len(unseen):,} "
        f"of {len(pairs):,} pairs that training held back, and chose the model by. {way_out}"
    )
    return unseen


def record_dev_results(
    trained: "TrainedModel", dev: "Scored", shown: Sequence[Pair], train: Iterable[Pair]
) -> None:
    """The metrics are of all of `dev`. The page draws and quotes `shown`, which may be a sample.

    The word-overlap baseline is fitted on `train`, and measured on `shown`.
    """
    task, predictor, count = trained.task, Runtime.from_keras(trained).predictor, len(dev.logits)
    shown, evidence = list(for_task(shown, task.name)), Evidence(task.main_metric, {})
    if count:
        outputs = task.outputs(dev.logits)
        overlap = word_overlap(task, shown, for_task(train, task.name))
        evidence = Evidence(task.main_metric, task.estimates(dev.gold, outputs), overlap)
        trained.dev_metrics, trained.dev_evidence = evidence.metrics, evidence
        _say_how_it_did(task, dev.gold, outputs, evidence)
    note = f"The metrics are of all {count:,} pairs; the answers below are of a sample."
    answers = predictor.outputs(*unzip_texts(shown))
    note = note if len(shown) < count else ""
    trained.report = _page(
        predictor, "the dev split", evidence, shown, answers, note, trained.tuning
    )


def _page(
    predictor: "AnyPredictor | Relabelled",
    source: str,
    evidence: Evidence,
    pairs: Sequence[Pair],
    outputs: Outputs,
    note: str = "",
    tuning: Tuning | None = None,
) -> str:
    task, history = predictor.task, predictor.history
    evaluation = Evaluation(source, task, evidence, history, pairs, outputs, note, tuning)
    return evaluation_page(evaluation, predictor.explain if predictor.can_explain else None)


def _say_how_it_did(task: Task, gold: GoldLabels, outputs: Outputs, evidence: Evidence) -> None:
    say(f"Dev {evidence.summary()}")
    if evidence.loses_to_overlap:
        say("Warning: word overlap does better. Add pairs or --epochs, or try `re2 distill`.")
    value, chance = task.judge(gold, outputs), task.chance(gold)
    if value < chance.clearly_above:
        say(
            f"Warning: a dev {task.main_metric} of {value:.3f} is not clearly above guessing "
            f"({chance.mean:.3f}). Add pairs or --epochs, and see what `re2 check` says."
        )
    if task.effective_size(gold) < _SMALL_DEV:
        main = evidence.estimates.get(task.main_metric)
        size = main.size if main else counted(len(gold.labels), "pair")
        rare = " (few of them in its rare classes)" if main and main.count >= _SMALL_DEV else ""
        say(
            f"Warning: the dev split is small, with {size}{rare}, and it also chose the model, so "
            "new pairs may score far lower. Label more pairs, and `re2 evaluate` on some of them."
        )
