"""Chooses the pretrained model that training starts from, unless the user has named a model."""

import math
from collections.abc import Iterable, Sequence

from re2_keras.config import Config
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.engine.engine import Engine, obstacle
from re2_keras.inference.predictor import Predictor
from re2_keras.inference.trained_model import from_stored
from re2_keras.model_folder.stored_model import StoredModel, read_model
from re2_keras.pretrained.names import HEADS, pretrained_folder, versions
from re2_keras.tasks.metrics import regression_metrics
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import gold_labels
from re2_keras.text.coverage import can_read
from re2_keras.text.scripts import language_of


def language_to_start_from(config: Config, texts: Iterable[str]) -> str | None:
    """`None` if the user asks for a new model, or if no pretrained one can read the texts."""
    if not config.leaves_model_open or (language := language_of(texts)) not in versions():
        return None
    return language if can_read(pretrained_model(HEADS[0], language).vocabulary, texts) else None


def pretrained_model(head: str, language: str) -> StoredModel:
    """By its folder, since a folder of the user's that has its name would win."""
    return read_model(pretrained_folder(f"{head}-{language}"))


def default_start(
    config: Config, language: str, task: AnyTask, pairs: Sequence[Pair]
) -> StoredModel:
    """`rerank` for ranking and otherwise `similarity`, unless the other clearly fits better.

    So duplicates that come as lists, and answers that come as two classes, start well too.
    """
    if config.model.prediction == "symmetric" or task.num_outputs > 2:
        return pretrained_model("similarity", language)
    heads = HEADS[::-1] if task.name == "ranking" and not config.paraphrases else HEADS
    usual, other = (pretrained_model(head, language) for head in heads)
    lead = _agreement(other, task, pairs) - _agreement(usual, task, pairs)
    standard_error = 1 / math.sqrt(max(1, task.effective_size(gold_labels(pairs))))
    return other if lead > standard_error else usual


def _agreement(model: StoredModel, task: AnyTask, pairs: Sequence[Pair]) -> float:
    predictor = Predictor(from_stored(model)) if obstacle(model) else Engine(model)
    scores, gold = predictor.outputs(*unzip_texts(pairs))["score"], gold_labels(pairs)
    if task.name == "ranking":
        return task.judge(gold, {"score": scores})
    return regression_metrics(task.pointwise.gains(gold.labels), scores).get("spearman", 0)
