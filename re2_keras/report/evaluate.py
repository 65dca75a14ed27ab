"""Measures a model on labelled pairs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.data.training_data import for_task
from re2_keras.inference.predictor import Predictor, Scored
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.report.evaluation import Evaluation, evaluation_page
from re2_keras.results import Outputs
from re2_keras.tasks.task import GoldLabels, Task, gold_labels
from re2_keras.text.tokenizer import count_tokens, say_what_is_lost
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike, atomic_file


def evaluate_pairs(
    predictor: Predictor, pairs: Sequence[Pair], source: str, report: PathLike | None
) -> dict[str, float]:
    tokenizer = predictor.trained.tokenizer
    say_what_is_lost(count_tokens(tokenizer, chain(*unzip_texts(pairs))), tokenizer.max_length)
    evaluation = _evaluate(predictor, pairs, source)
    if report is not None:
        with atomic_file(report) as draft:
            draft.write_text(_page(evaluation, predictor), "utf-8")
    return evaluation.metrics


def record_dev_results(trained: TrainedModel, dev: Scored, shown: Sequence[Pair]) -> None:
    """The metrics are of all of `dev`. The page draws and quotes `shown`, which may be a sample."""
    task, predictor, count = trained.task, Predictor(trained), len(dev.logits)
    if count:
        outputs = task.outputs(dev.logits)
        trained.dev_metrics = task.measure(dev.gold, outputs)
        _warn_if_no_better_than_guessing(task, dev.gold, outputs)
    evaluation = replace(_evaluate(predictor, shown, "the dev split"), metrics=trained.dev_metrics)
    if len(shown) < count:
        note = f"The metrics are of all {count:,} pairs; the answers below are of a sample."
        evaluation = replace(evaluation, note=note)
    trained.report = _page(evaluation, predictor)


def _evaluate(predictor: Predictor, pairs: Sequence[Pair], source: str) -> Evaluation:
    trained, task = predictor.trained, predictor.trained.task
    pairs = list(for_task(pairs, task.name))
    outputs = predictor.outputs(*unzip_texts(pairs))
    return Evaluation(
        source=source,
        task=task,
        metrics=task.measure(gold_labels(pairs), outputs) if pairs else {},
        history=trained.history,
        pairs=pairs,
        outputs=outputs,
    )


def _page(evaluation: Evaluation, predictor: Predictor) -> str:
    return evaluation_page(evaluation, predictor.explain if predictor.can_explain else None)


def _warn_if_no_better_than_guessing(task: Task, gold: GoldLabels, outputs: Outputs) -> None:
    value, chance = task.judge(gold, outputs), task.chance(gold)
    if value < chance.clearly_above:
        say(
            f"Warning: a dev {task.main_metric} of {value:.3f} on {len(gold.labels):,} "
            f"pairs is not clearly above guessing ({chance.mean:.3f}). Add pairs or --epochs, "
            "and see what `re2 check` says."
        )
