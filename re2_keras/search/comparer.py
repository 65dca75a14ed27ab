"""What search asks of a model: a text's vector and spelling, and a pair's score from 0 to 1."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from re2_keras.data.pair import parts_of
from re2_keras.engine.engine import Engine, obstacle
from re2_keras.errors import ModelError, UsageError
from re2_keras.model_folder.stored_model import StoredModel, read_model
from re2_keras.pretrained.names import pretrained_folder, versions
from re2_keras.search.words import spellings
from re2_keras.tasks.classification import Classification
from re2_keras.text.counts import TokenCounts
from re2_keras.text.scripts import HAN, language_of

_SAMPLE = 1000
# Much of a technical manual in Chinese is code.
_LEAST_SHARE_OF_HAN = 0.08


class Comparer:
    """A model without vectors gives ones of size 0, and its shortlist goes by words alone.

    Attributes:
        threshold: The model's own, if it learned "same or not" from the user's pairs.
    """

    def __init__(self, model: StoredModel, threads: int | None = None) -> None:
        if reason := obstacle(model):
            raise UsageError(f"Search needs the engine, but {reason}.")
        task = model.manifest.task.pointwise
        if isinstance(task, Classification) and task.positive is None:
            raise UsageError(
                "This model gives no score, since none of its classes is the positive one. Train "
                "it with --positive-label, or use another model."
            )
        self.model, self.engine = model, Engine(model, threads)
        self.vector_size = model.manifest.config.model.vector_size or 0
        is_mined = model.manifest.config.has_mined_pairs
        classifies = isinstance(task, Classification) and not is_mined
        self.threshold = task.threshold if classifies else None
        self._range, self._spellings = task.score_range, spellings(model.vocabulary)

    def equals(self, other: "Comparer") -> bool:
        own, its = self.model, other.model
        return (
            (own.manifest.config, own.vocabulary) == (its.manifest.config, its.vocabulary)
            and own.weights.keys() == its.weights.keys()
            and all(np.array_equal(own.weights[name], its.weights[name]) for name in own.weights)
        )

    def vectors(self, texts: Sequence[str]) -> tuple[np.ndarray, TokenCounts]:
        if self.vector_size:
            return self.engine.embed(texts)
        return np.zeros((len(texts), 0), np.float32), self.engine.count_tokens(texts)

    def spelled(self, texts: Iterable[str]) -> Iterator[str]:
        spelling = self._spellings.__getitem__
        return ("".join(map(spelling, self.engine.ids(text))) for text in texts)

    def alignments(self, queries: Sequence[str], entries: Sequence[str]) -> np.ndarray:
        scores = [match.score for match in self.engine.matches(queries, entries)[0]]
        return self.from_0_to_1(np.array(scores, np.float32))

    def from_0_to_1(self, scores: Any) -> Any:
        lowest, highest = self._range
        return (scores - lowest) / ((highest - lowest) or 1)


def is_reranker(model: StoredModel) -> bool:
    manifest = model.manifest
    return bool(manifest.config.model.window) or (manifest.name or "").startswith("rerank-")


def reranker_for(passages: Sequence[str]) -> StoredModel:
    """By the passages as a whole, since a manual in English may quote other languages."""
    sample = " ".join(text[:_SAMPLE] for text in passages[:: len(passages) // _SAMPLE + 1])
    without_han = re.sub(f"[{HAN}]", "", sample)
    is_chinese = len(without_han) < (1 - _LEAST_SHARE_OF_HAN) * len(sample)
    return pretrained_for([sample if is_chinese else without_han], "rerank")


def pretrained_for(texts: Sequence[str], head: str = "similarity") -> StoredModel:
    if (language := language_of(texts)) not in versions():
        raise ModelError(
            "This release has no pretrained model for the language of these texts. Train one "
            "with `re2 train`, and pass it as --model (in Python, `model=`)."
        )
    return read_model(pretrained_folder(f"{head}-{language}"))


def fields_of(model: StoredModel | None, side: str) -> list[str]:
    """The columns of the records that a model was trained on, as `text_a` or `text_b`."""
    columns = model and model.manifest.columns
    parts = parts_of(getattr(columns, side)) if columns else ()
    return [str(part) for part in parts if isinstance(part, str)] if len(parts) > 1 else []
