"""Runs the code of another commit, to compare with it in the same run."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

_WRITE = """
import sys
from benchmarks.speed.tensorflow_models import untrained
from re2_keras import Matcher
matcher = Matcher(untrained(sys.argv[1]))
matcher.save(sys.argv[2])
matcher.export(sys.argv[3])
"""


def add_against_option(parser: argparse.ArgumentParser, help: str) -> None:
    def checkout(text: str) -> Path:
        if not Path(text, "serving", "re2_serving").is_dir():
            parser.error("--against takes a checkout, as from `git worktree add FOLDER COMMIT`")
        return Path(text).resolve()

    parser.add_argument("--against", type=checkout, metavar="CHECKOUT", help=help)


def running_in(checkout: Path) -> dict[str, Any]:
    """What makes a new process import that checkout's packages."""
    path = os.pathsep.join(_packages(checkout))
    return {"cwd": checkout, "env": os.environ | {"PYTHONPATH": path}}


def process_in(checkout: Path | None) -> ProcessPoolExecutor:
    """A function that is sent there runs as that checkout defines it, or else as this one does."""
    # As text, since a function of ours would import this checkout's packages first.
    setup = f"import sys; sys.path[:0] = {_packages(checkout) if checkout else []!r}"
    return ProcessPoolExecutor(1, get_context("spawn"), exec, (setup, {}))


def write_in(checkout: Path, preset: str, model: Path, export: Path) -> None:
    """Has the checkout save and export an untrained model."""
    command = [sys.executable, "-c", _WRITE, preset, model, export]
    subprocess.run(command, check=True, **running_in(checkout))


def _packages(checkout: Path) -> list[str]:
    return [str(checkout / name) for name in ("", "pipeline", "serving")]
