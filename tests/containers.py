"""Each kind of Python container, made from `(text_a, text_b[, label])` tuples."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

NAMES = ("text_a", "text_b", "label")


def as_columns(rows):
    """In reverse, so that only the names can give the right order."""
    columns = zip(NAMES, map(list, zip(*rows, strict=True)), strict=False)
    return dict(reversed(list(columns)))


def _frame(rows):
    return pd.DataFrame(as_columns(rows), index=[f"r{n}" for n in range(len(rows))])


CONTAINERS = {
    "lists": lambda rows: list(map(list, rows)),
    "generator": iter,
    "dicts": lambda rows: [dict(zip(NAMES, row, strict=False)) for row in rows],
    "dict of lists": as_columns,
    "dict of Series": lambda rows: dict(_frame(rows).items()),
    "pandas": _frame,
    "pandas without names": pd.DataFrame,
    "Series of tuples": pd.Series,
    "polars": lambda rows: pl.DataFrame(as_columns(rows)),
    "polars without names": lambda rows: pl.DataFrame(rows, orient="row"),
    "Arrow table": lambda rows: pa.Table.from_pandas(_frame(rows)),
    "Arrow batch": lambda rows: pa.record_batch(as_columns(rows)),
    "NumPy": lambda rows: np.array(rows, object),
    "NumPy records": lambda rows: _frame(rows).to_records(index=False),
}
