"""Parquet, a batch of rows at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from re2_keras.data.formats import limits
from re2_keras.data.formats.file import BLOCK_BYTES, DataFile
from re2_keras.data.formats.memory import own_columns
from re2_keras.data.formats.rows import Row, Rows

_MOST_BATCH_ROWS = 1024


def parquet_rows(file: DataFile) -> Rows:
    with _opened(file) as table:
        names, groups = table.schema_arrow.names, range(table.num_row_groups)
        chunks = [
            group.column(at)
            for group in map(table.metadata.row_group, groups)
            for at in range(group.num_columns)
        ]
        file.check_unpacked(sum(c.total_uncompressed_size + c.num_values for c in chunks))
        # Few enough to fit in memory even if every row repeats one value as large as a dictionary.
        largest = max([1, *map(_dictionary_bytes, chunks)])
        batch_rows = max(1, min(_MOST_BATCH_ROWS, limits.MAX_UNPACKED_BYTES // largest))
    kept = own_columns(names)

    def read() -> Iterator[Row]:
        numbers, size = count(1), 0
        with _opened(file) as table:
            for group in groups:
                for batch in table.iter_batches(batch_rows, [group], use_threads=False):
                    # The metadata does not say how large repeated values are once written out.
                    file.check_unpacked(size := size + batch.nbytes)
                    for values in zip(*(_values(batch.column(at)) for at in kept), strict=True):
                        yield Row(next(numbers), values)

    return Rows("Parquet", "row", read, [names[at] for at in kept])


@contextmanager
def _opened(file: DataFile) -> Iterator[Any]:
    with file.parsing("Parquet file"), file.open() as binary:
        seekable = io.BytesIO(binary.read()) if file.is_gzipped else binary
        yield parquet.ParquetFile(seekable, buffer_size=BLOCK_BYTES, pre_buffer=False)


def _dictionary_bytes(chunk: Any) -> int:
    if not chunk.has_dictionary_page:
        return 0
    packed = chunk.data_page_offset - chunk.dictionary_page_offset
    return packed * chunk.total_uncompressed_size // max(chunk.total_compressed_size, 1)


def _values(column: Any) -> Any:
    column.validate(full=True)
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return column.to_pylist() if is_text else column
