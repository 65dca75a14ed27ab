"""The time and memory from starting Python to the first answer."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.checkout import running_in
from benchmarks.speed.peer import PEERS
from benchmarks.speed.systems import BEFORE, ENGINE, System

_PAIR = ("How do I reset my PIN?", "I forgot my PIN")
_PEER = "from benchmarks.speed.peer import Path, Peer; Peer(Path(model), 1)([pair])"
_MATCHER = "from re2_keras import Matcher; Matcher.load(model).predict([pair])"
COMMAND = """
sys.argv[1:] = "predict", model, file
runpy.run_module("re2_keras", run_name="__main__")
"""
# The process reads its own peak: the one that its parent is told includes the parent's.
_SETTING = f"""
import atexit, runpy, sys
(model, file), pair = sys.argv[1:], {_PAIR}
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""
_TRIES = 3


def measure_startup(
    systems: list[System], exports: Path, against: Path | None
) -> dict[str, dict[str, float]]:
    results = {}
    for system in systems:
        model = system.location(exports)
        if system.model in PEERS:
            results[system.name] = first_answer(_PEER, model)
        elif system.form == ENGINE:
            results[f"{system.model}, Matcher"] = first_answer(_MATCHER, model)
            results[f"{system.model}, re2 predict"] = first_answer(COMMAND, model)
        elif system.form == BEFORE:
            name = f"{system.model}, re2 predict {BEFORE}"
            results[name] = first_answer(COMMAND, exports / BEFORE / system.model, checkout=against)
    return results


def first_answer(
    program: str,
    model: Path | str,
    python: Path | str = sys.executable,
    checkout: Path | None = None,
) -> dict[str, float]:
    """The median of a few new processes."""
    place = running_in(checkout) if checkout else {"env": dict(os.environ)}
    # As after an install. The median leaves out a first try that compiles it.
    place["env"]["PYTHONDONTWRITEBYTECODE"] = ""
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as file:
        print("text_a\ttext_b", "\t".join(_PAIR), sep="\n", file=file, flush=True)
        command, tries = [python, "-c", _SETTING + program, model, file.name], []
        for _ in range(_TRIES):
            started = time.perf_counter()
            output = subprocess.check_output(command, stderr=subprocess.DEVNULL, **place)
            tries.append((time.perf_counter() - started, int(output.split()[-1]) / 1024))
    return dict(zip(("seconds", "peak_mb"), np.median(tries, axis=0).tolist(), strict=True))
