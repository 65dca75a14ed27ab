"""Average linkage over the pairs that were compared."""

import heapq
from collections import defaultdict

import numpy as np

from re2_keras.records.sparse import distinct

# A cluster that is larger than this is checked on a sample of its pairs.
_CHECKED_PER_ROW = 30
# A few vetoes among many pairs are typos.
_MOST_VETOED = 0.1


def cluster(
    count: int,
    pairs: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    vetoes: np.ndarray,
    answers: np.ndarray,
) -> np.ndarray:
    """Returns the first row of each row's cluster.

    Args:
        vetoes: For each pair, whether its rows contradict each other.
        answers: For each pair, 1 if it must be joined, 0 if it must not, and otherwise NaN.
    """
    owners = components(count, pairs[answers == 1])
    groups = components(count, pairs[(scores >= threshold) | (answers == 1)])
    ends = owners[pairs]
    is_open = (groups[pairs[:, 0]] == groups[pairs[:, 1]]) & (ends[:, 0] != ends[:, 1])
    totals = np.stack([np.where(answers == 0, -np.inf, scores), np.ones(len(pairs)), vetoes], 1)
    # Between two clusters: the sum of their scores, the number of pairs, and of vetoes.
    links: dict[int, dict[int, list[float]]] = defaultdict(dict)
    queue: list[tuple[float, int, int]] = []

    def mean(link: list[float]) -> float:
        return link[0] / link[1] if link[2] <= _MOST_VETOED * link[1] else -1

    def add(a: int, b: int, link: list[float]) -> None:
        if known := links[a].get(b):
            link = [x + y for x, y in zip(known, link, strict=True)]
        links[a][b] = links[b][a] = link
        if mean(link) >= threshold:
            heapq.heappush(queue, (-mean(link), a, b))

    for (a, b), link in zip(ends[is_open].tolist(), totals[is_open].tolist(), strict=True):
        add(a, b, link)
    merged = []
    while queue:
        score, a, b = heapq.heappop(queue)
        if b in links.get(a, ()) and mean(links[a][b]) == -score:
            small, large = sorted((a, b), key=lambda one: len(links[one]))
            merged.append((a, b))
            for other, link in links.pop(small).items():
                del links[other][small]
                if other != large:
                    add(large, other, link)
    return components(count, np.array(merged, int).reshape(-1, 2))[owners]


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each row, the first that a chain of pairs leads to."""
    owners = np.arange(count)
    while len(pairs := pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]]):
        ends = owners[pairs]
        np.minimum.at(owners, ends.max(axis=1), ends.min(axis=1))
        while (owners != owners[owners]).any():
            owners = owners[owners]
    return owners


def pairs_within(owners: np.ndarray) -> np.ndarray:
    """Every pair of a small cluster, and a random sample of a large one's."""
    count, found = len(owners), [np.zeros(0, int)]
    rows = np.lexsort((np.random.default_rng(0).random(count), owners))
    for step in range(1, _CHECKED_PER_ROW + 1):
        a, b = rows[:-step], rows[step:]
        found.append((np.minimum(a, b) * count + np.maximum(a, b))[owners[a] == owners[b]])
    return np.stack(np.divmod(distinct(np.concatenate(found)), count), 1)
