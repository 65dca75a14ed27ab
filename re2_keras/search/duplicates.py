"""Groups the entries that say the same, and chooses the score from which two do."""

from array import array
from itertools import product
from typing import NamedTuple

import numpy as np

from re2_keras.data.pair import text_key
from re2_keras.errors import DataError
from re2_keras.search.comparer import Comparer, is_reranker, pretrained_for
from re2_keras.search.entries import Entries
from re2_keras.search.scoring import Scoring, Searcher
from re2_keras.search.searcher import BaseSearcher
from re2_keras.utils.console import in_chunks

_NEIGHBOURS = 10
# Fewer than a search takes from the graph, since a duplicate is near and so easy to find.
_SPARE = 5
# Alignment seldom lifts a pair further than this above its similarity, so lower ones are skipped.
_MOST_LIFT = 0.15
# Of the threshold: no two sampled rows of a cluster may score under it.
_WEAKEST_PAIR = 0.8
# Without the user's labels, for the pretrained models.
_THRESHOLD = 0.8


class Links(NamedTuple):
    """Pairs of rows, `int[N, 2]` with the earlier row first, and their scores."""

    pairs: np.ndarray
    scores: np.ndarray


class Clusters(NamedTuple):
    """For each entry.

    Attributes:
        firsts: The first row of its cluster.
        matches: The row of its cluster that it scores highest with, or -1 if it is alone.
        scores: That score. For a row that is alone, its highest with any.
    """

    firsts: np.ndarray
    matches: np.ndarray
    scores: np.ndarray


def searcher_of(own: BaseSearcher) -> Searcher:
    """For an index's entries. Passages are read anew, since a reranker cannot tell duplicates."""
    comparer, entries, graph = own.comparer, own.entries, own.graph
    if isinstance(own, Searcher):
        return Searcher(comparer, Scoring.for_duplicates(comparer), entries, graph)
    if is_reranker(comparer.model):
        comparer = Comparer(pretrained_for(entries.texts))
    parts = entries.ids, entries.texts, entries.labels
    entries = Entries.empty(comparer).extended(comparer, *parts, fields=entries.fields)
    return Searcher.build(comparer, Scoring.for_duplicates(comparer), entries)


def default_threshold(searcher: Searcher) -> float:
    return searcher.comparer.threshold or _THRESHOLD


def pair_scores(searcher: Searcher, pairs: np.ndarray) -> np.ndarray:
    """What search gives the second entry of each pair for the first as the query."""
    between = searcher.shortlist.between
    similarities = np.array([between(pair[0], pair[1:])[0] for pair in pairs])
    return _judged(searcher, pairs, similarities)


def _judged(searcher: Searcher, pairs: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    texts, share = searcher.entries.texts, searcher.scoring.alignment
    sides = ([texts[row] for row in side] for side in pairs.T.tolist())
    return ((1 - share) * similarities + share * searcher.comparer.alignments(*sides)).clip(0, 1)


def find_links(searcher: Searcher, threshold: float) -> Links:
    """Scores each entry with its nearest, and with the next few that could reach `threshold`.

    Copies of a text are linked to the first with a score of 1, and so crowd out no neighbour.
    """
    entries, seen = searcher.entries, dict[str, int]()
    originals = np.array([seen.setdefault(text_key(t), at) for at, t in enumerate(entries.texts)])
    rows = np.arange(len(entries))
    kept, copies = rows[originals == rows], rows[originals != rows]
    pairs, similarities = _neighbours(searcher.subset(kept), threshold)
    pairs = kept[pairs]
    scores = [
        _judged(searcher, pairs[some], similarities[some])
        for some in in_chunks("Judging pairs", np.arange(len(pairs)))
    ]
    return Links(
        np.concatenate([np.stack([originals[copies], copies], 1), pairs]),
        np.concatenate([np.ones(len(copies)), *scores]),
    )


def _neighbours(searcher: Searcher, threshold: float) -> Links:
    """Each pair once, with its similarity."""
    entries, codes, similarities = searcher.entries, array("q"), array("f")
    floor = -1 if searcher.scoring.alignment == 1 else threshold - _MOST_LIFT
    for rows in in_chunks("Finding neighbours", range(len(entries))):
        words, vectors = list(map(entries.words.of_entry, rows)), entries.vectors[rows]
        shortlists = searcher.shortlist.nearest(vectors, words, _NEIGHBOURS + 1, _SPARE)
        for row, (others, values) in zip(rows, shortlists, strict=True):
            found = zip(others.tolist(), values.tolist(), strict=True)
            for place, (other, value) in enumerate(pair for pair in found if pair[0] != row):
                if place and value < floor:
                    break
                codes.append(min(row, other) * len(entries) + max(row, other))
                similarities.append(value)
    distinct, places = np.unique(codes, return_index=True)
    return Links(np.stack(np.divmod(distinct, len(entries)), 1), np.array(similarities)[places])


def cluster(searcher: Searcher, links: Links, threshold: float) -> Clusters:
    """Average linkage, from the strongest link down, on a few rows of each cluster.

    A link only proposes a merge, so a chain of rows that each resemble the next falls apart.
    """
    count, texts = len(searcher.entries), searcher.entries.texts
    order = np.argsort(-links.scores, kind="stable")
    owners, members, refused = list(range(count)), dict[int, list[int]](), set()

    def agree(one: list[int], other: list[int]) -> bool:
        if (key := (one[0], len(one), other[0], len(other))) in refused:
            return False
        pairs = np.sort(list(product(_sample(one), _sample(other))))
        scores = pair_scores(searcher, pairs)
        if scores.mean() < threshold or scores.min() < _WEAKEST_PAIR * threshold:
            refused.add(key)
        return key not in refused

    for some in in_chunks("Clustering", order[links.scores[order] >= threshold]):
        for a, b in links.pairs[some].tolist():
            if owners[a] == owners[b]:
                continue
            sides = (members.get(owners[row], [row]) for row in (a, b))
            large, small = sorted(sides, key=lambda rows: (-len(rows), rows[0]))
            if len(large) == 1 or text_key(texts[a]) == text_key(texts[b]) or agree(large, small):
                members.pop(small[0], None)
                members[large[0]] = large
                large += small
                for row in small:
                    owners[row] = large[0]
    _, firsts, numbers = np.unique(owners, return_index=True, return_inverse=True)
    return _with_best_links(firsts[numbers], links)


def _sample(rows: list[int]) -> set[int]:
    return {rows[0], rows[len(rows) // 2], rows[-1]}


def _with_best_links(firsts: np.ndarray, links: Links) -> Clusters:
    rows, others = np.concatenate([links.pairs, links.pairs[:, ::-1]]).T
    scores, is_inside = np.tile(links.scores, 2), firsts[rows] == firsts[others]
    order = np.lexsort((-scores, ~is_inside, rows))
    linked, places = np.unique(rows[order], return_index=True)
    best, found = order[places], Clusters(firsts, np.full(len(firsts), -1), np.zeros(len(firsts)))
    found.matches[linked] = np.where(is_inside[best], others[best], -1)
    found.scores[linked] = scores[best]
    return found


def threshold_for(precision: float, scores: np.ndarray, truth: np.ndarray) -> float:
    """The lowest score from which the mean of `truth` is `precision`: labels, or probabilities."""
    order = np.argsort(-scores, kind="stable")
    scores, means = scores[order], np.cumsum(truth[order]) / np.arange(1, len(order) + 1)
    ends_a_tie = np.diff(scores, append=-1) < 0
    (good,) = np.nonzero(ends_a_tie & (means >= precision))
    if not len(good):
        best = means[ends_a_tie].max(initial=0)
        raise DataError(
            f"No threshold reaches a precision of {precision:g}; the best is {best:.3f}. Aim "
            "lower, or train a model on more pairs."
        )
    return float(scores[good[-1]])
