"""How much of some texts a tokenizer could not read, and what the user is told of that."""

from collections.abc import Sequence
from typing import NamedTuple

from re2_keras.results import Match
from re2_keras.utils.console import say, warn

_UNKNOWN_SHARE_TO_WARN_OF = 0.01
_MOST_TEXTS_LOSING_MARKS = 0.01


class TokenCounts(NamedTuple):
    """`truncated` counts texts."""

    tokens: int = 0
    unknown: int = 0
    truncated: int = 0

    @property
    def unknown_share(self) -> float:
        return self.unknown / (self.tokens or 1)

    def __add__(self, other: "TokenCounts") -> "TokenCounts":  # type: ignore[override]
        return TokenCounts(
            self.tokens + other.tokens,
            self.unknown + other.unknown,
            self.truncated + other.truncated,
        )


def say_what_is_lost(
    counts: TokenCounts,
    max_length: int,
    query_length: int | None = None,
    *,
    inherited: bool = False,
) -> None:
    """`query_length` is the limit of a pair's first text, where that may be lower.

    `inherited` says that the vocabulary is that of the model which training starts from.
    """
    if counts.unknown_share > _UNKNOWN_SHARE_TO_WARN_OF:
        start = "without --init, and " if inherited else ""
        chinese = "" if inherited else " For Chinese, there are `similarity-zh` and `rerank-zh`."
        say(
            f"Warning: {counts.unknown_share:.1%} of the tokens are unknown to the vocabulary, so "
            f"the model cannot read them. Train {start}with --embeddings that fit the language, "
            f"or `none`.{chinese}"
        )
    if counts.truncated:
        query = "" if query_length in (None, max_length) else f", or queries to {query_length}"
        warn(f"Texts truncated to {max_length} tokens (max_length){query}: {counts.truncated:,}.")


def say_cut_pairs(matches: Sequence[Match]) -> None:
    """For a server's answers, which do not name the model's limits."""
    if count := sum(bool(match.truncated) for match in matches):
        warn(f"Pairs with a text that was truncated to the model's max_length: {count:,}.")


def count_blank_pairs(texts_a: Sequence[str], texts_b: Sequence[str]) -> int:
    if all(map(str.strip, texts_a)) and all(map(str.strip, texts_b)):  # quick, and usual
        return 0
    return sum(not (a.strip() and b.strip()) for a, b in zip(texts_a, texts_b, strict=True))


def say_blank_pairs(count: int) -> None:
    if count:
        warn(f"Pairs with a blank text, whose scores mean nothing: {count:,}.")


def lost_marks_warning(share_of_texts: float) -> str | None:
    if share_of_texts <= _MOST_TEXTS_LOSING_MARKS:
        return None
    return (
        f"{share_of_texts:.1%} of the texts have accents, tones or other marks that the vocabulary "
        "cannot spell, so words that differ only by them look the same. A new model with "
        "`--embeddings none` keeps them."
    )
