"""The environment that `re2 pipeline setup` makes, for installs that have no TFX of their own."""

import hashlib
import importlib.metadata
import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

from re2_keras.errors import UsageError
from re2_keras.utils.files import atomic_folder, cache_folder
from re2_keras.utils.install import distribution
from re2_pipeline.environment.venv import LOCK_FILE, create_venv

_PACKAGES = ("re2_keras", "re2_pipeline", "re2_serving")


def has_tfx() -> bool:
    return importlib.util.find_spec("tfx") is not None


def set_up() -> Path:
    home = _home()
    home.mkdir(parents=True, exist_ok=True)
    create_venv(home / "venv", home / "toolchain", _requirements())
    copy_of_this_build(home)
    (home / "ready").touch()
    return home


def python_with_tfx() -> Path | None:
    """This one, or else the managed one."""
    if has_tfx():
        return Path(sys.executable)
    python = _home() / "venv" / "bin" / "python"
    is_ready = (_home() / "ready").exists() and python.exists()
    return python if is_ready and Path(sys.executable) != python else None


def run_where_tfx_is() -> None:
    """Returns if this Python has TFX. Otherwise the managed one takes over this `re2` command."""
    if has_tfx():
        return
    if (python := python_with_tfx()) is None:
        raise UsageError(
            "The pipeline needs TFX, which is not installed. Run `re2 pipeline setup` once: "
            "it needs no root and leaves this environment as it is."
        )
    environment = os.environ | {"PYTHONPATH": str(copy_of_this_build(_home()))}
    # -P: a folder in the current directory must not stand in for one of our packages.
    os.execve(python, [str(python), "-P", "-m", "re2_keras", *sys.argv[1:]], environment)


def copy_of_this_build(home: Path) -> Path:
    """Copies the running code, named by its content: an upgrade is picked up by itself, and it
    does not matter whether a wheel, a URL or a checkout was installed, or is still there.
    """
    files, build = _source_files(), home / "builds" / build_digest()
    if not build.exists():
        with atomic_folder(build) as draft:
            for name, file in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, draft / name)
            _declare_commands(draft)
    return build


def _declare_commands(build: Path) -> None:
    """`re2` finds the pipeline's commands in its distribution's metadata."""
    ours = distribution()
    (info := build / f"re2_keras-{ours.version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {ours.name}\nVersion: {ours.version}\n")
    (info / "entry_points.txt").write_text(ours.read_text("entry_points.txt") or "")


def build_digest(pattern: str = "*") -> str:
    """Names the running code by the content of its files that match."""
    digest = hashlib.sha256()
    for name, file in _source_files().items():
        if name.match(pattern):
            digest.update(bytes(name) + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


def _source_files() -> dict[Path, Path]:
    """From each file's place in its package to where it is."""
    files = {}
    for package in _PACKAGES:
        folder = Path(importlib.util.find_spec(package).origin).parent  # type: ignore[union-attr, arg-type]
        for file in sorted(folder.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                files[Path(package, file.relative_to(folder))] = file
    return files


def _home() -> Path:
    return cache_folder() / f"pipeline-{hashlib.sha256(LOCK_FILE.read_bytes()).hexdigest()[:12]}"


def _requirements() -> list[str]:
    declared = importlib.metadata.requires("re2-keras") or []
    # The `gpu` extra too, if this environment has it.
    extras = "pipeline|serving|gpu" if importlib.util.find_spec("nvidia") else "pipeline|serving"
    unwanted = re.compile(rf"""extra == ['"](?!({extras})['"])""")
    return [line.partition(";")[0] for line in declared if not unwanted.search(line)]
