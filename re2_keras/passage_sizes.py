"""The fixed sizes of a model with a `window`, which its layers, its folder and the engine share."""

from collections.abc import Sequence

# Where a part of a text starts and ends, in characters, as `slice` takes them.
Span = tuple[int, int]

# The most tokens that the pretrained rerankers read of a passage, and any such model of a query.
PASSAGE_LENGTH, QUERY_LENGTH = 32_768, 256
# The tokens between two windows' starts.
STRIDE = 8
# The tokens that end a sentence. The tokenizer makes these of their full-width forms too.
_STOPS = (".", "?", "!", "。")
# The widths of a query token's counts, and of the small networks that weigh them.
COUNTS, COUNT_UNITS, MEANING_UNITS = 13, 16, 8


def stop_ids(vocabulary: Sequence[str]) -> tuple[int, ...]:
    return tuple(vocabulary.index(stop) for stop in _STOPS if stop in vocabulary)
