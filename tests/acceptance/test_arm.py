"""The engine, built by Clang for aarch64, passes its own tests under qemu."""

import os
import subprocess

import pytest

from tests.engine.test_sanitizers import NATIVE, PROJECT, RUN_TESTS
from tests.programs import UV, install_into

pytestmark = pytest.mark.acceptance

PACKAGES = ["numpy", "pydantic", "safetensors", "pytest", "pyyaml", "rich", "platformdirs"]
SAME_SCORES = """
import importlib.util, sys, re2_keras.engine
spec = importlib.util.spec_from_file_location("re2_keras.engine._native", sys.argv[1])
re2_keras.engine._native = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
from re2_keras import Matcher
for name in sys.argv[4:]:
    print(Matcher.load(name).predict([sys.argv[2:4]])[0].score)
"""


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """Runs a program in an Arm Python on that CPU, with the built module as its first argument."""
    folder = tmp_path_factory.mktemp("arm")
    tools, system, module = folder / "tools", folder / "system", folder / "_native.so"
    install_into(system, "python 3.11.*", "sysroot_linux-aarch64 2.28.*", platform="linux-aarch64")
    install_into(tools, "clang", "lld", "qemu-execve-aarch64")
    sysroot = system / "aarch64-conda-linux-gnu/sysroot"
    wheels = ["--python-platform", "aarch64-manylinux_2_28", "--target", folder / "packages"]
    subprocess.run([*UV, "pip", "install", *wheels, *PACKAGES], check=True)

    flags = ["--target=aarch64-linux-gnu", f"--sysroot={sysroot}", "-mno-outline-atomics"]
    flags += ["-std=gnu11", "-O3", "-ffp-contract=fast", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
    flags += ["-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", f"-I{system}/include/python3.11"]
    command = [tools / "bin/clang", *flags, *NATIVE.glob("*.c"), "-lm", "-lpthread", "-o", module]
    subprocess.run(command, check=True)

    def run(cpu, program, *arguments):
        qemu = [tools / "bin/qemu-execve-aarch64"]
        command = [*qemu, "-cpu", cpu, "-L", sysroot, system / "bin/python3.11", "-c", program]
        environment = {"PYTHONPATH": os.pathsep.join(map(str, [PROJECT, folder / "packages"]))}
        return subprocess.check_output(
            [*command, module, *arguments], cwd=PROJECT, env=environment, text=True
        )

    return run


def test_both_kernels_pass_the_engines_tests(arm, tmp_path):
    tests = "(dotprod or portable) and (close or 2-) or overflow or span"
    assert " passed" in arm("neoverse-n1", RUN_TESTS, tmp_path, "dotprod portable", tests)


@pytest.mark.parametrize("cpu", ["neoverse-n1", "cortex-a72"])  # the second has no dot product
def test_the_pretrained_models_give_this_machines_scores(arm, cpu):
    from re2_keras import Matcher

    pair = "Where is my café order?", "The parcel that I ordered from the café has not arrived."
    tolerances = {"rerank-en": 1e-5, "similarity-en@1": 1e-5, "similarity-en": 0.01}
    scores = map(float, arm(cpu, SAME_SCORES, *pair, *tolerances).split())
    for (name, tolerance), score in zip(tolerances.items(), scores, strict=True):
        assert score == pytest.approx(Matcher.load(name).predict([pair])[0].score, abs=tolerance)
