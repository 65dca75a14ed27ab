"""Runs the tests of the layers and models under Keras's other backends, with no TensorFlow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from re2_pipeline.environment.venv import LOCK_FILE
from tests.conftest import PROJECT

REQUIREMENTS = {"jax": "jax==0.10.2", "torch": "torch==2.13.0"}
FILES = [
    "tests/layers/test_contract.py",
    "tests/models/test_parity.py",
    "tests/models/test_any_backend.py",
]


def environment_with(backend):
    """One of its own: beside ours, JAX would slow every import of TensorFlow. It is kept."""
    venv = Path(sys.prefix, "backends", REQUIREMENTS[backend].replace("==", "-"))
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        packages = [REQUIREMENTS[backend], "keras", "platformdirs", "wrapt"]
        packages += ["pytest", "hypothesis"]
        install = [venv / "bin" / "pip", "install", "--quiet", "--no-compile", "-c", LOCK_FILE]
        subprocess.run([*install, *packages], check=True)
        (venv / "ready").touch()
    return venv / "bin" / "python"


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.acceptance)])
def test_the_layers_and_models_work(backend):
    python = environment_with(backend)
    assert subprocess.run([python, "-c", "import tensorflow"], capture_output=True).returncode
    result = subprocess.run(
        [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *FILES],
        cwd=PROJECT,
        env=os.environ | {"KERAS_BACKEND": backend, "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-2000:]
