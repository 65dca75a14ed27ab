"""Helps TensorFlow to find NVIDIA's libraries, and tells why it has no GPU."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from re2_keras.utils.import_hook import after_import

_DRIVER, _SOLVER = "libcuda.so.1", "libcusolver.so.11"
# TensorFlow registers no GPU unless it can load every one of these.
_LIBRARIES = (
    "libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12", "libcufft.so.11", _SOLVER,
    "libcusparse.so.12", "libcudnn.so.9",
)  # fmt: skip
_NO_DEVICE = 100


def load_solver_with_tensorflow() -> None:
    """TensorFlow 2.21.0 leaves the folder of pip's cuSOLVER out of its search path.

    It looks only when it first lists its devices, and then takes a library that is loaded.
    """
    after_import("tensorflow", lambda _: _load_solver())


def _load_solver() -> None:
    for folder in filter(None, sys.path):  # never the current folder
        with suppress(OSError):
            ctypes.CDLL(os.path.abspath(Path(folder, "nvidia", "cusolver", "lib", _SOLVER)))
            return


def has_driver() -> bool:
    return _loads(_DRIVER)


def are_gpus_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def why_no_gpu(is_cuda_build: bool) -> str:
    """A clause, for when TensorFlow has listed its devices and has no GPU among them."""
    if are_gpus_hidden():
        return "CUDA_VISIBLE_DEVICES hides every GPU"
    if not has_driver():
        return "there is no NVIDIA driver"
    status = ctypes.CDLL(_DRIVER).cuInit(0)
    if status == _NO_DEVICE:
        return "the NVIDIA driver finds no GPU (check `nvidia-smi` and CUDA_VISIBLE_DEVICES)"
    if status:
        return f"the NVIDIA driver fails with CUDA error {status} (check `nvidia-smi`)"
    if not is_cuda_build:
        return "this TensorFlow was built without CUDA (pip install '.[gpu]')"
    if missing := missing_libraries():
        return f"TensorFlow cannot load {', '.join(missing)} (pip install '.[gpu]')"
    return (
        "TensorFlow passed over the GPU (import re2_keras before anything runs on TensorFlow; "
        'for its own reason, run `python -c "import re2_keras, tensorflow as tf; tf.ones(1)"`)'
    )


def missing_libraries() -> list[str]:
    """Those that TensorFlow has not loaded, and that the system does not have."""
    return [name for name in _LIBRARIES if not _loads(name)]


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
