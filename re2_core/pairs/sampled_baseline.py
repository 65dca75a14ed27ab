"""The word-overlap baseline on a sample of bounded size, whatever the rows' order."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from re2_core.baseline import overlap_baseline
from re2_core.pairs.pair import Pair, as_utf8
from re2_core.pairs.splits import DEV, TRAIN, split_of
from re2_core.pairs.task_choice import TaskName
from re2_core.pairs.training_data import for_task

SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Baseline:
    metrics: dict[str, float]
    fitted_on: int
    scored_on: int
    sampled: bool


def sampled_baseline(
    task: TaskName,
    pairs: Sequence[Pair],
    held_out: Sequence[Pair] | None,
    positive_label: str | None,
) -> Baseline | None:
    """Scores on `held_out`, or on what training would hold back. `None` if that is too little."""
    train = _sample(for_task(pairs, task))
    if held_out is None:
        splits: dict[str, list[Pair]] = {TRAIN: [], DEV: []}
        for pair in train:
            splits[split_of(pair, [DEV])].append(pair)
        train, test = splits[TRAIN], splits[DEV]
    else:
        test = _sample(for_task(held_out, task))
    if not test or len({pair.label for pair in train}) < 2:
        return None
    with np.errstate(all="ignore"):
        scores = overlap_baseline(task, train, test, positive_label)
    metrics = {name: round(score, 4) for name, score in scores.items() if math.isfinite(score)}
    sampled = max(len(pairs), len(held_out or ())) > SAMPLE_ROWS
    return Baseline(metrics, len(train), len(test), sampled) if metrics else None


def _sample(pairs: Iterable[Pair]) -> list[Pair]:
    return heapq.nsmallest(SAMPLE_ROWS, pairs, key=_place)


def _place(pair: Pair) -> bytes:
    """Sorts pairs as if shuffled, with each group's pairs side by side."""
    own = _digest(f"{pair.text_a}\t{pair.text_b}\t{pair.label}")
    return own if pair.group is None else _digest(pair.group) + own


def _digest(text: str) -> bytes:
    return blake2b(as_utf8(text), digest_size=8).digest()
