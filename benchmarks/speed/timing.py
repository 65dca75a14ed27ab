"""Times systems on the same requests and cores, taking turns."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.cases import MIXED, TRAINING, Request
from benchmarks.speed.peer import PEERS, write_peer
from benchmarks.speed.systems import ENGINE, System, Worker
from re2_keras.utils.console import say

_ROUNDS = 4

Cases = dict[str, list[Request]]


def measure(
    systems: list[System],
    cases: Cases,
    rehearsal: Cases,
    exports: Path | None = None,
    against: Path | None = None,
) -> dict[str, dict[str, Any]]:
    """`exports` is a folder in which to find or leave each system's files, under its name."""
    from benchmarks.speed.tensorflow_models import write_export

    with tempfile.TemporaryDirectory() as scratch:
        exports = exports or Path(scratch)
        for system in systems:
            if system.is_exported and not system.location(exports).exists():
                write = write_peer if system.model in PEERS else write_export
                write(system.location(exports), system.model, system.form)
        return _in_turns(systems, cases, rehearsal, exports, against)


def _in_turns(
    systems: list[System], cases: Cases, rehearsal: Cases, exports: Path, against: Path | None
) -> dict[str, dict[str, Any]]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as starters:
        started = starters.map(lambda system: Worker(system, exports, against), systems)
        workers = dict(zip(systems, started, strict=True))
    timings: dict[System, dict[str, list[float]]] = {system: {} for system in systems}
    plans: dict[System, dict[str, Any]] = {system: {} for system in systems}
    for system in systems:
        # As in a running service, its table has met the common tokens.
        if system.form == ENGINE and MIXED in rehearsal:
            workers[system].milliseconds(rehearsal[MIXED])
    for case, requests in cases.items():
        runners = [system for system in systems if case in system.cases]
        if runners:
            say(f"Timing: {case}")
        for system in runners:
            if system.form == "xla":  # it must have compiled every bucket that is timed
                workers[system].milliseconds(requests)
            if plan := workers[system].warm_up(rehearsal[case]):
                plans[system][case] = plan._asdict()
        for turn in range(_ROUNDS):
            for system in runners:
                warm_up = [] if case == TRAINING else rehearsal[case][turn::_ROUNDS]
                taken = workers[system].milliseconds(requests[turn::_ROUNDS], warm_up)
                timings[system].setdefault(case, []).extend(taken)
    return {
        system.name: {
            "peak_mb": workers[system].close(),
            "disk_mb": _megabytes(system.location(exports)) if system.is_exported else None,
            "plans": plans[system],
            "cases": {
                case: {"median_ms": np.median(taken), "p99_ms": np.percentile(taken, 99)}
                for case, taken in timings[system].items()
            },
        }
        for system in systems
    }


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
