"""Maps the packages to their folders, and builds the engine. The metadata is in pyproject.toml."""

import os
from glob import glob

from setuptools import Extension, find_packages, setup

# Without a C compiler the install still succeeds, and TensorFlow answers in the engine's place.
# RE2_STRICT_BUILD, which `make lint` sets, turns that and every warning into an error.
IS_STRICT = bool(os.environ.get("RE2_STRICT_BUILD"))

ENGINE = Extension(
    "re2_keras.engine._native",
    sources=sorted(glob("re2_keras/engine/native/*.c")),
    depends=sorted(glob("re2_keras/engine/native/*.h") + glob("re2_keras/engine/native/*.inc")),
    extra_compile_args=[
        *("-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fvisibility=hidden", "-pthread"),
        *("-Wall", "-Wextra", "-Wshadow", *(["-Werror"] if IS_STRICT else [])),
    ],
    extra_link_args=["-pthread"],
    libraries=["m"],
    py_limited_api=True,
    optional=not IS_STRICT,
)

setup(
    packages=[
        *find_packages(include=["re2_keras*"]),
        *find_packages("pipeline"),
        *find_packages("serving"),
        *find_packages("compat"),
    ],
    package_dir={
        "re2_keras": "re2_keras",
        "re2_pipeline": "pipeline/re2_pipeline",
        "re2_serving": "serving/re2_serving",
        "re2_core": "compat/re2_core",
        "re2_cli": "compat/re2_cli",
    },
    package_data={
        "": ["py.typed", "*.pyi", "*.lock", "*characters.json", "templates/*"],
        "re2_keras.pretrained": ["*-*/*.*", "*-*/*/*"],
    },
    ext_modules=[ENGINE],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
