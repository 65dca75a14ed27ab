"""From a source in any layout to the pairs that a model trains on and is judged by."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import median

from re2_keras.config import Config, LayoutName
from re2_keras.data.layouts import pairing
from re2_keras.data.layouts.beir import is_beir, read_beir
from re2_keras.data.layouts.holding_out import carve, phrasing
from re2_keras.data.layouts.pairing import MATCH, NO_MATCH
from re2_keras.data.layouts.queries import Queries, Query, read_intents, read_matches
from re2_keras.data.pair import (
    MEANINGS,
    TEST,
    TRAIN,
    Columns,
    Pair,
    ReadOptions,
    Source,
    held_out_mark,
    with_query,
)
from re2_keras.data.reader import PairReader
from re2_keras.data.roles.find import TRAINING, find_roles
from re2_keras.data.table import Table
from re2_keras.data.task_choice import is_match, left_out_of_training, without_held_out
from re2_keras.errors import DataError, UsageError
from re2_keras.utils.console import counted, say, warn

# Answers that are this many times as long as their queries are no phrasings of them.
_LONG_ANSWERS = 1.5


def open_layout(
    source: Source | Table,
    options: ReadOptions,
    layout: LayoutName | None = None,
    remembered: Columns | None = None,
    *,
    trained_on: LayoutName | None = None,
) -> PairReader | Queries:
    """A reader for labelled pairs, or the rows of any other layout.

    Args:
        layout: By default it is inferred.
        remembered: A trained model's columns, as `PairReader` takes them.
        trained_on: The training file's layout, which this one has unless it shows another.
    """
    if is_beir(source) and layout != "pairs":
        return read_beir(Path(str(source)), options)
    if layout == "beir":
        raise DataError("That is no BEIR folder, since it has no folder `qrels`. Check the path.")
    table = source if isinstance(source, Table) else Table(source, options, remembered)
    # Triplets without names show only in the order of their columns.
    usual = ("pairs", trained_on, *TRAINING[1:]) if trained_on == "triplets" else TRAINING
    roles = find_roles(table, [layout] if layout else usual, trained_on=trained_on)
    if roles.layout == "pairs":
        return PairReader(roles)
    return read_intents(roles) if roles.layout == "intents" else read_matches(roles)


class Notes(list[str]):
    """What to tell the user, in order. `warnings` has those of them that need attention."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)
        self.append(f"Warning: {warning}")

    def say(self) -> None:
        for note in self:
            (warn if "\n" in note else say)(note)


class MinedSplits:
    """Splits a layout's rows, and makes pairs of each split.

    Args:
        config: Its seed draws the training pairs. The splits and held-out pairs have no seed.
        held_out: A source for `dev`, `gate` or both. For `None`, the rows that the training file
            marks for the split are taken, or else a tenth of its queries.
        keep_shared: As `read_training_data` takes it.

    Attributes:
        config: With the layout and the task filled in.
        rows: Each split's rows. A split that was given as labelled pairs has none.
        pairs: Each split's pairs, with groups and the labels `1` and `0`.
        carved: The splits that were held back from the training rows.
    """

    def __init__(
        self,
        config: Config,
        queries: Queries,
        options: ReadOptions,
        held_out: Mapping[str, Source | None],
        keep_shared: bool = False,
    ) -> None:
        if config.positive_label is not None:
            raise UsageError(f"Leave out --positive-label, since {queries.name} has no such label.")
        self.queries, self.notes = queries, Notes()
        self.pairs: dict[str, list[Pair]] = {}
        train = _rows_for(queries, TRAIN, options, self.notes)
        self.notes.append(f"Layout: {queries.layout}, {MEANINGS[queries.layout]} (--layout).")
        given = self._read_held_out(options, held_out)
        self.carved = [split for split, rows in given.items() if not rows]
        self.rows = given | carve(
            train if keep_shared else self._without(train, given), self.carved
        )
        for split in given:
            self._pair_held_out(split)
        self.pairs[TRAIN] = self._pair_training_rows(
            config.seed, self.carved if keep_shared else held_out
        )
        chosen = {
            "layout": queries.layout,
            "task": config.task or "ranking",
            "paraphrases": not _are_answers(train),
        }
        self.config = config.model_copy(update=chosen)

    def _read_held_out(
        self, options: ReadOptions, held_out: Mapping[str, Source | None]
    ) -> dict[str, list[Query]]:
        queries, reading, given = self.queries, options.for_held_out(), {}
        for split, source in held_out.items():
            if source is None:
                mark = held_out_mark(split, queries.mark_for(TRAIN, options.split))
                given[split] = [row for row in queries.rows if mark and row.split == mark]
                continue
            other = open_layout(source, reading, None, queries.columns, trained_on=queries.layout)
            if isinstance(other, PairReader):
                reader = other.for_use(split)
                self.pairs[split] = _as_matches(reader.read(self.notes.append), reader.name)
            elif (other.layout == "intents") == (queries.layout == "intents"):
                given[split] = _rows_for(other, split, reading, self.notes)
            else:
                raise DataError(f"Give {other.name} the training file's layout, or labelled pairs.")
        return given

    def _without(self, train: list[Query], held_out: dict[str, list[Query]]) -> list[Query]:
        unseen = {phrasing(row.text) for rows in held_out.values() for row in rows}
        kept = [row for row in train if not unseen or phrasing(row.text) not in unseen]
        if len(kept) < len(train):
            self.notes.append(left_out_of_training(len(train), len(kept), "row"))
        return kept

    def _pair_held_out(self, split: str) -> None:
        rows, train, name = self.rows[split], self.rows[TRAIN], f"the {split} split"
        if split in self.carved:
            self.notes.append(f"Held back {counted(len(rows), 'row')} as {name}.")
        self.pairs[split] = _judged(rows, train, self.queries.others, name, self.notes)

    def _pair_training_rows(self, seed: int, held_out: Collection[str]) -> list[Pair]:
        rows = self.rows[TRAIN]
        unseen = {phrasing(row.text) for split in held_out for row in self.rows.get(split, ())}

        def allowed(texts: Sequence[str]) -> tuple[str, ...]:
            return tuple(text for text in texts if phrasing(text) not in unseen)

        kept = [
            r._replace(positives=allowed(r.positives), negatives=allowed(r.negatives)) for r in rows
        ]
        candidates = (text for row in rows for text in row.positives + row.negatives)
        if lost := sum(phrasing(text) in unseen for text in candidates):
            self.notes.append(
                f"Left {counted(lost, 'candidate')} out of training, for being held-out queries."
            )
        kept = [row for row in kept if row.positives or row.intent]
        pairs = pairing.pairs_to_train(kept, allowed(self.queries.others), seed) if kept else []
        labelled = (pair for s in held_out if s not in self.rows for pair in self.pairs[s])
        pairs = without_held_out(pairs, labelled, self.notes.append)
        wrong = _count_negatives(pairs, rows, self.queries.name, "Training")
        self.notes.append(f"Made {len(pairs):,} pairs to train on, {wrong:,} of them negatives.")
        return pairs


def read_pairs_to_judge(
    source: Source, options: ReadOptions, columns: Columns | None, layout: LayoutName | None
) -> list[Pair]:
    """A test file's pairs, for a model that was trained on these `columns` and this `layout`.

    In a layout other than pairs, the file's texts are one another's candidates.
    """
    opened = open_layout(source, options, None, columns, trained_on=layout)
    if isinstance(opened, PairReader):
        pairs = opened.for_use(TEST).read()
        return pairs if layout in (None, "pairs") else _as_matches(pairs, opened.name)
    notes = Notes()
    rows = _rows_for(opened, TEST, options, notes)
    pairs = _judged(rows, rows, opened.others, opened.name, notes)
    _count_negatives(pairs, rows, opened.name, "Ranking")
    notes.say()
    say(f"Layout: {opened.layout}. Each query is set against hard negatives from the same rows.")
    return pairs


def _count_negatives(pairs: list[Pair], rows: list[Query], name: str, use: str) -> int:
    if wrong := sum(pair.label == NO_MATCH for pair in pairs):
        return wrong
    needs = "two intents, and two texts of one" if rows[0].intent else "two unrelated rows"
    raise DataError(f"Cannot use {name}. {use} needs at least {needs}. Add rows.")


def _are_answers(rows: Sequence[Query]) -> bool:
    """Whether a match answers its query, and is not just another way to put it."""
    if rows[0].intent or pairing.mostly_share_answers(rows):
        return False
    return median(len(row.positives[0]) / len(row.text) for row in rows) >= _LONG_ANSWERS


def _as_matches(pairs: list[Pair], name: str) -> list[Pair]:
    """With the labels of mined pairs."""
    marks = (MATCH if mark else NO_MATCH for mark in is_match(pairs, name))
    return [with_query(pair._replace(label=x)) for pair, x in zip(pairs, marks, strict=True)]


def _rows_for(queries: Queries, use: str, options: ReadOptions, notes: Notes) -> list[Query]:
    notes.append(queries.account())
    mark = queries.mark_for(use, options.split)
    rows = [row for row in queries.rows if mark in (None, row.split)]
    if mark:
        notes.append(f"Taking the {len(rows):,} that are marked {mark} (--split).")
        if unmarked := sum(row.split is None for row in queries.rows):
            notes.warn(f"Skipped {counted(unmarked, 'row')} with an unknown split.")
    return rows


def _judged(
    rows: list[Query], known: list[Query], others: Sequence[str], name: str, notes: Notes
) -> list[Pair]:
    pairs = pairing.pairs_to_judge(rows, known, others)
    if rows and rows[0].intent and (alone := len(rows) - len({pair.group for pair in pairs})):
        notes.warn(f"Left out {counted(alone, 'text')} of {name} whose intent has no other text.")
    return pairs
