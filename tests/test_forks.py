"""Other tests' verdicts pass through `forked_python`, so it must act as `python` does."""

import os
import signal
import subprocess
import sys

import pytest

from tests.forks import COMMAND_LINE, forked_python

SHOW = """
import atexit, os, sys, beside
atexit.register(print, "at exit")
print(__name__, sys.argv[1:], os.getcwd(), os.environ["GIVEN"], input())
sys.exit("failed")
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", SHOW, "-m", "a b"],
        ["-m", "show", "--flag"],
        ["show.py", "-c", "密码"],
        ["-P", "show.py"],
        ["-W", "error:lost", "-c", "import warnings; warnings.warn('lost mask')"],
        ["-c", "import os; os.kill(os.getpid(), 9)"],
        ["-c", SHOW.replace('"failed"', "3")],
        ["-c", "import threading; threading.Timer(0.1, print, ['late']).start()"],
    ],
    ids=["code", "module", "script", "safe path", "warning", "killed", "status", "success"],
)
def test_a_fork_ends_as_a_new_process_does(arguments, tmp_path):
    (tmp_path / "show.py").write_text(SHOW)
    (tmp_path / "beside.py").touch()
    options = {"cwd": tmp_path, "env": os.environ | {"GIVEN": "yes"}, "input": b"typed"}

    def outcome(python):
        result = subprocess.run([python, *arguments], capture_output=True, **options)
        return result.returncode, result.stdout, result.stderr.splitlines()[-1:]

    assert outcome(forked_python(COMMAND_LINE)) == outcome(sys.executable)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_reaches_the_fork(stop):
    code = "import time; print(flush=True); time.sleep(30); print('outlived')"
    command = [forked_python(COMMAND_LINE), "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(stop)
        assert (process.stdout.read(), process.wait()) == (b"", -stop)
