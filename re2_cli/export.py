import shlex
from pathlib import Path
from typing import Annotated

import typer

from re2_cli import options
from re2_cli.startup import import_tensorflow
from re2_core.atomic import check_replaceable
from re2_core.console import say
from re2_core.model_folder import (
    EXPORT_FILES,
    ONNX_FILES,
    SAVED_MODEL,
    ExportFormat,
    Precision,
    read_manifest,
)
from re2_core.versions import find_versions, is_version_name


def export(
    model: options.ModelFolder,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Such as serving/re2/1.")],
    format: Annotated[
        ExportFormat, typer.Option(help="onnx writes model.onnx and tokenizer.json.")
    ] = "saved-model",
    precision: Annotated[
        Precision, typer.Option(help="bfloat16 suits wide models, on a CPU that has it.")
    ] = "float32",
) -> None:
    """Write a SavedModel to exactly DIR, for `re2 serve` or TF Serving; or an ONNX model."""
    read_manifest(model)
    check_replaceable(folder, ONNX_FILES if format == "onnx" else EXPORT_FILES)
    replaces = (folder / SAVED_MODEL).exists()

    import_tensorflow()
    from re2_keras import Matcher

    Matcher.load(model).export(folder, format=format, precision=precision)
    say(f"Exported the model to {folder}.")
    if format == "saved-model":
        say(_how_to_serve(folder, replaces))


def _how_to_serve(folder: Path, replaces: bool) -> str:
    if not is_version_name(folder.name):
        return "To serve it, make it a numbered version in a folder, such as serving/re2/1."
    newest = max(find_versions(folder.parent))
    way_out = f"export to {folder.parent / str(newest + 1)}"
    if int(folder.name) < newest:
        return f"Warning: a server takes the newest version, {newest}. To replace it, {way_out}."
    if replaces:
        return f"Warning: a running server will not load this version again. For that, {way_out}."
    return f"Serve it with `re2 serve {shlex.quote(str(folder.parent))}`."
