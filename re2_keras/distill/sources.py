"""The texts that a teacher may see, and those that it must not."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations

from re2_keras.data.formats.file import DataFile, TextFile
from re2_keras.data.formats.open import open_rows
from re2_keras.data.pair import (
    DEV,
    SAME_NAMES,
    TRAIN,
    FlagNames,
    ReadOptions,
    Source,
    Texts,
    name_of,
    unzip_texts,
)
from re2_keras.data.reader import PairReader
from re2_keras.data.training_data import TrainingData
from re2_keras.distill.augment import (
    HeldOut,
    loose_key,
    nearest_pairs,
    transfer_set,
    usual_size,
    way_out,
)
from re2_keras.errors import DataError, UsageError
from re2_keras.utils.console import counted, say

_FLAG_NAMES = FlagNames(for_texts=SAME_NAMES)
# What a row of each kind of table has, and a file with one text on each line need not.
_SIGNS_OF_A_ROW = {".csv": "[,;]", ".tsv": "\t", ".json": '["[{]', ".jsonl": '["[{]'}


@dataclass(frozen=True)
class TransferSources:
    """What there is beside the labelled pairs.

    Attributes:
        unlabelled: Sources of pairs.
        texts: Files with a text on each line, or lists of texts.
        exclude: Sources of pairs whose texts are held out, as the dev split's are.
        size: How many new pairs to make.
        shared_answers: Whether the training pairs' second texts may stand second though held out.
    """

    unlabelled: Sequence[Source] = ()
    texts: Sequence[Source] = ()
    exclude: Sequence[Source] = ()
    size: int | None = None
    shared_answers: bool = False

    def __post_init__(self) -> None:
        if self.size is not None and self.size < 0:
            raise UsageError(f"--pairs cannot be {self.size}. Give a count of 0 or more.")

    def without_excluded(self, data: TrainingData) -> TrainingData:
        """Leaves out of training the labelled pairs that `exclude` has too."""
        rows = (row for source in self.exclude for row in _cells_in(source, data))
        train = data.splits[TRAIN]
        keys = [(loose_key(pair.text_a), loose_key(pair.text_b)) for pair in train]
        shared = set(keys).intersection(
            pair for row in rows for pair in permutations(map(loose_key, row), 2)
        )
        kept = [pair for pair, key in zip(train, keys, strict=True) if key not in shared]
        if not kept:
            raise DataError("--exclude has every training pair. Name only your test set there.")
        if shared:
            left_out = counted(len(train) - len(kept), "labelled pair")
            say(f"Left {left_out} out of training, for being in --exclude too.")
        return replace(data, splits=data.splits | {TRAIN: kept})

    def held_out(self, data: TrainingData) -> HeldOut:
        train = data.splits[TRAIN]
        for source in self.exclude:
            say(f"Holding out every text of {name_of(source)}.")
        excluded = [row for source in self.exclude for row in _cells_in(source, data)]
        texts = chain(*unzip_texts(data.splits[DEV]), chain.from_iterable(excluded))
        return HeldOut(texts, (pair.text_b for pair in train if self.shared_answers))

    def first_pairs(self, data: TrainingData) -> list[Texts]:
        """Where none is labelled: the given pairs, or else each text with its nearest."""
        held_out = self.held_out(data)
        given = {pair[:2] for pair in data.splits[TRAIN]} or set(_pairs_in(self.unlabelled, data))
        if not given:
            texts = {text for source in self.texts for text in _texts_in(source, data)}
            singles = sorted(text for text in texts if held_out.allows(text, text))
            given = set(nearest_pairs(singles))
        if pairs := sorted(pair for pair in given if held_out.allows(*pair)):
            return pairs
        raise DataError(
            "There is nothing to show a teacher. Name a file of pairs, or with --texts a file of "
            "texts that share some words, which --exclude does not hold out."
        )

    def pairs_to_score(self, data: TrainingData) -> list[Texts]:
        """The given pairs come first."""
        given = {pair[:2] for pair in data.splits[TRAIN]} | set(_pairs_in(self.unlabelled, data))
        texts = {text for source in self.texts for text in _texts_in(source, data)}
        held_out = self.held_out(data)
        pairs = sorted(pair for pair in given if held_out.allows(*pair))
        singles = sorted(text for text in texts if held_out.allows(text, text))
        if not pairs:
            raise DataError(
                "Every training pair has a text of the dev split or of --exclude, so there is "
                f"nothing to show a teacher. {way_out(data.splits[TRAIN])}"
            )
        if left_out := len(given) - len(pairs) + len(texts) - len(singles):
            say(f"The teacher does not see {left_out:,} pairs or texts that have a held-out text.")
        if 2 * len(pairs) < len(given):
            say(f"Warning: that is most of them. {way_out(data.splits[TRAIN])}")
        size = (
            usual_size(len(data.splits[TRAIN]) + len(singles)) if self.size is None else self.size
        )
        found = transfer_set(pairs, singles, held_out, size)
        say(f"Made {counted(len(found) - len(pairs), 'new pair')} (--pairs) from {len(pairs):,}.")
        return found


def _cells_in(source: Source, data: TrainingData) -> Iterator[list[str]]:
    """Those of every column, so that no wrong guess of the texts' columns lets one through."""
    table = open_rows(source, ReadOptions(encoding=data.encoding_of(source)))
    for row in table.read():
        if row.fault:
            raise DataError(
                f"{name_of(source)}, {table.unit} {row.number}: cannot hold out a row with "
                f"{row.fault}. Correct that row."
            )
        yield [cell for cell in row.cells if cell]


def _pairs_in(sources: Sequence[Source], data: TrainingData) -> Iterator[Texts]:
    for source in sources:
        options = ReadOptions(encoding=data.encoding_of(source))
        reader = PairReader(
            source, options, labelled=False, remembered=data.columns, flags=_FLAG_NAMES
        )
        yield from (pair[:2] for pair in reader.read())


def _texts_in(source: Source, data: TrainingData) -> list[str]:
    if isinstance(source, str | os.PathLike):
        file = TextFile(DataFile(os.fspath(source)), data.encoding_of(source))
        lines = list(filter(None, (line.strip() for line in file)))
        sign = _SIGNS_OF_A_ROW.get(os.path.splitext(source)[1].lower())
        if sign and sum(bool(re.search(sign, line)) for line in lines) > 0.9 * len(lines):
            raise DataError(
                f"{file.name} is a table, and --texts takes one text on each line. Pass pairs to "
                "--unlabelled, or save the texts alone as a .txt file."
            )
        say(f"Read {counted(len(lines), 'text')} from {file.name}, one on each line.")
        return lines
    texts = list(source)
    if wrong := [text for text in texts if not isinstance(text, str)]:
        raise UsageError(
            f"`texts` takes single texts, not {wrong[0]!r:.80}. Pairs are `unlabelled`."
        )
    return texts
