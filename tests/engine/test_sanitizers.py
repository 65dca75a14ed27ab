"""Builds the engine with the address and undefined-behaviour sanitizers, and tests that build."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
RUN_TESTS = """
import importlib.util, sys, pytest, re2_keras.engine
spec = importlib.util.spec_from_file_location("re2_keras.engine._native", sys.argv[1])
re2_keras.engine._native = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
options = ["-qx", "--capture=sys", "-pno:cacheprovider", "--basetemp", sys.argv[2]]
sys.exit(pytest.main([*options, "tests/engine/test_native.py"]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs GCC and LD_PRELOAD")
def test_the_engine_is_clean_under_the_sanitizers(tmp_path):
    module, sources = tmp_path / "_native.so", PROJECT.glob("re2_keras/engine/native/*.c")
    flags = ["-O0", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(["gcc", *flags, *sources, "-o", module], check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0",  # Python never frees all that it has
        "PYTHONMALLOC": "malloc",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-c", RUN_TESTS, module, tmp_path / "tests"]
    subprocess.run(command, cwd=PROJECT, env=environment, check=True, timeout=900)
