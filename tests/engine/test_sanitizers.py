"""Builds the engine with the address and undefined-behaviour sanitizers, and tests that build."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from re2_keras.engine.engine import instruction_sets
from tests.programs import install_into

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs GCC and LD_PRELOAD")

PROJECT = Path(__file__).parents[2]
NATIVE = PROJECT / "re2_keras/engine/native"
RUN_TESTS = """
import importlib.util, sys, pytest, re2_keras.engine
spec = importlib.util.spec_from_file_location("re2_keras.engine._native", sys.argv[1])
re2_keras.engine._native = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
assert re2_keras.engine._native.instruction_sets() == sys.argv[3].split()
options = ["-qx", "--capture=sys", "-pno:cacheprovider", "--noconftest", "--basetemp", sys.argv[2]]
sys.exit(pytest.main([*options, "-k", sys.argv[4], "tests/engine/test_native.py"]))
"""
LEFT_OUT = """
static bool never(void) {{ return false; }}
const Kernels {0}_kernels = {{"{0}", never}};
"""
# SIMDe spells out the AVX-512 instructions in plain C, all but the last one here.
EMULATED = """
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#define target(features) unused
#define __builtin_cpu_supports(feature) 1
#define _mm512_cvtepi32_epi8(lanes) __builtin_convertvector((Bits)(lanes), Bytes)
"""


def check_under_sanitizers(folder, names, tests, flags=()):
    """Only the kernels in `names` are compiled, since they take most of the time."""
    sources = sorted(NATIVE.glob("*.c"))
    for place, source in enumerate(sources):
        if (name := source.stem.removeprefix("kernels_")) not in (*names, source.stem):
            sources[place] = folder / source.name
            sources[place].write_text('#include "kernels.h"' + LEFT_OUT.format(name))
    flags = [*flags, "-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-Dalways_inline=unused"]  # or each tile is compiled two dozen times
    flags += ["-shared", "-fPIC", f"-I{NATIVE}", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(["gcc", *flags, *sources, "-o", folder / "_native.so"], check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",  # Python never frees all it has
        "PYTHONMALLOC": "malloc",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-c", RUN_TESTS, folder / "_native.so", folder / "tests"]
    command += [" ".join(names), tests]
    subprocess.run(command, cwd=PROJECT, env=environment, check=True, timeout=1800)


@pytest.mark.slow
def test_the_engine_is_clean_under_the_sanitizers(tmp_path):
    # The comparison of the two precisions has every seed that is left out here.
    check_under_sanitizers(tmp_path, instruction_sets(), "not same_bits or 2-")


@pytest.mark.acceptance
def test_so_it_is_with_every_seed(tmp_path):
    check_under_sanitizers(tmp_path, instruction_sets(), "same_bits")


@pytest.mark.acceptance
@pytest.mark.skipif("avx2" not in instruction_sets(), reason="needs an x86 CPU")
def test_so_are_the_avx512_kernels_on_a_cpu_that_lacks_it(tmp_path):
    install_into(tmp_path / "simde", "simde")
    (tmp_path / "immintrin.h").write_text(EMULATED)
    flags = [f"-I{tmp_path}", f"-I{tmp_path / 'simde/include'}", "-Wno-psabi"]
    check_under_sanitizers(
        tmp_path, ["vnni", "avx512"], "(vnni or avx512) and (close or 2-) or overflow", flags
    )
