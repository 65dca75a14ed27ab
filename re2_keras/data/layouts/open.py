"""Opens a source to train on or to judge by, whatever its layout."""

from pathlib import Path

from re2_keras.config import LayoutName
from re2_keras.data.formats.open import Source
from re2_keras.data.layouts.beir import is_beir, read_beir
from re2_keras.data.layouts.queries import Queries, read_intents, read_matches
from re2_keras.data.pair import Columns, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.data.roles.find import TRAINING, find_roles
from re2_keras.data.table import Table
from re2_keras.errors import DataError


def open_layout(
    source: Source | Table,
    options: ReadOptions,
    layout: LayoutName | None = None,
    remembered: Columns | None = None,
    *,
    trained_on: LayoutName | None = None,
) -> PairReader | Queries:
    """A reader for labelled pairs, or the rows of any other layout.

    Args:
        layout: By default it is inferred.
        remembered: A trained model's columns, as `PairReader` takes them.
        trained_on: The training file's layout, which this one has unless it shows another.
    """
    if is_beir(source) and layout != "pairs":
        return read_beir(Path(str(source)), options)
    if layout == "beir":
        raise DataError("That is no BEIR folder, since it has no folder `qrels`. Check the path.")
    table = source if isinstance(source, Table) else Table(source, options, remembered)
    # Triplets without names show only in the order of their columns.
    usual = ("pairs", trained_on, *TRAINING[1:]) if trained_on == "triplets" else TRAINING
    roles = find_roles(table, [layout] if layout else usual, trained_on=trained_on)
    if roles.layout == "pairs":
        return PairReader(roles)
    return read_intents(roles) if roles.layout == "intents" else read_matches(roles)
