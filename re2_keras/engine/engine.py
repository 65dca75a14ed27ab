"""A model folder's content, answering through the compiled module."""

import os
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from re2_keras.engine.folding import embedder_fields, scorer_fields
from re2_keras.engine.matches import match_maker
from re2_keras.engine.spelling import spans_words, tokenizer_fields
from re2_keras.errors import UsageError
from re2_keras.model_folder.stored_model import StoredModel
from re2_keras.results import (
    Explanation,
    Match,
    Outputs,
    explanation_from,
    no_vectors,
    not_numbers,
    refuse_non_finite,
)
from re2_keras.text.counts import TokenCounts
from re2_keras.text.rules import UNKNOWN
from re2_keras.utils.cpus import usable_cpus

if TYPE_CHECKING:
    from re2_keras.engine._native import Model

TABLE_BYTES = 48 << 20

# Python sees Ctrl-C only between calls, and each call holds a copy of its texts.
_ROWS_PER_CALL = 4096
# The columns of what the compiled module says that it read of a pair.
_READING_WIDTH = 6
_IS_CUT_A, _IS_CUT_B, _WINDOW_START, _WINDOW_LENGTH, _SPAN_START, _SPAN_END = range(_READING_WIDTH)


def instruction_sets() -> list[str]:
    """Those of vnni, avx512, avx2, dotprod and portable that run here, the fastest first."""
    if find_spec("re2_keras.engine._native") is None:
        return []
    from re2_keras.engine import _native

    return _native.instruction_sets()


def obstacle(stored: StoredModel) -> str | None:
    """Why `Engine` cannot run this model here, as a clause; or `None` if it can."""
    if not instruction_sets():
        return "the engine was not compiled (install re2-keras again, with a C compiler)"
    if stored.manifest.config.model.family != "re2":
        return "the engine runs only RE2"
    if spans_words(stored.manifest.config, stored.vocabulary):
        return "the engine takes no vocabulary that has a space inside a token"
    return None


class Engine:
    """An RE2 model on the CPU, with the answers of its Keras layers and none of their imports.

    Any number of threads may call it at once, without the GIL. It can be pickled, and it works in
    a fork. A pair's answer does not depend on its batch, and a text that is repeated in
    neighbouring pairs, as a query is, is encoded once.

    Args:
        stored: What `read_model` returns. `obstacle` tells whether it can be run. Pairs are
            scored in its manifest's `precision`, and vectors are always computed in float32.
        threads: The most that one call uses. By default `RE2_THREADS`, or else every CPU that
            this process may use.
        instructions: One of `instruction_sets()`; by default the fastest.
        table_bytes: The most memory for what is computed once for each token met.

    Attributes:
        max_length: The most tokens that are read of a pair's second text, or of one to embed.
        query_length: The same for a pair's first text. Only with a `window` can it be lower.

    Example:
        ```python
        engine = Engine(read_model("model"), threads=1)
        engine.outputs(["How do I reset my PIN?"], ["I forgot my PIN"])["score"]
        ```
    """

    can_explain = True

    def __init__(
        self,
        stored: StoredModel,
        threads: int | None = None,
        instructions: str | None = None,
        table_bytes: int = TABLE_BYTES,
    ) -> None:
        if reason := obstacle(stored):
            raise UsageError(f"This model needs TensorFlow, since {reason}.")
        self.stored, self.threads = stored, _threads(threads)
        self.task, self.history = stored.manifest.task, stored.manifest.history
        self.name, config = stored.manifest.name, stored.manifest.config
        self.query_length, self.max_length = config.limits
        self._window, self._vector_size = config.model.window, config.model.vector_size or 0
        self._match_of, self._width = match_maker(self.task), self.task.num_outputs
        self._asked_threads = threads
        self._instructions, self._table_bytes = instructions, table_bytes
        self._tokenizer = tokenizer_fields(config, stored.vocabulary)
        is_int8 = stored.manifest.precision == "int8"
        self._model = self._compiled(scorer_fields(config.model, stored.weights, is_int8=is_int8))

    @cached_property
    def _embedder(self) -> "Model":
        if not self._vector_size:
            raise no_vectors()
        return self._compiled(
            embedder_fields(self.stored.manifest.config.model, self.stored.weights)
        )

    def _compiled(self, network: dict[str, Any]) -> "Model":
        from re2_keras.engine._native import Model

        instructions = self._instructions or instruction_sets()[0]
        try:
            return Model(
                network | {"table_bytes": self._table_bytes}, self._tokenizer, instructions
            )
        except ValueError as error:
            raise UsageError(f"The engine cannot run this model: {error}.") from None

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.stored, self._asked_threads, self._instructions, self._table_bytes)

    def ids(self, text: str) -> list[int]:
        """The ids of the tokens that the model sees."""
        return self._model.ids(text)[: self.max_length]

    def count_tokens(self, texts: Iterable[str], limit: int | None = None) -> TokenCounts:
        counts, unknown = TokenCounts(), self.stored.vocabulary.index(UNKNOWN)
        for ids in map(self._model.ids, texts):
            counts += TokenCounts(
                len(ids), ids.count(unknown), int(len(ids) > (limit or self.max_length))
            )
        return counts

    def matches(
        self, texts_a: Sequence[str], texts_b: Sequence[str]
    ) -> tuple[list[Match], TokenCounts]:
        """What `Matcher.predict` returns, and how much of the texts could not be read."""
        values, counts, readings = self._run(self._model.logits, texts_a, texts_b)
        logits, read = array("f", values).tolist(), array("i", readings).tolist()
        if not isfinite(sum(logits)):
            raise not_numbers()
        matches, width = [], self._width
        for row in range(len(texts_a)):
            cut_a, cut_b, _, _, start, end = read[row * _READING_WIDTH : (row + 1) * _READING_WIDTH]
            own, window = logits[row * width : (row + 1) * width], (start, end)
            matches.append(self._match_of(own, cut_a + cut_b > 0, window if self._window else None))
        return matches, counts

    def logits(
        self, texts_a: Sequence[str], texts_b: Sequence[str]
    ) -> tuple[np.ndarray, TokenCounts]:
        """Returns `float32[N, outputs]`, from before calibration. A text may be a list of ids."""
        values, counts, _ = self._run(self._model.logits, texts_a, texts_b)
        return np.frombuffer(values, np.float32).reshape(-1, self._width), counts

    def outputs(self, texts_a: Sequence[str], texts_b: Sequence[str]) -> Outputs:
        """The named outputs of an export's default signature."""
        logits, _, readings = self._run(self._model.logits, texts_a, texts_b)
        outputs = self._named(logits, readings)
        refuse_non_finite(outputs)
        return outputs

    def embed(self, texts: Sequence[str]) -> tuple[np.ndarray, TokenCounts]:
        """Returns `float32[N, vector_size]`, with rows of length 1, and what could not be read."""
        values, counts, _ = self._run(self._embedder.vectors, texts)
        return np.frombuffer(values, np.float32).reshape(-1, self._vector_size), counts

    def explain(self, text_a: str, text_b: str) -> Explanation:
        explanation = explanation_from(text_a, text_b, self.explain_outputs(text_a, text_b))
        return replace(explanation, match=self.matches([text_a], [text_b])[0][0])

    def explain_outputs(self, text_a: str, text_b: str) -> Outputs:
        """The outputs of an export's `explain` signature, for a batch of this one pair.

        In a model with a `window`, the second text's tokens are those of its window.
        """
        ids = [self.ids(text_a)[: self.query_length], self.ids(text_b)]
        (logits, _, reading), *attention = self._model.attention(*ids)
        if self._window:
            read = array("i", reading)
            ids[1] = ids[1][read[_WINDOW_START] :][: read[_WINDOW_LENGTH]]
        # Ids no longer tell what was cut, or where a token lies in its text.
        outputs = self._named(logits, self._run(self._model.logits, [text_a], [text_b])[2])
        for side, own, other, weights in zip("ab", ids, ids[::-1], attention, strict=True):
            shape = 1, len(own), len(other)
            outputs[f"tokens_{side}"] = np.array([[self.stored.vocabulary[i] for i in own]], object)
            outputs[f"length_{side}"] = np.array([len(own)], np.int32)
            outputs[f"alignment_{side}"] = np.frombuffer(weights, np.float32).reshape(shape)
        return outputs

    def _named(self, logits: bytearray, readings: bytearray) -> dict[str, np.ndarray]:
        outputs = dict(
            self.task.outputs(np.frombuffer(logits, np.float32).reshape(-1, self._width))
        )
        read = np.frombuffer(readings, np.int32).reshape(-1, _READING_WIDTH).T
        outputs["truncated"] = read[_IS_CUT_A] + read[_IS_CUT_B] > 0
        if self._window:
            outputs["span_start"], outputs["span_end"] = read[_SPAN_START], read[_SPAN_END]
        return outputs

    def _run(self, method: Any, *sides: Sequence[str]) -> tuple[bytearray, TokenCounts, bytearray]:
        if (count := len(sides[0])) <= _ROWS_PER_CALL:
            values, counts, readings = method(*map(list, sides), self.threads)
            return values, TokenCounts(*counts), readings
        first = self._run(method, *(texts[: count // 2] for texts in sides))
        second = self._run(method, *(texts[count // 2 :] for texts in sides))
        return first[0] + second[0], first[1] + second[1], first[2] + second[2]


def _threads(asked: int | None) -> int:
    count = os.environ.get("RE2_THREADS") if asked is None else str(asked)
    if not count:
        return usable_cpus()
    if not (count.isdecimal() and 0 < int(count) < 2**31):
        raise UsageError(f"`threads` and RE2_THREADS take a number from 1. Received: {count!r}")
    return int(count)
