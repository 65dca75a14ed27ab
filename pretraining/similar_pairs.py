"""Pairs of texts with how alike they are, from 0 to 1."""

import random
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from pretraining.edits import ScoredPair, edited_pairs
from re2_keras.data.pair import Pair
from re2_keras.tasks.metrics import rows_by_group

_TEXTS_PER_CLUSTER = 3000
# Each text is paired with one neighbour from each of these ranges of ranks.
_RANKS = ((0, 1), (1, 6), (6, 48))
_RANDOM_SHARE, _EDITED_SHARE = 0.2, 0.08
_CONTRADICTION_FACTOR = 0.7


def similar_pairs(
    texts: Sequence[str],
    vectors: Sequence[np.ndarray],
    labelled: Sequence[Pair],
    editable: Sequence[str],
) -> list[ScoredPair]:
    """Mined neighbours, some random pairs, `labelled` and edits of `editable`.

    Args:
        vectors: Each encoder's unit vectors for `texts`.
        labelled: Pairs of `texts`. The label `contradiction` lowers a pair's score.
    """
    rng, row_of = np.random.default_rng(0), {text: row for row, text in enumerate(texts)}
    given = np.array([[row_of[text] for text in pair[:2]] for pair in labelled], int).reshape(-1, 2)
    drawn = rng.integers(len(texts), size=(round(_RANDOM_SHARE * len(texts)), 2))
    mined = np.unique(np.sort(neighbours(vectors[0], rng)), axis=0)
    first, second = np.concatenate([given, mined, drawn]).T

    cosine = np.mean([np.einsum("ij,ij->i", one[first], one[second]) for one in vectors], axis=0)
    scores = np.clip(cosine, 0, 1)
    scores[[row for row, pair in enumerate(labelled) if pair.label == "contradiction"]] *= (
        _CONTRADICTION_FACTOR
    )
    pairs = [(texts[a], texts[b], s) for a, b, s in zip(first, second, scores, strict=True)]
    return [*pairs, *edited_pairs(editable, round(_EDITED_SHARE * len(texts)), random.Random(0))]


def neighbours(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns `int[pairs, 2]`. It looks only within a text's cluster, to save time."""
    count = 1 + len(vectors) // _TEXTS_PER_CLUSTER
    clusters = MiniBatchKMeans(count, n_init=1, random_state=0).fit_predict(vectors)
    pairs = []
    for rows in rows_by_group(clusters.tolist()):
        distances = -vectors[rows] @ vectors[rows].T
        np.fill_diagonal(distances, np.inf)
        nearest = np.argsort(distances)[:, : _RANKS[-1][1]]
        for low, high in _RANKS:
            ranks = np.minimum(rng.integers(low, high, len(rows)), len(rows) - 1)
            pairs.append(np.stack([rows, rows[nearest[np.arange(len(rows)), ranks]]], axis=1))
    return np.concatenate(pairs)
