"""What search asks of a model: a text's vector and spelling, and a pair's score from 0 to 1."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from re2_keras.data.pair import parts_of
from re2_keras.engine.engine import Engine, obstacle
from re2_keras.errors import UsageError
from re2_keras.model_folder.stored_model import StoredModel, read_model
from re2_keras.pretrained.names import pretrained_folder, versions_to_build_on
from re2_keras.search.languages import is_english, is_foreign, majority_language
from re2_keras.search.words import spelled_by_characters, spellings
from re2_keras.tasks.classification import Classification
from re2_keras.text.counts import TokenCounts
from re2_keras.text.rules import UNKNOWN, characters
from re2_keras.text.scripts import HAN
from re2_keras.utils.console import say

_SAMPLE = 1000
_MOST_REMEMBERED = 4096
# Much of a technical manual in Chinese is code.
_LEAST_SHARE_OF_HAN = 0.08


class Comparer:
    """A model without vectors gives ones of size 0, and its shortlist goes by words alone.

    Attributes:
        threshold: The model's own, if it learned "same or not" from the user's pairs.
        language: That of the pretrained model that it is or started from, if any.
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
        # So that an index and its export, which is in float32, give the same hits.
        self.model, self.engine = model, Engine(model.in_precision("float32"), threads)
        self.vector_size = model.manifest.config.model.vector_size or 0
        is_mined = model.manifest.config.has_mined_pairs
        classifies = isinstance(task, Classification) and not is_mined
        self.threshold = task.threshold if classifies else None
        self._range, self._spellings = task.score_range, spellings(model.vocabulary)
        origin = model.manifest.name or model.manifest.base_model or ""
        named = re.fullmatch(r"(?:similarity|rerank)-(en|zh)(?:@\d+)?", origin)
        self.language = named[1] if named else None
        self.is_pretrained = bool(named and model.manifest.name)
        self._is_read: dict[str, bool] = {}
        self._unknown, self._has_told = model.vocabulary.index(UNKNOWN), False

    def reads(self, text: str) -> bool:
        """Not a text that is mostly in another script than the model's, or in unknown tokens."""
        if text.isascii():
            return True
        if (is_read := self._is_read.get(start := text[:_SAMPLE])) is None:
            if len(self._is_read) > _MOST_REMEMBERED:
                self._is_read.clear()
            is_read = self._is_read[start] = self._reads(start)
        return is_read

    def _reads(self, text: str) -> bool:
        if self.language and is_foreign(text, self.language):
            return False
        ids = self.engine.ids(text)
        unknown = ids.count(self._unknown)
        return not unknown or unknown <= sum(bool(self._spellings[id]) for id in ids)

    def speaks(self, texts: Sequence[str]) -> bool:
        """Whether most are in the pretrained model's language, and not only in its script."""
        sample = [text[:_SAMPLE] for text in texts[:: len(texts) // _SAMPLE + 1]]
        if not self.language or 2 * sum(map(self.reads, sample)) <= len(sample):
            return False
        if self.language == "zh":
            return majority_language(sample) == "zh"
        return is_english(sample, self.words)

    def tell_of_unread(self, texts: Iterable[str]) -> None:
        """Once for each model that is loaded."""
        if not self._has_told and (text := next(filterfalse(self.reads, texts), None)):
            self._has_told = True
            say(
                f"Warning: the model cannot read some texts, such as {text[:40]!r}, so they are "
                "compared by their spelling alone."
            )

    @cached_property
    def words(self) -> frozenset[str]:
        """The vocabulary, which stands in for a dictionary."""
        return frozenset(self.model.vocabulary)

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

    def vectors_if_read(self, texts: Sequence[str]) -> tuple[np.ndarray, TokenCounts]:
        """A text that the model cannot read gets zeros."""
        read = [at for at, text in enumerate(texts) if self.reads(text)]
        if len(read) == len(texts):
            return self.vectors(texts)
        vectors = np.zeros((len(texts), self.vector_size), np.float32)
        vectors[read], counts = self.vectors([texts[at] for at in read])
        return vectors, counts

    def spelled(self, texts: Iterable[str]) -> Iterator[str]:
        spelling = self._spellings.__getitem__
        for text in texts:
            if self.reads(text):
                ids = self.engine.ids(text)
                yield "".join(map(spelling, ids)) + self._unknown_words(text, ids)
            else:
                yield spelled_by_characters(text)

    def is_spelled_by_ids(self, text: str) -> bool:
        """An export knows a text only by its ids."""
        return self.reads(text) and not self._unknown_words(text, self.engine.ids(text))

    def _unknown_words(self, text: str, ids: list[int]) -> str:
        """Such as emoji, which all have the same id."""
        if text.isascii() or self._unknown not in ids:
            return ""
        words = filterfalse(str.isascii, characters().words(text[:_SAMPLE]))
        unknown = [word for word in words if self._unknown in self.engine.ids(word)]
        return spelled_by_characters(" ".join(unknown))

    def alignments_if_read(
        self, queries: Sequence[str], entries: Sequence[str], otherwise: np.ndarray
    ) -> np.ndarray:
        """A pair with a text that the model cannot read gets its value in `otherwise`."""
        unread = set(filterfalse(self.reads, {*queries, *entries}))
        if not unread:
            return self.alignments(queries, entries)
        pairs = enumerate(zip(queries, entries, strict=True))
        read, scores = [at for at, pair in pairs if unread.isdisjoint(pair)], otherwise.copy()
        scores[read] = self.alignments([queries[at] for at in read], [entries[at] for at in read])
        return scores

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
    return read_model(pretrained_folder("rerank-zh" if is_chinese else "rerank-en"))


def pretrained_for(texts: Sequence[str], head: str = "similarity") -> StoredModel:
    language = majority_language(texts)
    version = max(versions_to_build_on(head, language), default=1)
    return read_model(pretrained_folder(f"{head}-{language}@{version}"))


def fields_of(model: StoredModel | None, side: str) -> list[str]:
    """The columns of the records that a model was trained on, as `text_a` or `text_b`."""
    columns = model and model.manifest.columns
    parts = parts_of(getattr(columns, side)) if columns else ()
    return [str(part) for part in parts if isinstance(part, str)] if len(parts) > 1 else []
