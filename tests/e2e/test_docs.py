"""Runs the docs' `python` and `sh` blocks, the example scripts and the docstrings' examples."""

import doctest
import importlib
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import re2_keras
from re2_keras.__main__ import app
from tests.conftest import PROJECT
from tests.forks import forked_python
from tests.toy import BARE

pytestmark = pytest.mark.slow

PAGES = [PROJECT / "README.md", PROJECT / "CONTRIBUTING.md", *sorted(PROJECT.glob("docs/*.md"))]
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
re2_keras.Matcher.train = functools.partial(re2_keras.Matcher.train, max_steps=2, config={config!r})
fit = keras.Model.fit
keras.Model.fit = lambda *data, **options: fit(*data, **options | dict(epochs=1))
""",
    "sh": """
re2() {{ if [ "$1" = train ]; then set -- "$@" --max-steps 2; fi; command re2 "$@"; }}
""",
}


def preamble(language, code):
    """The README's command and the Chinese example train the default model, the rest a bare one."""
    trains = re.search(r"re2 train |\.(train|fit)\(", code)
    config = None if "Chinese" in code else "bare.json"
    return BRIEFLY[language].format(config=config) if trains else ""


@pytest.fixture
def small_checkout(tmp_path):
    """The sample at its usual path, cut short so that it is read and scored in a moment."""
    sample = shutil.copytree(PROJECT / "examples", tmp_path / "examples") / "support"
    for file, lines in [
        *((tsv, 65) for tsv in sample.glob("*.tsv")),
        (sample / "questions.yaml", 140),
    ]:
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:lines]))
    (tmp_path / "bare.json").write_text(json.dumps(BARE))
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


def commands():
    """Each one of `re2`, by its words."""
    root = get_command(app)
    return root.commands | {
        f"pipeline {name}": command for name, command in root.commands["pipeline"].commands.items()
    }


def test_the_commands_that_need_a_server_or_a_cluster_are_well_formed():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    lines, known = re.findall(r"^\$ re2 (.*?)&?$", text, re.M), commands()
    assert len(lines) > 20
    for words in (shlex.split(line, comments=True) for line in lines):
        depth = 2 if words[0] == "pipeline" else 1
        command = known[" ".join(words[:depth])]
        _, left_over, _ = command.make_parser(command.context_class(command)).parse_args(
            words[depth:]
        )
        assert not left_over, words


def test_each_option_that_the_text_names_exists():
    options = [option for command in commands().values() for option in command.params]
    known = {name for option in options for name in (*option.opts, *option.secondary_opts)}
    of_other_programs = {"--batching", "--build-arg", "--dev", "--start", "--rows"}
    pages = (
        re.sub(r"^\| (Local|Flink|Dataflow).*", "", one.read_text(), flags=re.M) for one in PAGES
    )
    named = set(re.findall(r"`(--[a-z-]+)[ `]", "".join(pages)))
    assert named - known <= of_other_programs


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, PROJECT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)
