"""A verdict for every row of a table: its cluster of duplicates, or its match in another table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from re2_keras.data.labels import listed
from re2_keras.data.pair import Pair, ReadOptions, Reference, Source
from re2_keras.data.task_choice import is_match
from re2_keras.errors import DataError, UsageError
from re2_keras.model_folder.stored_model import StoredModel
from re2_keras.records.answers import AnswerFile, RowPair
from re2_keras.records.linkage import Linkage, Verdicts
from re2_keras.records.precision import measured_threshold, threshold_for
from re2_keras.records.sides import Side, drop_row_ids, paired_columns
from re2_keras.search.comparer import Comparer, fields_of
from re2_keras.utils.console import counted, say

_WAITING_QUESTIONS = 20


@dataclass(frozen=True)
class Aim:
    """A threshold, or else a precision: on `examples`, or by a trained model's probabilities."""

    threshold: float | None = None
    precision: float | None = None
    examples: Sequence[Pair] = ()


class Job:
    """One table or two, read and compared.

    Attributes:
        sides: The tables.
        columns: The cells that are compared, with the first table's before the second's.
        answers: Those that the user has given.
    """

    def __init__(
        self,
        sources: Sequence[tuple[Source, ReadOptions]],
        *,
        ignore: Sequence[Reference] = (),
        model: StoredModel | None = None,
        aim: Aim = Aim(),
        answers: Path | None = None,
    ) -> None:
        comparer = None if model is None else Comparer(model)
        is_trained = comparer is not None and comparer.threshold is not None
        if aim.precision is not None and not (aim.examples or is_trained):
            raise UsageError(
                "--precision needs labels. Add --pairs FILE, or pass a --model that was trained on "
                "such pairs."
            )
        self.sides = [
            Side(source, options, ignore, fields_of(model, role), flag)
            for (source, options), role, flag in zip(
                sources, ("text_a", "text_b"), ("--text", "--against-text"), strict=False
            )
        ]
        left, right = self.sides[0], self.sides[1] if len(self.sides) > 1 else None
        if unknown := [name for name in ignore if not any(name in s.ignored for s in self.sides)]:
            raise DataError(
                f"There is no column {unknown[0]!r} to ignore. {left.name} has "
                f"{listed(left.table.columns)}."
            )
        drop_row_ids(self.sides)
        # Labelled pairs, and a model that learned from them, have a row as one text.
        if is_trained or aim.examples:
            texts = [side.text(row) for side in self.sides for row in range(len(side))]
            self.columns = {" + ".join(left.columns): texts}
        else:
            self.columns = paired_columns(left, right) if right else left.columns
        self.file = AnswerFile(answers, left, right) if answers else None
        known = self.file.read() if self.file else {}
        self.answers = {pair: same for pair, same in known.items() if same is not None}
        self.linkage = Linkage(
            self.columns,
            len(left) if right else None,
            comparer,
            self.answers,
            are_chosen=left.is_chosen,
        )
        self._say_weights()
        self.threshold = self._threshold(aim, comparer)

    def answer(self, pair: RowPair, same: bool) -> None:
        """Saves it, and then learns from it."""
        if self.file:
            self.file.save({pair: same})
        self.answers[pair] = same
        self.linkage.learn(self.answers)

    def add_questions(self) -> None:
        if not self.file:
            return
        known = self.file.read()
        waiting = sum(same is None for same in known.values())
        asked = self.linkage.questions(self.threshold, _WAITING_QUESTIONS)
        if new := [pair for pair in asked if pair not in known][: max(0, len(asked) - waiting)]:
            self.file.save(dict.fromkeys(new))
        say(
            f"Learned from {counted(len(self.answers), 'answer')}. {self.file.path} has "
            f"{counted(waiting + len(new), 'pair')} to answer: write yes or no under `same`."
        )

    def decide(self) -> Verdicts:
        """Tells what was found."""
        found, rows = self.linkage.verdicts(self.threshold), counted(len(self.sides[0]), "row")
        matched, sizes = np.sum(found.matches >= 0), np.bincount(found.firsts)
        if len(self.sides) > 1:
            outcome = f"a match in {self.sides[1].name}"
        else:
            outcome = f"a duplicate, in {counted(int(np.sum(sizes > 1)), 'cluster')}"
        say(f"From a score of {self.threshold:.3g}, {matched:,} of {rows} have {outcome}.")
        if doubtful := len(self.linkage.doubtful(self.threshold)):
            them, count = "them" if doubtful > 1 else "it", min(doubtful, _WAITING_QUESTIONS)
            advice = "" if self.file else f" To settle {them}, add --ask {count} or --answers FILE."
            say(f"That leaves {counted(doubtful, 'doubtful pair')}.{advice}")
        for (a, b), same in self.answers.items():
            if same != (
                found.matches[a] == b
                or (b < len(found.firsts) and found.firsts[a] == found.firsts[b])
            ):
                say(f"Warning: the answer for {self.id(a)} and {self.id(b)} contradicts others.")
        return found

    def id(self, row: int) -> str:
        side, own = self._place(row)
        return side.ids[own]

    def rows(self, found: Verdicts, keep: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Each row's verdict and own values. Clusters count from 1, in the order of first rows."""
        left, numbers = self.sides[0], np.unique(found.firsts, return_inverse=True)[1] + 1
        parts = zip(*(part.tolist() for part in (numbers, *found)), strict=True)
        for row, (number, first, match, score) in enumerate(parts):
            verdict: dict[str, Any] = {"cluster": number} if len(self.sides) == 1 else {}
            verdict["match"] = self.id(match) if match >= 0 else None
            if len(self.sides) > 1:
                verdict["match_text"] = Side.text(*self._place(match)) if match >= 0 else None
            if keep == "all" or first == row:
                yield verdict | {"score": score}, left.table.values(left.rows[row])

    def _place(self, row: int) -> tuple[Side, int]:
        left = self.sides[0]
        return (left, row) if row < len(left) else (self.sides[1], row - len(left))

    def _say_weights(self) -> None:
        records = self.linkage.records
        shares = list(zip(records.fields, records.shares, strict=True))
        used = (f"{f.name} {share:.0%} ({records.reading(f)})" for f, share in shares if share)
        say(f"Comparing by {', '.join(used)}.")
        for field in (field for field, share in shares if field.is_aside):
            say(f"{field.name!r} {records.why_aside(field)}.")
        if unused := [
            name for name in self.columns if name not in {f.name for f in records.fields}
        ]:
            say(f"Left out, since they tell few rows apart: {listed(unused)}.")
        if len(blank := np.flatnonzero(records.of_row < 0)):
            side, row = self._place(blank[0])
            say(
                f"Warning: {counted(len(blank), 'row')} with too little in them can match nothing; "
                f"the first is {side.table.place(side.rows[row])} of {side.name}."
            )

    def _threshold(self, aim: Aim, comparer: Comparer | None) -> float:
        if aim.precision is None:
            return self.linkage.threshold if aim.threshold is None else aim.threshold
        if not aim.examples:
            scores = self.linkage.open_scores()
            return threshold_for(aim.precision, scores, scores)
        positive = comparer.model.manifest.task.pointwise.positive if comparer else None
        truth = np.array(is_match(aim.examples, "--pairs", positive))
        texts = [pair.text_a for pair in aim.examples], [pair.text_b for pair in aim.examples]
        return measured_threshold(aim.precision, self.linkage.score_texts(*texts), truth)
