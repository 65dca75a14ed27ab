"""Maps the packages to their folders, and builds the engine. The metadata is in pyproject.toml."""

import os
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError, CompileError

# lite/setup.py runs this file from its own folder.
ROOT = Path(os.path.relpath(Path(__file__).parent))
NATIVE = ROOT / "re2_keras/engine/native"

# `make lint` sets this, which turns every warning into an error.
IS_STRICT = bool(os.environ.get("RE2_STRICT_BUILD"))
IS_WITHOUT_ENGINE = bool(os.environ.get("RE2_WITHOUT_ENGINE"))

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
)


class BuildEngine(build_ext):
    def run(self) -> None:
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            raise CompileError(
                f"{error}\n\nThe engine could not be compiled. It needs GCC 12 or later, or Clang, "
                "and Python's headers, on Linux or macOS. To go on without it, install again with "
                "RE2_WITHOUT_ENGINE=1 in the environment. The client then works, and so does all "
                "that TensorFlow can do in the full install, but search and `re2 dedupe` do not."
            ) from None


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
    ext_modules=[] if IS_WITHOUT_ENGINE else [ENGINE],
    cmdclass={"build_ext": BuildEngine},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
