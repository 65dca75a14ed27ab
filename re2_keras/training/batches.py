"""Tokenised, labelled pairs, and the batches of like length that a training step takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from re2_keras.config import Config
from re2_keras.data.pair import Pair
from re2_keras.passage_sizes import PASSAGE_LENGTH
from re2_keras.tasks.metrics import rows_by_group
from re2_keras.tasks.task import GoldLabels, Objective, gold_labels
from re2_keras.text.tokenizer import TokenIds, Tokenizer, encode

# XLA compiles anew for every shape, so there are only these few.
LENGTH_BUCKETS = (16, 32, 64, 128, 256, 1024, 4096, 8192, 16_384, PASSAGE_LENGTH)

# Sorting only within pools of this many batches keeps the batches different in each epoch.
_BATCHES_PER_POOL = 16


@dataclass(frozen=True)
class Examples:
    ids_a: TokenIds
    ids_b: TokenIds
    gold: GoldLabels

    @classmethod
    def from_pairs(cls, pairs: Sequence[Pair], tokenizer: Tokenizer) -> Self:
        return cls(
            encode(tokenizer, (pair.text_a for pair in pairs)),
            encode(tokenizer, (pair.text_b for pair in pairs)),
            gold_labels(pairs),
        )

    def __len__(self) -> int:
        return len(self.ids_a)


# Data in parts that are read one at a time, each a fair sample and with whole queries.
Blocks = Sequence[Examples]


class Batch(NamedTuple):
    """`weights` is 1 for a pair, and 0 for a row that only fills the batch."""

    ids_a: np.ndarray
    ids_b: np.ndarray
    targets: np.ndarray
    lists: np.ndarray
    weights: np.ndarray

    def filled_to(self, rows: int) -> Self:
        spare = (0, rows - len(self.targets))
        return type(self)(
            np.pad(self.ids_a, [spare, (0, 0)]),
            np.pad(self.ids_b, [spare, (0, 0)]),
            np.pad(self.targets, spare),
            np.pad(self.lists, spare, constant_values=self.lists.max() + 1),
            np.pad(self.weights, spare),
        )

    def in_bucket(self, config: Config) -> Self:
        """Both sides get one length, unless the first is a query and the second a passage."""
        sides = [self.ids_a[:, : config.limits[0]], self.ids_b]
        longest = max(ids.shape[1] for ids in sides)
        for side, (ids, limit) in enumerate(zip(sides, config.limits, strict=True)):
            least = ids.shape[1] if config.model.window else longest
            length = min(limit, *(bucket for bucket in LENGTH_BUCKETS if bucket >= least))
            sides[side] = np.pad(ids, [(0, 0), (0, length - ids.shape[1])])
        return self._replace(ids_a=sides[0], ids_b=sides[1])


def epoch_batches(
    config: Config, objective: Objective, blocks: Blocks, epoch: int
) -> Iterator[Batch]:
    """Depends only on the data, the seed and `epoch`, so every worker and re-run sees the same."""
    random = np.random.default_rng([config.seed, epoch])
    for index in random.permutation(len(blocks)).tolist():
        block = blocks[index]
        targets, lists = objective.targets(block.gold.labels), objective.lists(block.gold)
        ids_a, ids_b = block.ids_a, block.ids_b
        if rate := config.training.word_dropout:
            ids_a = with_word_dropout(ids_a, rate, random)
            ids_b = with_word_dropout(ids_b, rate, random)
        lengths = ids_a.lengths + ids_b.lengths
        for rows in training_batches(lengths, lists, config.training.batch_size, random):
            ids = ids_a.padded(rows), ids_b.padded(rows)
            yield Batch(*ids, targets[rows], lists[rows], np.ones(len(rows), np.float32))


def with_word_dropout(ids: TokenIds, rate: float, random: np.random.Generator) -> TokenIds:
    """Leaves each token out at this `rate`. A text that would lose them all stays whole."""
    texts = np.arange(len(ids)).repeat(ids.lengths)
    is_kept = random.random(len(texts)) >= rate
    is_kept |= ~np.isin(texts, texts[is_kept])
    return TokenIds(ids.values[is_kept], np.bincount(texts[is_kept], minlength=len(ids)))


def training_batches(
    lengths: np.ndarray, lists: np.ndarray, batch_size: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Returns one epoch as row numbers: each row once, in shuffled batches of like length.

    Rows with one number in `lists` share a batch, as far as they fit in one.
    """
    pieces = [
        piece
        for rows in rows_by_group(lists.tolist())
        for piece in _cut(random.permutation(rows) if len(rows) > batch_size else rows, batch_size)
    ]
    shuffled = [pieces[index] for index in random.permutation(len(pieces))]
    batches = []
    for pool in _fill(shuffled, batch_size * _BATCHES_PER_POOL):
        pool.sort(key=lambda piece: lengths[piece].max())
        batches += [np.concatenate(batch) for batch in _fill(pool, batch_size)]
    return [batches[index] for index in random.permutation(len(batches))]


def _cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _fill(pieces: list[np.ndarray], size: int) -> list[list[np.ndarray]]:
    """Gathers whole pieces, in order, into bins of at most `size` rows."""
    bins: list[list[np.ndarray]] = []
    room = 0
    for piece in pieces:
        if len(piece) > room:
            bins.append([])
            room = size
        bins[-1].append(piece)
        room -= len(piece)
    return bins
