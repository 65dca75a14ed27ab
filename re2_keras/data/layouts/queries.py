"""What every layout is read into: texts, each with its intent or its right and wrong candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from re2_keras.config import LayoutName
from re2_keras.data.pair import Columns
from re2_keras.errors import DataError
from re2_keras.utils.console import counted

MEANINGS: dict[LayoutName, str] = {
    "pairs": "two texts and a label",
    "intents": "a text and its intent",
    "positives": "two texts that match",
    "triplets": "an anchor, a positive and a negative",
    "lists": "a query with lists of positives and negatives",
    "beir": "queries, a corpus and qrels",
}


class Query(NamedTuple):
    """One row. `split` is the one that the source marks it for."""

    text: str
    positives: tuple[str, ...] = ()
    negatives: tuple[str, ...] = ()
    intent: str | None = None
    split: str | None = None


@dataclass
class Queries:
    """The usable rows of a source.

    Attributes:
        name: The path, or "the given rows".
        how: Its format and columns, in words.
        columns: Those of a pair's two texts, if the source has such.
        others: Texts that no row names, which can serve as negatives.
        skipped: The rows not used, by reason.
    """

    layout: LayoutName
    name: str
    how: str
    columns: Columns | None = None
    rows: list[Query] = field(default_factory=list)
    others: Sequence[str] = ()
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    _first_skipped: dict[str, str] = field(default_factory=dict)

    def skip(self, reason: str, place: str) -> None:
        self.skipped[reason] += 1
        self._first_skipped.setdefault(reason, place)

    def account(self) -> str:
        """Tells what was read, or raises if that is nothing."""
        skipped = ", ".join(
            f"{counted(count, 'row')} with {reason} (first at {self._first_skipped[reason]})"
            for reason, count in self.skipped.most_common()
        )
        if not self.rows:
            raise DataError(
                f"There is no usable row in {self.name}{skipped and f': skipped {skipped}'}. "
                f"It was read as {self.layout}: {MEANINGS[self.layout]} (--layout)."
            )
        lines = [
            f"Read {counted(len(self.rows), 'row')} from {self.name} ({self.how}).",
            *([f"Skipped {skipped}."] if skipped else []),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(lines)
