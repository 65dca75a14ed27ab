"""Parquet, a batch of rows at a time."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from re2_keras.data.formats import limits
from re2_keras.data.formats.file import BLOCK_BYTES, DataFile
from re2_keras.data.formats.table import Cell, Record, as_cell

_MOST_BATCH_ROWS = 1024


class ParquetTable:
    format = "Parquet"
    unit = "row"
    may_have_header = False

    def __init__(self, file: DataFile, lists: bool = False) -> None:
        self._file = file
        with self._open() as table:
            fields = [field.name for field in table.schema_arrow if _is_read(field, lists)]
            chunks = list(_column_chunks(table.metadata))
            file.check_unpacked(sum(c.total_uncompressed_size + c.num_values for c in chunks))
            self._batch_rows = _batch_rows(chunks)
        # Columns are asked for by name, so those that share one arrive side by side.
        self._fields = Counter(fields)
        self.names: list[str] | None = list(self._fields.elements())

    def __iter__(self) -> Iterator[Record]:
        number = size = 0
        with self._open() as table:
            for batch in self._batches(table):
                # The metadata does not say how large repeated values are once written out.
                size += batch.nbytes
                self._file.check_unpacked(size)
                for cells in zip(*map(_cells, batch.columns), strict=True):
                    number += 1
                    yield Record(number, cells)

    def _batches(self, table: Any) -> Iterator[Any]:
        fields = list(self._fields)
        for group in range(table.num_row_groups):
            yield from table.iter_batches(self._batch_rows, [group], fields, use_threads=False)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.parsing("Parquet file"), _seekable(self._file) as binary:
            yield parquet.ParquetFile(binary, buffer_size=BLOCK_BYTES, pre_buffer=False)


@contextmanager
def _seekable(file: DataFile) -> Iterator[BinaryIO]:
    with file.open() as binary:
        if not file.is_gzipped:
            yield binary
            return
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(binary, unpacked)
            yield unpacked


def _is_read(field: Any, lists: bool) -> bool:
    if pa.types.is_nested(field.type):
        return lists and hasattr(field.type, "value_type")
    return not field.name.startswith("__index_level_")


def _column_chunks(metadata: Any) -> Iterator[Any]:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        yield from map(group.column, range(group.num_columns))


def _batch_rows(chunks: list[Any]) -> int:
    """Few enough to fit in memory even if every row repeats one value as large as a dictionary."""
    largest = max(map(_dictionary_bytes, chunks), default=0)
    return max(1, min(_MOST_BATCH_ROWS, limits.MAX_UNPACKED_BYTES // max(largest, 1)))


def _dictionary_bytes(chunk: Any) -> int:
    if not chunk.has_dictionary_page:
        return 0
    packed = chunk.data_page_offset - chunk.dictionary_page_offset
    return packed * chunk.total_uncompressed_size // max(chunk.total_compressed_size, 1)


def _cells(column: Any) -> list[Cell]:
    # As a Python float, a 32-bit 3.8 would be 3.799999952316284.
    if pa.types.is_floating(column.type) and column.type != pa.float16():
        return ["" if text in (None, "nan") else text for text in column.cast("string").to_pylist()]
    if pa.types.is_boolean(column.type):
        column = column.cast("string")
    return [as_cell(value, lists=True) for value in column.to_pylist()]
