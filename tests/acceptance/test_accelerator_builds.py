"""The installs for a GPU and for a TPU, as far as they go without one. They download 4 GB."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from re2_keras import Matcher
from tests.conftest import PROJECT, copy_project
from tests.programs import UV
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

# What TensorFlow calls once it has found a GPU. If this fails, it registers none.
CUDA_CHECK = """
import ctypes, pathlib, tensorflow
library = ctypes.CDLL(pathlib.Path(tensorflow.__file__).with_name("libtensorflow_framework.so.2"))
status = ctypes.c_size_t()
library._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.byref(status))
from re2_keras.utils.cuda import missing_libraries
print("ok" if status.value == 1 else "failed", *missing_libraries())
"""
BFLOAT16_TABLE = """
import ml_dtypes, numpy as np, pathlib, re2_keras, safetensors.numpy
table = np.arange(12).reshape(3, 4).astype(ml_dtypes.bfloat16)
safetensors.numpy.save_file({"word_embeddings.weight": table}, "model.safetensors")
pathlib.Path("vocab.txt").write_text("[PAD]\\n[UNK]\\ncard\\n")
print(re2_keras.load_embeddings(".").vectors.shape)
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Runs the Python of a new environment. `install` puts packages into that."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy_project(tmp_path / "project")
    subprocess.run([*UV, "venv", "--python", "3.11", "--no-project", "venv"], check=True)
    yield lambda *arguments: subprocess.check_output(["venv/bin/python", *arguments], text=True)
    shutil.rmtree(tmp_path / "venv")


def install(*requirements):
    subprocess.run([*UV, "pip", "install", "--python", "venv", *requirements], check=True)


def test_tensorflow_loads_every_cuda_library_of_the_gpu_extra(python):
    install("./project[gpu]")
    for ours_first in ("import re2_keras", "import tensorflow, re2_keras"):
        assert python("-c", ours_first + CUDA_CHECK).split() == ["ok"]

    subprocess.run([*UV, "pip", "uninstall", "--python", "venv", "nvidia-cufft-cu12"], check=True)
    assert python("-c", "import re2_keras" + CUDA_CHECK).split() == ["failed", "libcufft.so.11"]


@pytest.fixture
def release():
    """The TensorFlow that the docs name for a TPU."""
    docs = (PROJECT / "docs" / "devices.md").read_text()
    [release] = re.findall(r"'tensorflow-tpu==([\d.]+)\.\*'", docs)
    return release


def test_the_tpus_build_can_be_resolved(python, release):
    """Only resolved: on import, the TPU's runtime looks for Google's metadata server."""
    command = [*UV, "pip", "install", "--python", "venv", "--dry-run"]
    result = subprocess.run(
        [*command, f"tensorflow-tpu=={release}.*"], capture_output=True, text=True
    )
    if "403 Forbidden" in result.stderr:
        pytest.skip("the package index refuses one of the TPU's packages")
    assert result.returncode == 0, result.stderr


def test_a_tpus_tensorflow_trains_with_xla_in_bfloat16(python, release, tmp_path):
    """With the oldest safetensors that is allowed too, which must know bfloat16."""
    [oldest] = re.findall(r'"safetensors>=([\d.]+)', (PROJECT / "pyproject.toml").read_text())
    pins = [f"{name}=={release}.*" for name in ("tensorflow", "tensorflow-text")]
    install("./project", *pins, f"safetensors=={oldest}")

    write_tsv(tmp_path / "pairs.tsv", toy_rows(900))
    training = TINY["training"] | {"xla": True, "precision": "bfloat16"}
    (tmp_path / "tpu.yaml").write_text(yaml.safe_dump(TINY | {"training": training}))
    python("-m", "re2_keras", "train", "pairs.tsv", "--config", "tpu.yaml", "-o", "model")
    assert Matcher.load("model").evaluate(toy_rows(200, seed=1))["accuracy"] > 0.9
    python("-m", "re2_keras", "export", "model", "1")
    assert os.path.isfile("1/saved_model.pb")
    assert python("-c", BFLOAT16_TABLE) == "(3, 4)\n"
