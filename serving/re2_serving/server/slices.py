"""Runs a request a slice at a time, and keeps its reply within the limits.

A run cannot be interrupted. Between two, a request can be cancelled, and others get the model.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from operator import add

import numpy as np

from re2_keras.results import MAX_TOP_K
from re2_serving import limits
from re2_serving.server.lanes import HEAVY_WEIGHT
from re2_serving.server.status import Caller, invalid_argument

Arrays = Mapping[str, np.ndarray]

# A slice keeps eight cores busy, and one core for no more than a few tenths of a second.
_SLICE_ROWS, _SLICE_BYTES = 256, 32 * 2**10
# A search reads many entries for each query, and more for each hit.
_SLICE_QUERIES, _SLICE_HITS = 16, 256
# What a row and a query weigh beside their texts, and what a value in a reply weighs.
_ROW_WEIGHT, _QUERY_WEIGHT, _VALUE_WEIGHT = 64, 2**10, 8
_ALIGNMENTS = ("alignment_a", "alignment_b")


def run_in_slices(
    run: Callable[[Arrays], Arrays], signature: str, inputs: Arrays, row_width: int, caller: Caller
) -> Arrays:
    """`row_width` is how many values a row's answer has, or has for each of its hits."""
    shape, *other_shapes = {values.shape for values in inputs.values()}
    if other_shapes or len(shape) != 1:
        return run(inputs)  # which gives the model's own error
    rows, most_rows = shape[0], _SLICE_ROWS
    sizes = [0] * rows
    for texts in _texts_in(inputs):
        sizes = list(map(add, sizes, map(len, texts)))
    weight = sum(sizes) + _ROW_WEIGHT * rows
    if signature.startswith("search"):
        check_query(max(sizes, default=0))
        hits = min(int(inputs["top_k"].max(initial=1)), MAX_TOP_K) if "top_k" in inputs else 1
        row_width, most_rows = row_width * hits, max(1, min(_SLICE_QUERIES, _SLICE_HITS // hits))
        weight += _QUERY_WEIGHT * rows
    _check_values(rows, row_width)
    caller.weigh(max(weight, _VALUE_WEIGHT * rows * row_width))
    if signature == "explain" and rows > 1:
        # One pair, of each side's longest text, shows what the rest would be padded to.
        longest = {name: np.array([max(one, key=len)], object) for name, one in inputs.items()}
        _check_alignments(rows, [run(longest)], caller)

    parts, text_bytes = [], 0
    for start, end in _slices(sizes, most_rows):
        part = run(inputs if end - start == rows else _rows_of(inputs, start, end))
        parts.append(part)
        text_bytes += sum(map(len, chain(*_texts_in(part))))
        check_reply_text(text_bytes, caller)
        if signature == "explain" and rows > 1:
            _check_alignments(rows, parts, caller)  # a shorter text may have had more tokens
    return joined(parts)


def joined(parts: Sequence[Arrays]) -> Arrays:
    """The rows of all parts, each padded to the widest."""
    if len(parts) == 1:
        return parts[0]
    outputs = {}
    for name, first in parts[0].items():
        shapes = np.array([part[name].shape for part in parts])
        padding = b"" if first.dtype == object else -1 if name.startswith("span_") else 0
        shape = shapes[:, 0].sum(), *shapes.max(axis=0, initial=1)[1:]
        whole = np.full(shape, padding, first.dtype)
        for part, end, (rows, *widths) in zip(parts, shapes[:, 0].cumsum(), shapes, strict=True):
            whole[end - rows : end, *map(slice, widths)] = part[name]
        outputs[name] = whole
    return outputs


def check_query(size: int) -> None:
    if size > limits.MAX_QUERY_BYTES:
        raise invalid_argument(
            f"`query` may have {limits.MAX_QUERY_BYTES:,} bytes, and has {size:,}."
        )


def check_reply_text(size: int, caller: Caller) -> None:
    if size > limits.MAX_REPLY_TEXT_BYTES:
        raise invalid_argument(
            f"A reply may hold {limits.MAX_REPLY_TEXT_BYTES:,} bytes of text, and this one would "
            "hold more. Ask for fewer rows, hits or documents."
        )
    if size > HEAVY_WEIGHT:
        caller.weigh(size)


def _texts_in(arrays: Arrays) -> list[list[bytes]]:
    return [values.ravel().tolist() for values in arrays.values() if values.dtype.hasobject]


def _slices(sizes: list[int], most_rows: int) -> Iterator[tuple[int, int]]:
    start = total = 0
    for row, size in enumerate(sizes):
        total += size
        if row > start and (row - start == most_rows or total > _SLICE_BYTES):
            yield start, row
            start, total = row, size
    yield start, len(sizes)


def _rows_of(inputs: Arrays, start: int, end: int) -> Arrays:
    return {name: values[start:end] for name, values in inputs.items()}


def _check_values(rows: int, row_width: int) -> None:
    if rows * row_width > limits.MAX_REPLY_VALUES:
        raise invalid_argument(
            f"A reply may hold {limits.MAX_REPLY_VALUES:,} values, and this one would hold "
            f"{rows * row_width:,}. Send at most {limits.MAX_REPLY_VALUES // row_width:,} rows."
        )


def _check_alignments(pairs: int, parts: Sequence[Arrays], caller: Caller) -> None:
    if not (name := next((name for name in _ALIGNMENTS if name in parts[0]), None)):
        return
    _, rows, columns = np.max([part[name].shape for part in parts], axis=0).tolist()
    if (weights := 2 * pairs * rows * columns) > limits.MAX_ALIGNMENT_WEIGHTS:
        raise invalid_argument(
            f"The answer would hold {weights:,} alignment weights, for {pairs} pairs padded to "
            f"{rows} and {columns} tokens, and the limit is {limits.MAX_ALIGNMENT_WEIGHTS:,}. "
            "Send fewer pairs, and long texts apart from short ones."
        )
    caller.weigh(_VALUE_WEIGHT * weights)
