"""What every layout is read into: texts, each with its intent or its right and wrong candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from re2_keras.config import LayoutName
from re2_keras.data.collection import Collection
from re2_keras.data.columns.profile import Column
from re2_keras.data.formats.rows import Row, texts_in
from re2_keras.data.pair import MEANINGS, Columns, mark_for, text_key
from re2_keras.data.roles.roles import Roles
from re2_keras.data.table import Skipped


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
    """

    layout: LayoutName
    name: str
    how: str
    columns: Columns | None = None
    rows: list[Query] = field(default_factory=list)
    others: Sequence[str] = ()
    skipped: Skipped = field(default_factory=Skipped)

    def mark_for(self, use: str, asked: str | None) -> str | None:
        return mark_for(use, {row.split for row in self.rows}, asked, self.name)

    def account(self) -> str:
        """Tells what was read, or raises if that is too little."""
        advice = f"It was read as {self.layout}: {MEANINGS[self.layout]} (--layout)."
        return self.skipped.account(self.name, self.how, len(self.rows), "row", advice)


def read_intents(roles: Roles) -> Queries:
    """A text is kept once in each split, with the first intent that it is given there."""
    entries = Collection(roles, skipped=(skipped := Skipped()))
    kept: dict[tuple[str, str | None], Query] = {}
    rows = zip(entries.texts, entries.labels, entries.splits, strict=True)
    for at, (text, intent, split) in enumerate(rows):
        query = Query(text, (), (), intent, split)
        if not text.strip():
            skipped.add("no text", entries.place(at), is_unreadable=True)
        elif intent is None:
            skipped.add("no intent", entries.place(at))
        elif (first := kept.setdefault((text_key(text), split), query)) is not query:
            reason = "a repeated text" if first.intent == intent else "a second intent for its text"
            skipped.add(reason, entries.place(at))
    return Queries("intents", entries.name, entries.describe(), None, [*kept.values()], (), skipped)


def read_matches(roles: Roles) -> Queries:
    table, layout, positives = roles.table, roles.layout, [*roles.text_b, *roles.positives]
    how = roles.describe("positives", "negatives", query="text_a", positive="text_b")
    columns = None if layout == "lists" else roles.columns
    queries = Queries(cast(LayoutName, layout), table.name, how, columns)

    def texts(row: Row, columns: Sequence[Column]) -> tuple[str, ...]:
        return tuple(text for column in columns for text in texts_in(row.value(column.index)))

    for row in queries.skipped.readable(table):
        text, is_record = table.text(row, roles.text_a) or "", len(roles.text_b) > 1
        right = (*texts_in(table.text(row, roles.text_b)),) if is_record else texts(row, positives)
        if not text.strip():
            queries.skipped.add("no query", table.place(row), is_unreadable=True)
        elif not right:
            queries.skipped.add("no positive", table.place(row), is_unreadable=layout != "lists")
        else:
            wrong = texts(row, roles.negatives)
            queries.rows.append(Query(text, right, wrong, split=roles.split_of(row)))
    return queries
