"""The time and memory from starting Python to the first answer."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.peer import PEERS
from benchmarks.speed.systems import ENGINE, System

_PAIR = ("How do I reset my PIN?", "I forgot my PIN")
_PEER = "from benchmarks.speed.peer import Path, Peer; Peer(Path(folder), 1)([pair])"
_MATCHER = "from re2_keras import Matcher; Matcher.load(folder).predict([pair])"
_COMMAND = """
from re2_keras.__main__ import main
sys.argv[1:] = "predict", folder, folder + ".tsv"
main()
"""
_TENSORFLOW = """
from re2_keras.utils.imports import import_tensorflow
import_tensorflow()
from re2_keras.inference.predictor import Predictor
from re2_keras.inference.trained_model import load_trained_model
Predictor(load_trained_model(folder)).outputs(pair[:1], pair[1:])
"""
# The process reads its own peak: the one that its parent is told includes the parent's.
_SETTING = f"""
import atexit, sys
folder, pair = sys.argv[1], {_PAIR}
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""
_TRIES = 3
# As after an install. The median leaves out a first try that compiles it.
_WITH_BYTECODE = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


def measure_startup(systems: list[System], exports: Path) -> dict[str, dict[str, float]]:
    programs = {}
    for system in systems:
        folder = exports / system.name
        if system.model in PEERS:
            programs[system.name] = _PEER, folder
        elif system.form == ENGINE:
            Path(f"{folder}.tsv").write_text("text_a\ttext_b\n" + "\t".join(_PAIR) + "\n")
            programs[system.name] = _MATCHER, folder
            programs[f"{system.name}, re2 predict"] = _COMMAND, folder
            if system.model == "fast":
                programs["fast without the engine"] = _TENSORFLOW, folder
    results = {}
    for name, (program, folder) in programs.items():
        seconds, megabytes = np.median([_run(program, folder) for _ in range(_TRIES)], axis=0)
        results[name] = {"seconds": seconds, "peak_mb": megabytes}
    return results


def _run(program: str, folder: Path) -> tuple[float, float]:
    command, started = [sys.executable, "-c", _SETTING + program, folder], time.perf_counter()
    output = subprocess.check_output(command, env=_WITH_BYTECODE, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started, int(output.split()[-1]) / 1024
