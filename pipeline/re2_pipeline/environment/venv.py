"""Makes a virtual environment in which TFX runs, without root or conda. `make setup` runs this."""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from re2_keras.errors import RE2Error

LOCK_FILE = Path(__file__).with_name("requirements.lock")

# The ml-metadata and TFDV wheels are built for this glibc, and the lock file for this Python.
GLIBC = (2, 39)
PYTHON = "3.11"

_GLIBC_PARTS = (
    "ld-linux*", "libanl.so.*", "libc.so.*", "libdl.so.*", "libm.so.*", "libmvec.so.*",
    "libnss*.so.*", "libpthread.so.*", "libresolv.so.*", "librt.so.*", "libutil.so.*",
)  # fmt: skip


def create_venv(venv: Path, toolchain: Path, requirements: Sequence[str]) -> None:
    site_packages = venv / "lib" / f"python{PYTHON}" / "site-packages"
    check_system(must_compile=not any(site_packages.glob("pyfarmhash-*")))
    python = provide_python(toolchain)
    _uv("venv", "--quiet", "--allow-existing", "--python", python, venv)
    if python.is_relative_to(toolchain):
        (site_packages / "re2_libstdcxx.pth").write_text(preload_line(toolchain))
    # Without bytecode, importing TFX takes three times as long on every run.
    _uv(
        *("pip", "install", "--quiet", "--compile-bytecode"),
        *("--python", venv / "bin" / "python"),
        # As a URL, because uv splits this option's value at spaces.
        *("--constraints", LOCK_FILE.as_uri()),
        *requirements,
    )


def check_system(*, must_compile: bool = True) -> None:
    """Raises now what would otherwise fail after gigabytes have been downloaded."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise RE2Error(
            f"TFX is built for Linux on x86-64 only, and this is {sys.platform} on "
            f"{platform.machine()}. `re2 train` needs no TFX."
        )
    if not must_compile:
        return
    need = "TFX needs pyfarmhash, which has no wheel and is compiled here"
    compiler, *_ = os.environ.get("CXX", "").split() or ["g++"]
    if not shutil.which(compiler):
        raise RE2Error(
            f"{need}, but there is no {compiler}. Install it (`apt install g++`, `dnf install "
            "gcc-c++`), or name your compilers in CC and CXX."
        )
    if system_python_suffices() and not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise RE2Error(
            f"{need}, but Python's headers are missing. Install them (`apt install "
            f"python{PYTHON}-dev`, `dnf install python{PYTHON}-devel`)."
        )


def system_python_suffices() -> bool:
    name, version = platform.libc_ver()
    return (
        name == "glibc"
        and tuple(int(part) for part in version.split(".")[:2]) >= GLIBC
        and platform.python_version().startswith(f"{PYTHON}.")
    )


def provide_python(toolchain: Path) -> Path:
    """Returns this Python if TFX runs on it, else one with its own glibc under `toolchain`."""
    if system_python_suffices():
        return Path(sys.executable)
    python = toolchain / "bin" / f"python{PYTHON}"
    finished = toolchain / ".finished"
    # The loader's path is written into the interpreter, so a toolchain cannot be moved.
    if not finished.exists() or finished.read_text() != str(toolchain):
        shutil.rmtree(toolchain, ignore_errors=True)
        _install_toolchain(toolchain)
        _link_to_own_glibc(python, toolchain)
        finished.write_text(str(toolchain))
    return python


def preload_line(toolchain: Path) -> str:
    """A `.pth` line that loads the toolchain's C++ library before TensorFlow finds an older one."""
    library = str(toolchain / "lib" / "libstdc++.so.6")
    return f"import ctypes; ctypes.CDLL({library!a}, ctypes.RTLD_GLOBAL)\n"


def _install_toolchain(toolchain: Path) -> None:
    import rattler

    glibc = ".".join(map(str, GLIBC))
    specs = [f"python {PYTHON}.*", f"sysroot_linux-64 {glibc}.*", "patchelf", "libstdcxx"]

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, target_prefix=toolchain, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise RE2Error(
            f"TFX needs Python {PYTHON} on glibc {glibc}, and fetching them from conda-forge "
            f"failed: {error}. Check the network and run the command again."
        ) from error


def _link_to_own_glibc(python: Path, toolchain: Path) -> None:
    # A folder of its own, so that no other program and no other library picks these up.
    glibc = toolchain / "glibc"
    glibc.mkdir()
    sysroot = toolchain / "x86_64-conda-linux-gnu" / "sysroot" / "lib64"
    for pattern in _GLIBC_PARTS:
        for library in sysroot.glob(pattern):
            shutil.copy(library, glibc)
    # The interpreter may be a hard link into the package cache: patch a copy.
    patched = shutil.copy(python, python.with_name("python.patched"))
    subprocess.run(
        [
            toolchain / "bin" / "patchelf",
            *("--set-interpreter", glibc / "ld-linux-x86-64.so.2"),
            *("--force-rpath", "--set-rpath", f"{glibc}:$ORIGIN/../lib"),
            patched,
        ],
        check=True,
    )
    os.replace(patched, python)


def _uv(*arguments: str | Path) -> None:
    environment = dict(os.environ)
    if "PIP_INDEX_URL" in environment:
        environment.setdefault("UV_DEFAULT_INDEX", environment["PIP_INDEX_URL"])
    command = [sys.executable, "-m", "uv", *arguments]
    if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
        raise RE2Error(
            "Installing the pipeline's packages failed, for the reason above. "
            "The same command carries on where this one stopped."
        )


if __name__ == "__main__":
    try:
        create_venv(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), sys.argv[3:])
    except RE2Error as error:
        sys.exit(str(error))
