"""From records to their clusters or matches: candidates, evidence, scores, answers."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from re2_keras.records.candidates import candidates
from re2_keras.records.clusters import cluster, components, pairs_within
from re2_keras.records.evidence import Records
from re2_keras.records.judge import Judge
from re2_keras.records.sparse import distinct, ranks
from re2_keras.search.comparer import Comparer
from re2_keras.utils.console import in_chunks

# A pair whose score is this near the threshold is doubtful.
_DOUBT = 0.3
_THRESHOLD = 0.5
_RANDOM_PAIRS = 2000
_ROUNDS = 3

# Whether two rows are the same, by their places. The second table's follow the first's.
Answers = Mapping[tuple[int, int], bool]


class Verdicts(NamedTuple):
    """For each row of the first table.

    Attributes:
        firsts: The first row of its cluster.
        matches: The row that it scores highest with, in its cluster or the other table, or -1.
        scores: That score. For a row without a match, its highest with the other table; or in one
            table, its lowest with the rows of the nearest cluster, which is what kept it out.
    """

    firsts: np.ndarray
    matches: np.ndarray
    scores: np.ndarray


class Linkage:
    """Compares once, and decides again whenever the answers or the threshold change.

    Args:
        columns: Each column's cells, with the first table's before the second's.
        split: With two tables, the first row of the second.
        model: Reads the main text. One that was trained on "same or not" takes the judge's place,
            and needs a single column.
        answers: Those known from the start.
        are_chosen: Whether the user named the columns.

    Attributes:
        threshold: The default one.
        scores: For each pair of `evidence`, as of the last call of `learn`.
    """

    def __init__(
        self,
        columns: Mapping[str, Sequence[str]],
        split: int | None = None,
        model: Comparer | None = None,
        answers: Answers = MappingProxyType({}),
        *,
        are_chosen: bool = False,
    ) -> None:
        self._columns, self._split, self._model = columns, split, model
        self._trained = model if model and model.threshold is not None else None
        self.threshold = (model and model.threshold) or _THRESHOLD
        self.records = records = Records(
            columns, split, model, answered=answers, are_chosen=are_chosen
        )
        pairs = candidates(records.texts, records.spelling, records.split)
        if records.set_aside_unrelated(pairs):
            pairs = candidates(records.texts, records.spelling, records.split)
        if records.listings:
            pairs = np.concatenate([pairs, records.listings.with_same_code()])
            pairs = np.stack(np.divmod(distinct(self._keys(pairs)), len(records)), 1)
            records.listings.learn(pairs)
        self.evidence = records.compare(pairs, closely=not self._trained)
        if split is None and not self._trained:
            # A row's nearest may all be its own duplicates.
            self._add(np.random.default_rng(0).integers(len(records), size=(_RANDOM_PAIRS, 2)))
        self._judge, self._trained_scores = Judge(records, self.evidence), np.zeros(0)
        self.learn(answers)

    def score_texts(self, firsts: Sequence[str], seconds: Sequence[str]) -> np.ndarray:
        """What these pairs would score as rows of the table, which has a single column."""
        if self._trained:
            return self._trained.alignments(firsts, seconds)
        [(name, cells)], count = self._columns.items(), len(firsts)
        split = None if self._split is None else count + self._split
        larger = Linkage({name: [*firsts, *cells, *seconds]}, split, self._model)
        rows = np.stack([np.arange(count), np.arange(count) + count + len(cells)], 1)
        places = larger._places(rows)
        larger._score()
        are_copies = larger.records.of_row[rows].min(axis=1) >= 0
        return np.where(places >= 0, np.append(larger.scores, 0)[places], are_copies)

    def learn(self, answers: Answers) -> None:
        self._given = dict(answers)
        self._score()

    def _places(self, rows: np.ndarray) -> np.ndarray:
        """Where these pairs of rows are in `evidence`, or -1 for copies and blank rows."""
        pairs = self.records.of_row[rows]
        if not len(pairs):
            return np.zeros(0, int)
        self._add(pairs)
        known, keys = self._keys(self.evidence.pairs), self._keys(np.sort(pairs))
        order, places = np.argsort(known), np.full(len(pairs), -1)
        is_pair = (pairs.min(axis=1) >= 0) & (pairs[:, 0] != pairs[:, 1])
        places[is_pair] = order[known.searchsorted(keys[is_pair], sorter=order)]
        return places

    def verdicts(self, threshold: float) -> Verdicts:
        records = self.records
        if records.split is not None:
            return self._matches(threshold)
        owners = components(len(records), self.evidence.pairs[self.scores >= threshold])
        # A chain of rows that each resemble the next falls apart once its ends are compared.
        for done in range(_ROUNDS):
            if self._add(pairs_within(owners)):
                self._score()
            elif done:
                break
            evidence = self.evidence
            owners = cluster(
                len(records), evidence.pairs, self.scores, threshold, evidence.vetoes, self._answers
            )
        return self._with_copies(owners)

    def doubtful(self, threshold: float) -> np.ndarray:
        """The places in `evidence` of the unanswered pairs near the threshold."""
        is_near = np.abs(self.scores - threshold) < _DOUBT
        return np.flatnonzero(is_near & self._is_open())

    def questions(self, threshold: float, count: int) -> list[tuple[int, int]]:
        """The pairs of rows nearest the threshold, with no row twice while others remain."""
        (places,) = self._is_open().nonzero()
        places = places[np.argsort(np.abs(self.scores[places] - threshold), kind="stable")]
        pairs = self.records.firsts[self.evidence.pairs[places[: 3 * count]]].tolist()
        seen, fresh, others = set[int](), list[tuple[int, int]](), list[tuple[int, int]]()
        for a, b in pairs:
            (fresh if seen.isdisjoint((a, b)) else others).append((a, b))
            seen.update((a, b))
        return (fresh + others)[:count]

    def open_scores(self) -> np.ndarray:
        """Those of the pairs that the threshold decides."""
        return self.scores[self._is_open()]

    def nearest_misses(self, found: Verdicts, count: int) -> list[tuple[list[int], float]]:
        """The pairs of rows with the highest scores among those that were left apart."""
        rows = self.records.firsts[self.evidence.pairs]
        if self.records.split is None:
            is_apart = found.firsts[rows[:, 0]] != found.firsts[rows[:, 1]]
        else:
            is_apart = found.matches[rows[:, 0]] < 0
        (places,) = (is_apart & self._is_open() & (self.scores > 0.01)).nonzero()
        places = places[np.argsort(-self.scores[places], kind="stable")[:count]]
        return list(zip(rows[places].tolist(), self.scores[places].tolist(), strict=True))

    def _is_open(self) -> np.ndarray:
        """Between two tables only a row's best candidate can be its match."""
        is_open = np.isnan(self._answers)
        if self.records.split is None:
            return is_open
        return is_open & self._is_best()

    def _is_best(self) -> np.ndarray:
        """Of its left row's pairs. An answer outranks any score, and likeness settles ties."""
        evidence = self.evidence
        strengths = np.where(np.isnan(self._answers), 0.1 + 0.8 * self.scores, self._answers)
        is_best = ranks(evidence.pairs[:, 0], strengths + 1e-4 * evidence.whole) == 0
        return is_best & (self._answers != 0)

    def _keys(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[:, 0] * len(self.records) + pairs[:, 1]

    def _add(self, pairs: np.ndarray) -> bool:
        """Compares those pairs of records that are new, and tells whether any was."""
        pairs = np.sort(pairs)
        pairs = pairs[(pairs[:, 0] >= 0) & (pairs[:, 0] != pairs[:, 1])]
        keys = distinct(self._keys(pairs[~self.records.is_blank[pairs].any(axis=1)]))
        keys = keys[~np.isin(keys, self._keys(self.evidence.pairs), assume_unique=True)]
        if len(keys):
            new = np.stack(np.divmod(keys, len(self.records)), 1)
            self.evidence = self.evidence.joined(
                self.records.compare(new, closely=not self._trained)
            )
        return bool(len(keys))

    def _score(self) -> None:
        places = self._places(np.array(list(self._given), int).reshape(-1, 2))
        self._answers = np.full(len(self.evidence.pairs), np.nan)
        self._answers[places[places >= 0]] = np.array(list(self._given.values()))[places >= 0]
        if self._trained:
            new = self.records.firsts[self.evidence.pairs[len(self._trained_scores) :]]
            [texts] = self._columns.values()
            scored = (
                self._trained.alignments(*([texts[row] for row in side] for side in some.T))
                for some in in_chunks("Judging pairs", new)
            )
            scores = self._trained_scores = np.concatenate([self._trained_scores, *scored])
        else:
            scores = self._judge.scores(self.evidence, self._answers)
        self.scores = np.where(np.isnan(self._answers), scores, self._answers)

    def _matches(self, threshold: float) -> Verdicts:
        records, pairs = self.records, self.evidence.pairs
        is_best = self._is_best()
        # The last place is for the blank rows.
        matches, scores = np.full(len(records) + 1, -1), np.zeros(len(records) + 1)
        matches[pairs[is_best, 0]] = records.firsts[pairs[is_best, 1]]
        scores[pairs[is_best, 0]] = self.scores[is_best]
        matches[scores < threshold] = -1
        own = records.of_row[: records.firsts[records.split]]
        return Verdicts(np.arange(len(own)), matches[own], scores[own])

    def _with_copies(self, owners: np.ndarray) -> Verdicts:
        records = self.records
        own, rows = records.of_row, np.arange(len(records.of_row))
        firsts = np.where(own >= 0, records.firsts[owners[own]], rows)
        pairs = self.evidence.pairs
        (a, b), both = np.concatenate([pairs, pairs[:, ::-1]]).T, np.tile(self.scores, 2)
        is_inside = owners[a] == owners[b]
        best = ranks(a, (both + 2 * is_inside) / 3) == 0
        matches, scores = np.full(len(records) + 1, -1), np.zeros(len(records) + 1)
        matches[a[best]] = np.where(is_inside[best], records.firsts[b[best]], -1)
        scores[a[best]] = both[best]
        nearest = np.full(len(records), -1)
        nearest[a[best]] = owners[b[best]]
        is_refused = ~is_inside & (owners[b] == nearest[a])
        np.minimum.at(scores, a[is_refused], both[is_refused])
        matches, scores = matches[own], scores[own]
        copies = rows[(own >= 0) & (records.firsts[own] != rows)]
        originals = records.firsts[own[copies]]
        matches[copies], matches[originals[::-1]] = originals, copies[::-1]
        scores[copies] = scores[originals] = 1
        return Verdicts(firsts, matches, scores)
