"""Maps the packages to their folders, and builds the engine. The metadata is in pyproject.toml."""

import os
from pathlib import Path

from setuptools import Extension, find_packages, setup

# lite/setup.py runs this file from its own folder.
ROOT = Path(os.path.relpath(Path(__file__).parent))
IS_LITE = Path() != ROOT
NATIVE = ROOT / "re2_keras/engine/native"

# Without a C compiler the full install still succeeds, and TensorFlow answers in the engine's
# place. RE2_STRICT_BUILD, which `make lint` sets, turns that and every warning into an error.
IS_STRICT = bool(os.environ.get("RE2_STRICT_BUILD"))

ENGINE = Extension(
    "re2_keras.engine._native",
    sources=sorted(map(str, NATIVE.glob("*.c"))),
    depends=sorted(map(str, [*NATIVE.glob("*.h"), *NATIVE.glob("*.inc")])),
    extra_compile_args=[
        *("-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fvisibility=hidden", "-pthread"),
        *("-Wall", "-Wextra", "-Wshadow", *(["-Werror"] if IS_STRICT else [])),
    ],
    extra_link_args=["-pthread"],
    libraries=["m"],
    py_limited_api=True,
    optional=not (IS_STRICT or IS_LITE),
)

setup(
    packages=[
        *find_packages(ROOT, include=["re2_keras*"]),
        *find_packages(ROOT / "pipeline"),
        *find_packages(ROOT / "serving"),
    ],
    package_dir={
        "re2_keras": str(ROOT / "re2_keras"),
        "re2_pipeline": str(ROOT / "pipeline/re2_pipeline"),
        "re2_serving": str(ROOT / "serving/re2_serving"),
    },
    package_data={
        "": ["py.typed", "*.pyi", "*.lock", "*characters.json", "templates/*"],
        "re2_keras.pretrained": ["*-*/*.*", "*-*/*/*"],
    },
    ext_modules=[ENGINE],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
