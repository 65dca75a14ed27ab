"""Reads each file of pairs, and chooses the task and the splits from all of them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from re2_keras.config import Config, Settings, TaskName
from re2_keras.data.labels import label_key
from re2_keras.data.pair import DEV, GATE, TRAIN, Columns, Pair, ReadOptions, split_of
from re2_keras.data.reader import PairReader
from re2_keras.data.task_choice import Tally, choose_task, left_out_of_training, pair_hash
from re2_keras.data.training_data import (
    check_held_out,
    check_training,
    for_task,
    has_classes,
    held_back,
    positive_for,
)
from re2_keras.errors import DataError
from re2_pipeline import storage
from re2_pipeline.data.mined import MinedSurvey
from re2_pipeline.data.spans import (
    HELD_OUT_FLAGS,
    MOST_FILES_LISTED,
    DataSummary,
    FileSummary,
    SpanFile,
    content_digest,
    find_sources,
)
from re2_pipeline.settings import Data

SPLITS = (TRAIN, DEV, GATE)


class Reading(Settings):
    """`columns` are those of the newest training file, which the others follow if they can."""

    options: ReadOptions
    columns: Columns | None = None

    @contextmanager
    def opened(self, source: SpanFile) -> Iterator[PairReader]:
        with storage.fetched(source.path) as file:
            options = self.options if source.split == TRAIN else self.options.for_held_out()
            yield PairReader(file, options, remembered=self.columns)


class FileTally(Settings):
    """The rows of a file that go to one split.

    Attributes:
        split: The file's own, or a held-out one that a column of a training file marks.
        marked: What that column says of these rows, if not every row is taken.
    """

    source: SpanFile
    split: str
    marked: str | None
    sha256: str
    tally: Tally
    skipped: int
    account: str


def tally_file(source: SpanFile, reading: Reading) -> list[FileTally]:
    with reading.opened(source) as whole:
        sha256, tallies = content_digest(whole.name), []
        for split, reader in _readers(source, whole, reading.options).items():
            tally = Tally.of(reader)
            account = reader.account(len(tally.texts), may_be_none=source.is_part)
            tallies.append(
                FileTally(
                    source=source,
                    split=split,
                    marked=reader.split,
                    sha256=sha256,
                    tally=tally,
                    skipped=reader.skipped.total(),
                    account=account.replace(reader.name, source.path),
                )
            )
        return tallies


def _readers(source: SpanFile, whole: PairReader, options: ReadOptions) -> dict[str, PairReader]:
    if source.split != TRAIN:
        return {source.split: whole.for_use(source.split)}
    # One file of a folder may hold nothing but test rows.
    is_marked_part = source.is_part and whole.splits and options.split is None
    train = whole.only(TRAIN) if is_marked_part else whole.for_use(TRAIN)
    return {TRAIN: train} | {s: other for s in (DEV, GATE) if (other := train.held_out(s))}


class SplitTally(Settings):
    """Enough of one file's share of a split to tell whether it can train or judge.

    Attributes:
        labels: Two different ones, if there are two.
        queries: The same for each query, up to the first that has two.
    """

    split: str
    pairs: int
    labels: set[str]
    queries: dict[str, set[str]]


class FileSplitter:
    """Yields each pair with its split, and has the splits' tallies after that.

    `held_out` has the hashes of this file's pairs that are given for dev or the gate too.
    """

    def __init__(
        self,
        file: FileTally,
        reading: Reading,
        task: TaskName,
        carved: list[str],
        held_out: frozenset[int] = frozenset(),
    ) -> None:
        self._held_out = held_out
        self.source, self._expected = file.source, sum(file.tally.spellings.values())
        self._split, self._marked = file.split, file.marked
        self._reading, self._task, self._carved = reading, task, carved
        self._tallies: dict[str, SplitTally] = {}
        self._counts, self._ordered = Counter[str](), {TRAIN}

    def __iter__(self) -> Iterator[tuple[str, Pair]]:
        given, left_out = self._split, 0
        with self._reading.opened(self.source) as whole:
            reader = whole.only(self._marked) if self._marked else whole
            for pair in for_task(reader, self._task):
                if self._held_out and pair_hash(pair) in self._held_out:
                    left_out += 1
                    continue
                split = split_of(pair, self._carved) if given == TRAIN else given
                self._count(split, pair)
                yield split, pair
        if self._counts.total() + left_out != self._expected:
            raise DataError(
                f"{self.source.path} changed while it was read. Write new files under a name "
                "that starts with `_` or `.`, and rename them when they are whole."
            )

    def tallies(self) -> list[SplitTally]:
        return [
            tally.model_copy(update={"pairs": self._counts[split]})
            for split, tally in self._tallies.items()
        ]

    def _count(self, split: str, pair: Pair) -> None:
        if split not in self._tallies:
            self._tallies[split] = SplitTally(split=split, pairs=0, labels=set(), queries={})
        tally, label = self._tallies[split], label_key(pair.label or "")
        self._counts[split] += 1
        if len(tally.labels) < 2:
            tally.labels.add(label)
        if self._task == "ranking" and split not in self._ordered:
            labels = tally.queries.setdefault(ascii(pair.group), set())
            labels.add(label)
            if len(labels) > 1:
                self._ordered.add(split)


def reading_for(data: Data, sources: list[SpanFile]) -> Reading:
    newest = [source for source in sources if source.split == TRAIN][-1]
    with Reading(options=data.options).opened(newest) as reader:
        return Reading(options=data.options, columns=reader.columns)


class Survey:
    """Made from the first pass over the files. It plans the second, and sums both up."""

    def __init__(
        self, data: Data, config: Config, reading: Reading, files: list[FileTally]
    ) -> None:
        self._config, self._reading = config, reading
        self._locations = {TRAIN: data.train, DEV: data.validation, GATE: data.gate}
        # A file that is given for a split takes the place of the rows marked for it.
        self._files = [
            f for f in files if f.split == f.source.split or not self._locations[f.split]
        ]
        for file in self._files:
            self._locations[file.split] = self._locations[file.split] or data.train
        self._carved = [split for split in SPLITS if self._locations[split] is None]
        self._train = self._tally(TRAIN)
        self._labels = self._train.labels
        if not self._labels:
            raise DataError(f"There is no labelled pair in {data.train}. {files[0].account}")
        self._choice = choose_task(self._train, config.task)
        self.task = self._choice.name
        self.scale: tuple[float, float] | None = None
        if not has_classes(self.task, len(self._labels)):
            self.scale = min(map(float, self._labels)), max(map(float, self._labels))

    def splitters(self) -> list[FileSplitter]:
        given = [file.tally.pair_hashes for file in self._files if file.split != TRAIN]
        held_out = np.concatenate([np.empty(0, np.uint64), *given])
        splitters = []
        for file in self._files:
            shared = np.intersect1d(file.tally.pair_hashes, held_out) if file.split == TRAIN else ()
            hashes = frozenset(map(int, shared))
            splitters.append(FileSplitter(file, self._reading, self.task, self._carved, hashes))
        return splitters

    def summary(self, tallies: list[SplitTally]) -> DataSummary:
        parts = {split: [part for part in tallies if part.split == split] for split in SPLITS}
        sizes = {split: sum(part.pairs for part in parts[split]) for split in SPLITS}
        notes = list(self._accounts())
        read, kept = len(self._train.texts), sum(sizes[split] for split in (TRAIN, *self._carved))
        if kept < read:
            notes.append(left_out_of_training(read, kept, "pair"))
        notes += self._check_labels(parts[TRAIN], sizes)
        for split in (DEV, GATE):
            self._check_can_judge(split, parts[split])
        assert self._reading.columns is not None
        return DataSummary(
            files=[
                FileSummary(
                    **file.source.model_dump(exclude={"split"}),
                    split=file.split,
                    sha256=file.sha256,
                    pairs=len(file.tally.texts),
                    skipped=file.skipped,
                    classes={} if self.scale else file.tally.labels,
                )
                for file in self._files
            ],
            in_spans=storage.is_folder(str(self._locations[TRAIN])),
            columns=self._reading.columns,
            task=self.task,
            classes={} if self.scale else self._labels,
            positive=positive_for(self.task, self._train, self._config.positive_label),
            scale=self.scale,
            splits=sizes,
            carved=self._carved,
            notes=notes,
        )

    def _tally(self, split: str) -> Tally:
        return Tally.merged([file.tally for file in self._files if file.split == split])

    def _accounts(self) -> Iterator[str]:
        many = len(self._files) > MOST_FILES_LISTED
        yield from (file.account for file in self._files if file.skipped or not many)
        if many:
            pairs = sum(len(file.tally.texts) for file in self._files)
            yield f"Read {pairs:,} pairs from {len(self._files):,} files."

    def _check_labels(self, train: list[SplitTally], sizes: dict[str, int]) -> Iterator[str]:
        trained_on = (label for part in train for label in part.labels)
        source = str(self._locations[TRAIN])
        yield from check_training(source, self._train, trained_on, self._choice, self._config)
        for split in (DEV, GATE):
            if (location := self._locations[split]) is None:
                yield held_back(sizes[split], split)
            else:
                check_held_out(location, self._tally(split), self._train, self.task)

    def _check_can_judge(self, split: str, parts: list[SplitTally]) -> None:
        if self.task == "ranking":
            labelled = {(q, x) for part in parts for q, some in part.queries.items() for x in some}
        else:
            labelled = {("", label) for part in parts for label in part.labels}
        if len(labelled) == len({query for query, _ in labelled}):
            raise DataError(
                f"The {split} split has too few pairs, or queries, with differing labels to judge "
                f"a model by. Add pairs, or pass held-out ones with {HELD_OUT_FLAGS[split]}."
            )


def survey_here(data: Data, config: Config) -> DataSummary:
    """Both passes in this process, writing nothing."""
    if mined := MinedSurvey.of(data, config):
        return mined.summary()
    sources = find_sources(data)
    reading = reading_for(data, sources)
    files = [file for source in sources for file in tally_file(source, reading)]
    survey = Survey(data, config, reading, files)
    tallies = []
    for splitter in survey.splitters():
        for _ in splitter:
            pass
        tallies += splitter.tallies()
    return survey.summary(tallies)
