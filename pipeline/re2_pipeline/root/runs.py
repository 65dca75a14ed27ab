"""A record of each run, which every node adds to and `re2 pipeline status` reads."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError, computed_field

from re2_keras.errors import UsageError
from re2_keras.utils.console import say
from re2_keras.utils.files import atomic_file
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.gate.anomalies import Anomaly
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root.folder import Root

State = Literal["pushed", "unchanged", "refused", "failed", "unfinished"]


class Step(BaseModel):
    seconds: float
    cached: bool


class Push(BaseModel):
    """What the Pusher did. `version` has the model, whether or not this run put it there."""

    version: int | None = None
    is_new: bool = False
    refusal: str | None = None


class RunRecord(BaseModel):
    """`anomalies` has the allowed ones too. `refusal` and `error` are sentences.

    `artifacts` are the URIs of the steps' outputs, some of which an earlier run may have made.
    """

    id: str
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    steps: dict[str, Step] = {}
    data: DataSummary | None = None
    artifacts: list[str] = []
    anomalies: list[Anomaly] = []
    verdict: Verdict | None = None
    version: int | None = None
    is_new: bool = False
    refusal: str | None = None
    error: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> State:
        if self.refusal:
            return "refused"
        if self.error:
            return "failed"
        if self.version is None:
            return "unfinished"
        return "pushed" if self.is_new else "unchanged"

    def save(self, root: Root) -> None:
        with atomic_file(root.runs / f"{self.id}.json") as draft:
            draft.write_text(self.model_dump_json(indent=2), "utf-8")


def new_run_id() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")


def open_run(root: Root, run_id: str) -> RunRecord:
    if not re.fullmatch(r"\w[\w.-]{0,127}", run_id):
        raise UsageError(f"A run's id has letters, digits, `.` and `-` only, unlike {run_id!r}.")
    file = root.runs / f"{run_id}.json"
    if not file.exists():
        return RunRecord(id=run_id)
    return _read(file)


def all_runs(root: Root) -> list[RunRecord]:
    """The oldest first. Nothing depends on an earlier run's record, so a bad one is passed over."""
    runs = []
    for file in sorted(root.runs.glob("[!.]*.json")):
        try:
            runs.append(_read(file))
        except UsageError as error:
            say(f"Warning: {error}")
    return sorted(runs, key=lambda run: run.started)


def _read(file: Path) -> RunRecord:
    with suppress(OSError, ValidationError):
        if (run := RunRecord.model_validate_json(file.read_bytes())).id == file.stem:
            return run
    raise UsageError(f"{file} is damaged, or is not a run's record. Restore it, or delete it.")
