"""The light install, by pip into a new environment, from the last commit. Downloads 50 MB."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.speed.startup import COMMAND, first_answer
from re2_keras.pretrained.names import pretrained_names
from tests.conftest import PROJECT
from tests.programs import UV
from tests.test_lite import MODEL, assert_answers_and_serves, run

pytestmark = pytest.mark.acceptance


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["git", "clone", "--quiet", PROJECT, "clone"], check=True)
    return tmp_path / "venv" / "bin" / "python"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_is_small_and_answers_in_little_memory(source, python, tmp_path):
    pip = [python, "-m", "pip", "--quiet"]
    requirement = f"git+{(tmp_path / 'clone').as_uri()}#subdirectory=lite"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "./clone/lite"], check=True)
        [requirement] = tmp_path.glob("re2_keras_lite-*-abi3-*.whl")
    subprocess.run([*pip, "install", requirement], check=True)
    subprocess.run(["rm", "-rf", "clone"], check=True)

    megabytes = int(subprocess.check_output(["du", "-sk", "venv"]).split()[0]) * 1024 / 1e6
    print(f"From a {source}, the environment takes {megabytes:.0f} MB.")
    assert megabytes < 300
    assert run(python, tmp_path, "-c", "import tensorflow").returncode
    assert_answers_and_serves(python, tmp_path)
    for model in (MODEL, *pretrained_names()):
        start = first_answer(COMMAND, model, python=python)
        print(os.path.basename(model), start)
        assert start["peak_mb"] < 200


def test_the_lowest_versions_that_it_allows_do_every_job(python, tmp_path):
    lowest = ("--resolution", "lowest-direct", "--requirements", "clone/lite/pyproject.toml")
    subprocess.run([*UV, "pip", "install", "--python", python, *lowest], check=True)
    subprocess.run([*UV, "pip", "install", "--python", python, "./clone/lite"], check=True)
    subprocess.run(["rm", "-rf", "clone"], check=True)
    listed = subprocess.check_output([python, "-m", "pip", "list", "--format", "json"])
    print({one["name"]: one["version"] for one in json.loads(listed)})
    assert_answers_and_serves(python, tmp_path)


def test_without_a_compiler_it_fails_rather_than_install_nothing_that_answers(python):
    command = [python, "-m", "pip", "wheel", "--no-deps", "./clone/lite"]
    result = subprocess.run(command, env=os.environ | {"CC": "no-such-cc"}, capture_output=True)
    assert result.returncode
    assert b"no-such-cc" in result.stdout + result.stderr
