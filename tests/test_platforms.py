"""Systems other than this one, as far as they can be imitated."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from re2_serving.server.embedded import EmbeddedServer
from tests.conftest import PROJECT

PAIR = ("where is my card", "card problem")

# The libraries come first, since each has its own ways for Windows, which cannot run here.
AS_ON_WINDOWS = """
import asyncio, json, os, runpy, signal, subprocess, sys, grpc, numpy, pydantic, rich.console, typer
for name in ("fork", "register_at_fork", "sched_getaffinity", "chown", "O_DIRECTORY", "getuid"):
    delattr(os, name)
for name in ("SIGHUP", "SIGPIPE", "SIGKILL"):
    delattr(signal, name)
sys.modules.update(dict.fromkeys(("fcntl", "pwd", "grp", "resource", "termios")))

from re2_keras import Matcher
from re2_serving import AsyncClient, Client
address, model, *pair = sys.argv[1:]
Matcher.load(model).save("copy")
Matcher.load(model).save("copy")
print(Client(address).predict([tuple(pair)])[0].score)
print(asyncio.run(AsyncClient(address).predict([tuple(pair)]))[0].score)
sys.argv = ["re2", "query", *pair, "--address", address, "-o", "answer.jsonl"]
runpy.run_module("re2_keras", run_name="__main__")
"""


@pytest.mark.slow
def test_without_what_windows_lacks_the_client_works(matcher, model_dir, tmp_path):
    with EmbeddedServer(model_dir, port=0) as server:
        command = [sys.executable, "-c", AS_ON_WINDOWS, server.address, model_dir, *PAIR]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    written = json.loads((tmp_path / "answer.jsonl").read_text())["score"]
    scores = [*map(float, result.stdout.split()), written]
    assert scores == pytest.approx([matcher.predict([PAIR])[0].score] * 3, abs=1e-5)


@pytest.mark.slow
def test_a_build_that_fails_gives_the_compilers_message_and_a_way_to_go_on(tmp_path):
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, tmp_path)
    for package in ("re2_keras/engine/native", "pipeline/re2_pipeline", "serving/re2_serving"):
        (tmp_path / package).mkdir(parents=True)
    (tmp_path / "re2_keras/engine/native/module.c").write_text("#error not on this system\n")

    def build(**variables):
        command = [sys.executable, "setup.py", "--quiet", "build"]
        options = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
        return subprocess.run(command, capture_output=True, **options)

    failed = build()
    assert failed.returncode
    assert "not on this system" in failed.stderr
    assert "RE2_WITHOUT_ENGINE=1" in failed.stderr
    assert build(RE2_WITHOUT_ENGINE="1").returncode == 0
