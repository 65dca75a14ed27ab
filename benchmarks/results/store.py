"""One JSON file with a line for each finished cell, so that a run can be resumed."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.results.cells import Cell
from re2_keras.utils.files import atomic_file

_FORMAT_VERSION = 1


class Store:
    def __init__(self, file: Path) -> None:
        self.file = file

    def result(self, cell: Cell) -> dict[str, Any] | None:
        """Nothing if the cell has not been run, or was run with other settings."""
        stored = self._read().get(cell.name, {})
        return stored if stored.get("config") == cell.settings() else None

    def fill(self, cell: Cell, data: Path) -> None:
        result = cell.measure(data, self.file.with_name(f".{cell.name}.checkpoints"))
        self.keep_result(cell, result)

    def keep_result(self, cell: Cell, result: dict[str, Any]) -> None:
        self._write(cell.name, result | {"config": cell.settings()})

    def costs(self) -> dict[str, float]:
        return self._read().get("costs", {})

    def keep_costs(self, costs: dict[str, float]) -> None:
        self._write("costs", costs)

    def _read(self) -> dict[str, Any]:
        return json.loads(self.file.read_bytes()) if self.file.exists() else {}

    def _write(self, name: str, values: dict[str, Any]) -> None:
        with _locked(self.file.parent), atomic_file(self.file) as draft:
            entries = self._read() | {name: values}
            entries.pop("format_version", None)
            # The version goes last, so that any cell's line can be deleted without a stray comma.
            ordered = [*sorted(entries.items()), ("format_version", _FORMAT_VERSION)]
            lines = (
                f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in ordered
            )
            draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Cells finish in several processes at once, and each rewrites the whole file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
