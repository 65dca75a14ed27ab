import gc
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests import forks
from tests.forks import TENSORFLOW, TFX, forked_python
from tests.toy import TINY, toy_rows

PROJECT = Path(__file__).parent.parent

# Tracing a graph makes millions of objects, which the collector would go through again and again.
gc.set_threshold(100_000)

# XLA would take far longer to optimise a test's tiny program than to run it.
QUICK_XLA = (
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_cpu_use_fusion_emitters=false",
)

# Each worker has one core, where the threads of a product would only wait for each other.
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")

# These start first, so that neither of the two workers is left alone with one at the end.
LONGEST = (
    "tests/e2e/test_pipeline.py",
    "tests/e2e/test_docs.py",
    "tests/pipeline/test_components.py",
    "tests/training/test_strategies.py",
    "tests/e2e/test_pipeline_faq.py",
    "tests/test_backends.py",
    "tests/tasks/test_tasks.py",
    "tests/test_plain_keras.py",
)


def project_files(pattern="*"):
    """Those that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", pattern]
    names = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True).stdout.split("\0")
    return [PROJECT / name for name in names if (PROJECT / name).is_file()]


def copy_project(folder):
    for file in project_files():
        copy = folder / file.relative_to(PROJECT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    return folder


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        forks.run_id = config.workerinput["testrunuid"][:16]
    if config.option.markexpr != "acceptance":
        os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_XLA))
        for limit in THREAD_LIMITS:
            os.environ.setdefault(limit, "1")


def pytest_collection_modifyitems(items):
    places = {PROJECT / file: place for place, file in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    # Or pytest and Python would go through every graph several times on their way out.
    gc.freeze()


def pytest_addoption(parser):
    contract = parser.getgroup("contract", "The server for tests/contract; by default our own")
    contract.addoption("--server", metavar="HOST:PORT", help="its gRPC port")
    contract.addoption("--rest", metavar="HOST:PORT", help="its REST port")
    contract.addoption("--name", default="re2", help="the model's name there")
    contract.addoption("--model", metavar="DIR", help="the folder that its model was exported from")
    contract.addoption("--batching", action="store_true", help="it is TF Serving with batching")
    contract.addoption("--deadline", type=float, default=60, help="seconds for each request")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("RE2_TEST_DATA", PROJECT.parent / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("needs data/ in the folder that RE2_TEST_DATA names")
    return folder.resolve()


@pytest.fixture
def offline(tmp_path):
    """Environment variables with which nothing is cached, and Hugging Face does not answer."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        caches = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "RE2_CACHE"), str(tmp_path / "cache"))
        yield caches | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}


@pytest.fixture(scope="session")
def matcher():
    from re2_keras import Matcher

    return Matcher.train(toy_rows(600), config=TINY, verbose=False)


@pytest.fixture(scope="session")
def model_dir(matcher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    matcher.save(folder)
    return folder


@pytest.fixture(scope="session")
def export_dir(matcher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "1"
    matcher.export(folder)
    return folder


def _re2(python, arguments, env=None, **options):
    return subprocess.run(
        [python, "-m", "re2_keras", *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )


@pytest.fixture(scope="session")
def run_re2():
    """The command in a new process. Prefer `fork_re2`, unless how it starts is under test."""
    return lambda *arguments, **options: _re2(sys.executable, arguments, **options)


@pytest.fixture(scope="session")
def fork_re2():
    """The command in a fork that has `libraries` imported: by default, those that it needs."""

    def run(*arguments, libraries=None, **options):
        libraries = libraries or (TFX if arguments[0] == "pipeline" else TENSORFLOW)
        return _re2(forked_python(libraries), arguments, **options)

    return run


@pytest.fixture
def forked_probe(monkeypatch):
    """The serving check loads an export in a fork, and not in a new process."""
    monkeypatch.setattr(sys, "executable", forked_python())
