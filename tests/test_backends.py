"""Runs the tests of the layers and models under Keras's other backends, with no TensorFlow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from re2_pipeline.environment.venv import LOCK_FILE
from tests.conftest import PROJECT
from tests.programs import UV

REQUIREMENTS = {"jax": "jax==0.10.2", "torch": "torch==2.13.0"}
FILES = [
    "tests/layers/test_contract.py",
    "tests/layers/test_passage.py",
    "tests/models/test_parity.py",
    "tests/models/test_any_backend.py",
]
# JAX compiles each op anew for each shape and type. These take every layer through gradients and
# half precision, and whole models through masks, fitting, saving and the authors' figures.
EACH_PART_ONCE = "mixed_float16 or (test_parity and snli) or test_any_backend"


def environment_with(backend):
    """One of its own: beside ours, JAX would slow every import of TensorFlow. It is kept."""
    venv = Path(sys.prefix, "backends", REQUIREMENTS[backend].replace("==", "-"))
    if not (venv / "ready").exists():
        subprocess.run([*UV, "venv", "--clear", "--python", sys.executable, venv], check=True)
        packages = [REQUIREMENTS[backend], "keras", "platformdirs", "pytest", "hypothesis"]
        install = [*UV, "pip", "install", "--python", venv, "--constraints", LOCK_FILE.as_uri()]
        subprocess.run([*install, *packages], check=True)
        (venv / "ready").touch()
    return venv / "bin" / "python"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "tests"),
    [
        pytest.param("jax", EACH_PART_ONCE, id="jax-each-part-once"),
        pytest.param("jax", "", id="jax", marks=pytest.mark.acceptance),
        pytest.param("torch", "", id="torch", marks=pytest.mark.acceptance),
    ],
)
def test_the_layers_and_models_work(backend, tests):
    python = environment_with(backend)
    assert subprocess.run([python, "-c", "import tensorflow"], capture_output=True).returncode
    unset = dict.fromkeys(("PYTEST_ADDOPTS", "PYTHONDONTWRITEBYTECODE"), "")
    result = subprocess.run(
        [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", tests, *FILES],
        cwd=PROJECT,
        env=os.environ | {"KERAS_BACKEND": backend} | unset,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-2000:]
