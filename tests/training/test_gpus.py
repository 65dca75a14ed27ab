"""What can be tested of GPUs without one."""

import os
import subprocess
import sys

import pytest

from tests.forks import forked_python


def shared_library(file, source):
    file.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{file.name}", "-o", file, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return file


def output_of(code, python=sys.executable, **variables):
    env = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return subprocess.check_output([python, "-c", code], env=env | variables, text=True)


@pytest.mark.parametrize(
    ("status", "is_cuda_build", "reason"),
    [
        (100, True, "finds no GPU"),
        (803, True, "CUDA error 803"),
        (0, False, "built without CUDA"),
        (0, True, "cannot load libcusolver.so.11 (pip install '.[gpu]')"),
    ],
)
def test_why_a_gpu_was_passed_over(tmp_path, status, is_cuda_build, reason):
    """With stand-ins for the driver and for all of CUDA but one library."""
    shared_library(tmp_path / "libcuda.so.1", f"int cuInit(int flags) {{ return {status}; }}")
    (tmp_path / "libcusolver.so.11").write_text("damaged")
    for name in ("cudart.so.12", "cublas.so.12", "cublasLt.so.12", "cufft.so.11", "cusparse.so.12"):
        (tmp_path / f"lib{name}").symlink_to("libcuda.so.1")
    (tmp_path / "libcudnn.so.9").symlink_to("libcuda.so.1")
    code = f"from re2_keras.utils.cuda import why_no_gpu; print(why_no_gpu({is_cuda_build}))"
    assert reason in output_of(code, LD_LIBRARY_PATH=str(tmp_path))


def test_pips_cusolver_is_loaded_once_tensorflow_is_imported(tmp_path):
    solver = shared_library(tmp_path / "nvidia/cusolver/lib/libcusolver.so.11", "int any;")
    (tmp_path / "tensorflow.py").touch()
    show = f"print({str(solver)!r} in open('/proc/self/maps').read())"
    code = (
        f"import sys, re2_keras; sys.path.insert(0, {str(tmp_path)!r}); {show}; import tensorflow"
    )
    assert output_of(f"{code}; {show}").split() == ["False", "True"]


@pytest.mark.slow
def test_an_exports_tables_are_computed_on_the_cpu_wherever_the_model_is(model_dir):
    """A second logical CPU stands for the GPU."""
    code = f"""
import tensorflow as tf
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from re2_keras.inference.network import Network
from re2_keras.inference.trained_model import load_trained_model
with tf.device("CPU:1"):
    model = load_trained_model({str(model_dir)!r}).model
    network, ids = Network.for_export(model), tf.constant([[2, 3]])
    tf.function(lambda: network(ids, ids).logits, autograph=False).get_concrete_function()
tables = [table for table, _ in network.folded._tables]
print(model.weights[0].value.device[-5:], *{{table.device[-5:] for table in tables}})
"""
    assert output_of(code, forked_python()).split() == ["CPU:1", "CPU:0"]


@pytest.mark.slow
def test_the_device_is_named_with_the_reason(caplog, monkeypatch):
    from re2_keras.config import Devices
    from re2_keras.training.distribution import distribution_for, gpu_names

    caplog.set_level("INFO", "re2_keras")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    distribution_for(Devices(strategy="one-device"))
    device, *_ = gpu_names() or ["the CPU, since CUDA_VISIBLE_DEVICES hides every GPU"]
    assert caplog.messages == [f"Training on {device}."]
