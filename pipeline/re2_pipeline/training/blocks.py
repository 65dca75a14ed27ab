"""Reads Transform's records in blocks of bounded size, whatever order Beam left them in."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from re2_keras.data.pair import EXAMPLE_FIELDS, Pair
from re2_keras.tasks.task import GoldLabels, Task
from re2_keras.text.tokenizer import TokenIds
from re2_keras.training.batches import Examples

BLOCK_BYTES = 16 * 2**20

_RECORDS_PER_CALL = 4096
_PAIR = dict.fromkeys(EXAMPLE_FIELDS, tf.io.FixedLenFeature([], tf.string))
# The names under which Transform stores its ragged outputs.
_IDS = {name: tf.io.RaggedFeature(tf.int64, f"{name}$ragged_values") for name in ("ids_a", "ids_b")}


class RecordBlocks(Sequence[Examples]):
    """Sorts the records on disk by a hash of their content, and cuts them between queries.

    So each block is a fair sample even of a file that is sorted by label.
    """

    def __init__(self, patterns: list[str], task: Task, block_bytes: int = BLOCK_BYTES) -> None:
        # With no name, SQLite uses a temporary file, of which not even a kill leaves anything.
        self._store = store = sqlite3.connect("")
        store.execute("PRAGMA temp_store = FILE")
        store.execute("CREATE TABLE records (list INT, content INT, size INT, record BLOB)")
        with store:
            store.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", _keyed(patterns, task))
            store.execute("CREATE INDEX shuffled ON records (list, content, size)")
        self._ranges: list[list[int]] = []
        room = 0
        for key, size in store.execute(
            "SELECT list, sum(size) FROM records GROUP BY list ORDER BY list"
        ):
            if size > room:
                self._ranges.append([key, key])
                room = block_bytes
            self._ranges[-1][1] = key
            room -= size

    def __len__(self) -> int:
        return len(self._ranges)

    def __getitem__(self, index: Any) -> Any:
        parsed = tf.io.parse_example(self._between(*self._ranges[index]), _PAIR | _IDS)
        labels, groups = (_texts(parsed[name]) for name in ("label", "group"))
        ids_a, ids_b = (TokenIds.from_ragged([parsed[name]]) for name in _IDS)
        return Examples(ids_a, ids_b, GoldLabels(labels, [group or None for group in groups]))

    def sample(self, size: int) -> list[Pair]:
        """About `size` pairs of the first block, in whole queries."""
        if not self:
            return []
        first, last = self._ranges[0]
        keys = "SELECT list FROM records WHERE list <= ? ORDER BY list LIMIT ?"
        (last,) = self._store.execute(f"SELECT max(list) FROM ({keys})", (last, size)).fetchone()
        parsed = tf.io.parse_example(self._between(first, last), _PAIR)
        rows = zip(*(_texts(parsed[name]) for name in EXAMPLE_FIELDS), strict=True)
        return [Pair(text_a, text_b, label, group or None) for text_a, text_b, label, group in rows]

    def close(self) -> None:
        self._store.close()

    def _between(self, first: int, last: int) -> list[bytes]:
        query = "SELECT record FROM records WHERE list BETWEEN ? AND ? ORDER BY list, content"
        return [record for (record,) in self._store.execute(query, (first, last))]


def _keyed(patterns: list[str], task: Task) -> Iterator[tuple[int, int, int, bytes]]:
    files = tf.data.TFRecordDataset(tf.io.gfile.glob(patterns), "GZIP")
    for batch in files.batch(_RECORDS_PER_CALL):
        pair = tf.io.parse_example(batch, _PAIR)
        contents = _hashed(tf.strings.join([pair[name] for name in EXAMPLE_FIELDS], "\0"))
        lists = _hashed(pair["group"]) if task.has_lists else contents
        records = batch.numpy().tolist()
        yield from zip(lists, contents, map(len, records), records, strict=True)


def _hashed(texts: tf.Tensor) -> list[int]:
    return tf.strings.to_hash_bucket_fast(texts, 2**62).numpy().tolist()


def _texts(values: tf.Tensor) -> list[str]:
    return [value.decode() for value in values.numpy()]
