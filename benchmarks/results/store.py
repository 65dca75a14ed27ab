"""A file for each finished cell, so that a run can be resumed."""

import json
from pathlib import Path
from typing import Any

from benchmarks.results.cells import Cell
from re2_keras.utils.files import atomic_file


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def result(self, cell: Cell) -> dict[str, Any] | None:
        """Nothing if the cell has not been run, or was run with other settings."""
        stored = self._read(cell.name)
        return stored if stored.get("config") == cell.settings() else None

    def fill(self, cell: Cell, data: Path) -> None:
        result = cell.measure(data, self.folder / f".{cell.name}.checkpoints")
        self._write(cell.name, result | {"config": cell.settings()})

    def costs(self) -> dict[str, float]:
        return self._read("costs")

    def keep_costs(self, costs: dict[str, float]) -> None:
        self._write("costs", costs)

    def _read(self, name: str) -> dict[str, Any]:
        file = self.folder / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else {}

    def _write(self, name: str, values: dict[str, Any]) -> None:
        with atomic_file(self.folder / f"{name}.json") as draft:
            draft.write_text(json.dumps(values, indent=2) + "\n")
