"""What a request says of texts that are too long: cut them, at which end, or refuse them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from re2_keras.spans import UNSPACED
from re2_serving.server.routes.fields import flag, whole_number
from re2_serving.server.status import invalid_argument

# Whether the model would cut each of some texts.
AreCut = Callable[[list[str]], Sequence[bool | None]]

# A caller's tokens are its vendor's, and an export has no tokenizer that can be called alone. So
# a token here is a word, a punctuation mark or a Chinese character.
_TOKEN = re.compile(rf"[^\W{UNSPACED}]{{1,100}}|\S")
# The words that some clients send for `truncate`, as that flag and a direction.
_NAMED = {"none": (False, "right"), "end": (True, "right"), "start": (True, "left")}


@dataclass(frozen=True)
class Truncation:
    is_allowed: bool
    keeps_end: bool
    max_tokens_per_doc: int | None

    @classmethod
    def of(cls, request: dict[str, Any], *, by_default: bool) -> Self:
        direction = request.get("truncation_direction")
        if isinstance(word := request.get("truncate"), str) and word.lower() in _NAMED:
            is_allowed, direction = _NAMED[word.lower()]
        else:
            is_allowed = flag(request, "truncate", by_default)
        if direction not in (None, "left", "Left", "right", "Right"):
            raise invalid_argument('`truncation_direction` must be "left" or "right".')
        keeps_end = is_allowed and direction in ("left", "Left")
        return cls(is_allowed, keeps_end, whole_number(request, "max_tokens_per_doc", lowest=1))

    def head(self, text: str) -> str:
        """As much of a document as `max_tokens_per_doc` allows."""
        if self.max_tokens_per_doc is None or len(text) <= self.max_tokens_per_doc:
            return text
        # In Python, since other threads would wait for as long as `islice` skips.
        for count, token in enumerate(_TOKEN.finditer(text)):
            if count == self.max_tokens_per_doc:
                return text[: token.start()]
        return text

    def starts(self, texts: list[str], are_cut: AreCut) -> list[int]:
        """Where to begin each text, so that the model reads as much as it can of the right end."""
        if not (self.keeps_end and texts):
            return [0] * len(texts)
        # By bisection: the model cuts a text that begins at `low`, and none that begins at `high`.
        low = [0] * len(texts)
        high = [len(text) if cut else 0 for text, cut in zip(texts, are_cut(texts), strict=True)]
        while rows := [row for row in range(len(texts)) if high[row] - low[row] > 1]:
            middles = {row: (low[row] + high[row]) // 2 for row in rows}
            ends = [texts[row][_next_token(texts[row], at) :] for row, at in middles.items()]
            for row, is_cut in zip(rows, are_cut(ends), strict=True):
                (low if is_cut else high)[row] = middles[row]
        return list(map(_next_token, texts, high))


def _next_token(text: str, place: int) -> int:
    """`place`, or the end of the word that it lies inside."""
    before = _TOKEN.match(text, place - 1) if place else None
    return before.end() if before else place
