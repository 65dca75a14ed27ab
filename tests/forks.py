"""A `python` that starts at once, as a fork of a process that has imported the large libraries.

Use it wherever `sys.executable` would go:

    subprocess.run([forked_python(), "-c", code], cwd=folder, env=environment, check=True)
    subprocess.Popen([forked_python(TFX), "-m", "re2_keras", "pipeline", "run", ...])

The fixture `fork_re2` does so for the `re2` command. A fork has the caller's streams, folder and
environment, gets its signals, and passes on its exit status. It takes a script, -c or -m, after -P
and -W. Nothing of ours is imported in it yet, and TensorFlow has run no op. Its `sys.executable`
forks too, and so does the `re2` in the same folder.

Start a new process instead (`run_re2`, `sys.executable`) to test what gets imported, in which
order or with what noise; a variable that Python or a library reads as it loads, such as
KERAS_BACKEND; what must hold across hash seeds, since all forks have the same one; or what happens
after the `atexit` handlers, where a fork ends without freeing its objects.
"""

import atexit
import fcntl
import functools
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

# A library that is missing here only costs time.
COMMAND_LINE = ("chardet", "numpy", "pydantic.main", "rich.console", "typer", "yaml")
TENSORFLOW = (
    *COMMAND_LINE,
    *("tensorflow", "tensorflow_text", "keras", "jinja2", "rich.progress", "scipy.stats"),
    *("sklearn.feature_extraction.text", "sklearn.linear_model", "sklearn.metrics"),
)
TFX = (
    *TENSORFLOW,
    "apache_beam.runners.portability.fn_api_runner",
    "tfx.components",
    "tfx.dsl.compiler.compiler",
    "tfx.orchestration.local.runner_utils",
    "tfx.orchestration.portable.launcher",
)

_SERVER = Path(__file__).with_name("fork_server.py")
_PYTHON = sys.executable  # before a fixture replaces it

# Processes with the same one share their servers, as xdist's workers do.
run_id = secrets.token_hex(8)


@functools.cache
def forked_python(libraries=TENSORFLOW):
    """The program's path. The first call for these libraries waits until they are imported."""
    folder = Path(tempfile.gettempdir(), f"forks-{run_id}-{zlib.crc32(repr(libraries).encode())}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "socket").exists():
            _start_server(folder, libraries)
    return str(folder / "python")


def _start_server(folder, libraries):
    """It ends with this process. xdist keeps every worker until the last one is done."""
    address, python = folder / "socket", folder / "python"
    _write_script(python, _PYTHON, "-I", "-S", _SERVER, "run", address)
    _write_script(folder / "re2", python, "-P", "-m", "re2_keras")
    # Pipes, as most forks get: Python's streams remember whether they can seek.
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    server = subprocess.Popen(
        [_PYTHON, "-P", _SERVER, "serve", address, *libraries],
        env=os.environ | {"PYTHONPATH": "", "TF_CPP_MIN_LOG_LEVEL": "3"},
        text=True,
        **pipes,
    )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    assert server.stdout.readline() == "ready\n", server.stderr.read()


def _write_script(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
