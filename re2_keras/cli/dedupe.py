"""`re2 dedupe`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from re2_keras.cli import options
from re2_keras.cli.options import with_groups
from re2_keras.data.writer import FORMATS, check_destination, with_columns, write_records
from re2_keras.errors import UsageError
from re2_keras.utils.console import counted, say


@with_groups
def dedupe(
    file: Annotated[Path, Argument(metavar="FILE", help="A text or a record on each row.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help=FORMATS)],
    reading: options.Rows,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Find each row's match in this file instead.")
    ] = None,
    against_text: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="That file's --text, where its columns have other names."),
    ] = None,
    against_id: Annotated[str | None, Option(metavar="COLUMN", help="Likewise its --id.")] = None,
    model: options.SearchModel = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="The score from which two rows are the same.")
    ] = None,
    precision: Annotated[
        float | None,
        Option(min=0, max=1, help="Choose the threshold so that this share of matches is right."),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(metavar="FILE", help="Pairs labelled same or not, to measure --precision on."),
    ] = None,
) -> None:
    """Write every row with its cluster of duplicates, or with its match in another file."""
    from re2_keras.data.collection import Collection
    from re2_keras.data.reader import PairReader
    from re2_keras.model_folder.manifest import remembered_columns
    from re2_keras.model_folder.stored_model import read_model
    from re2_keras.search.comparer import Comparer, fields_of, pretrained_for
    from re2_keras.search.dedupe import Aim, cluster_rows, match_rows

    if threshold is not None and precision is not None:
        raise UsageError("--precision chooses the threshold. Leave out one of the two.")
    if pairs and precision is None:
        raise UsageError("--pairs is for --precision. Add it, such as --precision 0.95.")
    if (against_text or against_id) and not against:
        raise UsageError("--against-text and --against-id need --against FILE.")
    check_destination(output, filter(None, [file, against, pairs]))
    stored = None if model is None else read_model(model)

    def read(path: Path, side: str, **columns: Any) -> Collection:
        given = {role: name for role, name in columns.items() if name}
        rows = Collection(
            path,
            replace(reading, **given).options(),
            layout="records",
            fields=fields_of(stored, side),
        )
        say(rows.account())
        return rows

    rows = read(file, "text_a")
    others = read(against, "text_b", text=against_text, id=against_id) if against else None
    examples = (
        PairReader(pairs, remembered=remembered_columns(model) if model else None).read()
        if pairs
        else []
    )
    comparer = Comparer(stored or pretrained_for([*rows.texts, *(others.texts if others else [])]))
    aim = Aim(threshold, precision, examples)
    found = match_rows(comparer, rows, others, aim) if others else cluster_rows(comparer, rows, aim)
    count = write_records(map(with_columns, found, rows.values()), output, as_json=False)
    say(f"Wrote {counted(count, 'row')} to {output}.")
