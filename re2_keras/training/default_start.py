"""Chooses the pretrained model that training starts from, unless the user has named a model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from re2_keras.config import Config
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.engine.engine import Engine, obstacle
from re2_keras.inference.predictor import Predictor
from re2_keras.inference.trained_model import from_stored, tokenizer_of
from re2_keras.model_folder.stored_model import StoredModel, read_model
from re2_keras.pretrained.names import HEADS, pretrained_folder, versions, versions_to_build_on
from re2_keras.tasks.metrics import regression_metrics
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import gold_labels
from re2_keras.text.coverage import can_read
from re2_keras.text.scripts import language_of
from re2_keras.training.window_use import against_a_window


def language_to_start_from(config: Config, texts: Iterable[str]) -> str | None:
    """`None` if the user asks for a new model, or if no pretrained one can read the texts."""
    if not config.leaves_model_open or (language := language_of(texts)) not in versions():
        return None
    return language if can_read(next(_newest_first(HEADS[0], language)).vocabulary, texts) else None


def _newest_first(head: str, language: str, latest: int | None = None) -> Iterator[StoredModel]:
    """By their folders, since a folder of the user's that has such a name would win."""
    for version in reversed(versions_to_build_on(head, language)):
        if version <= (latest or version):
            yield read_model(pretrained_folder(f"{head}-{language}@{version}"))


def default_start(
    config: Config, language: str, task: AnyTask, pairs: Sequence[Pair], latest: int | None = None
) -> StoredModel:
    """`rerank` for ranking and otherwise `similarity`, unless the other clearly fits better.

    So duplicates that come as lists, and answers that come as two classes, start well too. Of
    each, this takes the newest version, up to `latest`, that has no window or one that suits.
    """

    def suits(model: StoredModel) -> bool:
        has_window = model.manifest.config.model.window
        return not (has_window and against_a_window(config, task, pairs, tokenizer_of(model)))

    heads: Sequence[str] = (
        HEADS[::-1] if task.name == "ranking" and not config.paraphrases else HEADS
    )
    if config.model.prediction == "symmetric" or task.num_outputs > 2:
        heads = HEADS[:1]
    usual, *others = (
        model
        for head in heads
        for model in islice(filter(suits, _newest_first(head, language, latest)), 1)
    )
    if not others:
        return usual
    [other] = others
    lead = _agreement(other, task, pairs) - _agreement(usual, task, pairs)
    standard_error = 1 / math.sqrt(max(1, task.effective_size(gold_labels(pairs))))
    return other if lead > standard_error else usual


def _agreement(model: StoredModel, task: AnyTask, pairs: Sequence[Pair]) -> float:
    predictor = Predictor(from_stored(model)) if obstacle(model) else Engine(model)
    scores, gold = predictor.outputs(*unzip_texts(pairs))["score"], gold_labels(pairs)
    if task.name == "ranking":
        return task.judge(gold, {"score": scores})
    return regression_metrics(task.pointwise.gains(gold.labels), scores).get("spearman", 0)
