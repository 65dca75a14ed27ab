"""A linear model over word overlap: the score that a trained model has to beat."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise

import numpy as np

from re2_keras.config import TaskName
from re2_keras.data.labels import label_key
from re2_keras.data.pair import DEV, TRAIN, Pair, as_utf8, split_of, text_key
from re2_keras.data.training_data import for_task
from re2_keras.tasks import metrics
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.task import gold_labels
from re2_keras.text.scripts import HAN

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")

SAMPLE_ROWS = 20_000
FOLDS = 5


@dataclass(frozen=True)
class WordOverlap:
    metrics: dict[str, float]
    fitted_on: int
    scored_on: int
    sampled: bool


def sampled_word_overlap(
    task: TaskName,
    pairs: Sequence[Pair],
    held_out: Sequence[Pair] | None,
    positive_label: str | None,
) -> WordOverlap | None:
    """Scores on `held_out`, or on what training would hold back. `None` if that is too little."""
    train = sample(for_task(pairs, task))
    if held_out is None:
        splits: dict[str, list[Pair]] = {TRAIN: [], DEV: []}
        for pair in train:
            splits[split_of(pair, [DEV])].append(pair)
        train, test = splits[TRAIN], splits[DEV]
    else:
        test = sample(for_task(held_out, task))
    if not test or len({pair.label for pair in train}) < 2:
        return None
    with np.errstate(all="ignore"):
        scores = word_overlap_score(task, train, test, positive_label)
    metrics = {name: round(score, 4) for name, score in scores.items() if math.isfinite(score)}
    sampled = max(len(pairs), len(held_out or ())) > SAMPLE_ROWS
    return WordOverlap(metrics, len(train), len(test), sampled) if metrics else None


def word_overlap_score(
    task: TaskName, train: Sequence[Pair], test: Sequence[Pair], positive_label: str | None = None
) -> dict[str, float]:
    """Returns the task's main metrics on `test`. For ranking, the pairs need their groups."""
    if task == "classification":
        classes, targets = np.unique(_labels(train), return_inverse=True)
        scores = overlap_scores(train, np.eye(len(classes))[targets], test)
        return {"accuracy": metrics.accuracy(_labels(test), classes[scores.argmax(axis=1)])}
    if task == "regression":
        known, truth = (_labels(pairs).astype(float) for pairs in (train, test))
        return metrics.regression_metrics(truth, overlap_scores(train, known, test))
    trained_on, gold = gold_labels(train), gold_labels(test)
    gains = Ranking.from_labels([*trained_on.labels, *gold.labels], positive_label).pointwise.gains
    scores = overlap_scores(train, gains(trained_on.labels), test)
    return metrics.ranking_metrics(gains(gold.labels), scores, gold.groups)


def overlap_scores(train: Sequence[Pair], targets: np.ndarray, test: Sequence[Pair]) -> np.ndarray:
    """Fits `targets` by least squares on `train`, and returns the estimates for `test`."""
    known, unknown = feature_tables(train, test)
    return unknown @ np.linalg.lstsq(known, targets, rcond=None)[0]


def cross_validated_scores(pairs: Sequence[Pair], targets: np.ndarray) -> np.ndarray:
    """Estimates each fold's targets from the other folds. A group's pairs share a fold."""
    features, _ = feature_tables(pairs, [])
    folds = np.unique([_place(pair)[:8].hex() for pair in pairs], return_inverse=True)[1] % FOLDS
    scores = np.zeros(targets.shape)
    for held in (folds == fold for fold in range(FOLDS)):
        weights = np.linalg.lstsq(features[~held], targets[~held], rcond=None)[0]
        scores[held] = features[held] @ weights
    return scores


def feature_tables(train: Sequence[Pair], test: Sequence[Pair]) -> list[np.ndarray]:
    texts_with = Counter(word for pair in train for text in pair[:2] for word in set(words(text)))
    return [
        np.array([_features(pair, texts_with, 2 * len(train)) for pair in pairs])
        for pairs in (train, test)
    ]


def words(text: str) -> list[str]:
    """Chinese is split by character, as the tokenizer splits it."""
    return _WORD.findall(text_key(text))


def _features(pair: Pair, texts_with: Counter[str], texts: int) -> list[float]:
    words_a, words_b = words(pair.text_a), words(pair.text_b)
    a, b = set(words_a), set(words_b)
    bigrams_a, bigrams_b = set(pairwise(words_a)), set(pairwise(words_b))
    rarity = {word: math.log((texts + 1) / (texts_with[word] + 1)) for word in a | b}
    shared_rarity = math.fsum(rarity[word] for word in a & b)
    return [
        1.0,
        len(a & b) / (len(a | b) or 1),
        len(a & b) / (len(a) or 1),
        len(a & b) / (len(b) or 1),
        len(bigrams_a & bigrams_b) / (len(bigrams_a | bigrams_b) or 1),
        shared_rarity / (math.fsum(rarity.values()) or 1),
        math.log1p(shared_rarity),
        math.log1p(len(words_a)),
        math.log1p(len(words_b)),
    ]


def _labels(pairs: Sequence[Pair]) -> np.ndarray:
    return np.array([label_key(pair.label or "") for pair in pairs], object)


def sample(pairs: Iterable[Pair]) -> list[Pair]:
    """At most `SAMPLE_ROWS`, whatever order they come in."""
    return heapq.nsmallest(SAMPLE_ROWS, pairs, key=_place)


def _place(pair: Pair) -> bytes:
    """Sorts pairs as if shuffled, with each group's pairs side by side."""
    own = _digest(f"{pair.text_a}\t{pair.text_b}\t{pair.label}")
    return own if pair.group is None else _digest(pair.group) + own


def _digest(text: str) -> bytes:
    return blake2b(as_utf8(text), digest_size=8).digest()
