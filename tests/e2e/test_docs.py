"""Runs the docs' `python` and `sh` blocks, the example scripts and the docstrings' examples."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import re2_keras
from tests.conftest import PROJECT
from tests.forks import forked_python

pytestmark = pytest.mark.slow

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
# These two take arguments, and have tests of their own.
EXAMPLES = sorted(
    {script.name for script in PROJECT.glob("examples/*.py")} - {"demo.py", "onnx_runtime.py"}
)
BLOCKS = [
    pytest.param(language, code, id=f"{page.name}-{language}")
    for page in PAGES
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S)
]

# Every line still runs, but training stops after its first steps.
BRIEFLY = {
    "python": """
import functools, keras, re2_keras
re2_keras.Matcher.train = functools.partial(re2_keras.Matcher.train, max_steps=2)
fit = keras.Model.fit
keras.Model.fit = lambda *data, **options: fit(*data, **options | {"epochs": 1})
""",
    "sh": """
re2() { if [ "$1" = train ]; then command re2 "$@" --max-steps 2; else command re2 "$@"; fi; }
""",
}


def preamble(language, code):
    return BRIEFLY[language] if re.search(r"re2 train |\.(train|fit)\(", code) else ""


@pytest.fixture
def small_checkout(tmp_path):
    """The sample at its usual path, cut short so that it is read and scored in a moment."""
    sample = shutil.copytree(PROJECT / "examples", tmp_path / "examples") / "support"
    for file, lines in [
        *((tsv, 65) for tsv in sample.glob("*.tsv")),
        (sample / "questions.yaml", 140),
    ]:
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:lines]))
    return tmp_path


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_a_block_runs(language, code, small_checkout):
    python = sys.executable if "KERAS_BACKEND" in code else forked_python()
    runner = [python, "-c"] if language == "python" else ["bash", "-ec"]
    path = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    command = [*runner, preamble(language, code) + code]
    subprocess.run(command, cwd=small_checkout, env=os.environ | {"PATH": path}, check=True)


@pytest.mark.parametrize("script", EXAMPLES)
def test_an_example_runs(script, small_checkout):
    file = small_checkout / "examples" / script
    code = f"import runpy; runpy.run_path({str(file)!r}, run_name='__main__')"
    code = preamble("python", file.read_text("utf-8")) + code
    command = [forked_python(), "-W", "error:Layer '", "-c", code]  # a lost mask
    output = subprocess.check_output(command, cwd=small_checkout)
    assert re.search(rb"\d\.\d", output)
    assert b"[UNK]" not in output


def test_the_docstrings_examples_hold():
    names = [module.name for module in pkgutil.walk_packages(re2_keras.__path__, "re2_keras.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
