"""The light install, as a Python that sees only the packages that lite/pyproject.toml asks for."""

import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from urllib.request import urlopen

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from re2_keras import Matcher
from tests.conftest import PROJECT
from tests.serving.test_commands import assert_fails
from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.slow

FULL, LITE = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (PROJECT, PROJECT / "lite")
)
MODEL = PROJECT / "tests/data/format1/classification"
PAIR = ("where is my card", "card problem")
PEOPLE = """name,address
Ana Lopez,12 Mill Road
Boris Chen,80 Harbour Street
Dora Okafor,3 Station Lane
Ana Lopes,12 Mill Rd
Emil Novak,451 Park Avenue
"""


def with_their_own(requirements):
    needed = (
        one for one in map(Requirement, requirements) if not one.marker or one.marker.evaluate()
    )
    return {
        name
        for one in needed
        for name in (one.name, *with_their_own(distribution(one.name).requires or ()))
    }


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    venv = tmp_path_factory.mktemp("lite")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [site] = venv.glob("lib/*/site-packages")
    for one in map(distribution, with_their_own(LITE["dependencies"])):
        for name in {file.parts[0] for file in one.files} - {"..", *os.listdir(site)}:
            (site / name).symlink_to(one.locate_file(name))
    (site / "ours.pth").write_text(f"{PROJECT}\n{PROJECT}/pipeline\n{PROJECT}/serving\n")
    (info := site / "re2_keras_lite-0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {LITE['name']}\nVersion: {LITE['version']}\n")
    (info / "entry_points.txt").write_text(distribution(FULL["name"]).read_text("entry_points.txt"))
    return venv / "bin" / "python"


def run(python, folder, *arguments):
    # -I: neither PYTHONPATH nor the current folder may lend it a package.
    command = [python, "-I", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def assert_answers_and_serves(python, folder):
    def re2(*arguments):
        result = run(python, folder, "-m", "re2_keras", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    matcher, rows = Matcher.load(MODEL), toy_rows(60)
    write_tsv(folder / "pairs.tsv", rows)
    assert re2("--version").strip() == FULL["version"]
    re2("check", "pairs.tsv")
    re2("predict", MODEL, "pairs.tsv", "-o", "answers.xlsx")
    metrics = json.loads(re2("evaluate", MODEL, "pairs.tsv", "--json"))
    assert matcher.evaluate(rows).items() <= metrics.items()
    assert (folder / "report.html").is_file()
    score = pytest.approx(matcher.predict([PAIR])[0].score, abs=1e-6)
    assert json.loads(re2("explain", MODEL, *PAIR, "--json", "-o", "map.html"))["score"] == score
    re2("index", PROJECT / "examples" / "manual", "-o", "manual")
    [hit] = json.loads(re2("search", "manual", "how long do refunds take", "-k1", "--json"))["hits"]
    assert hit["fields"] == {"path": "returns.md", "heading": "Refunds", "line": 10}

    (folder / "people.csv").write_text(PEOPLE)
    re2("dedupe", "people.csv", "-o", "people.jsonl")
    clusters = [json.loads(row)["cluster"] for row in (folder / "people.jsonl").open()]
    assert clusters[0] == clusters[3]
    assert len(set(clusters)) == len(clusters) - 1

    command = [python, "-I", "-m", "re2_keras", "serve", MODEL, "--port", "0", "--rest-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address, rest = re.findall(r"127\.0\.0\.1:\d+", server.stderr.readline())
            body = json.dumps({"query": PAIR[0], "texts": PAIR[1:]}).encode()
            with urlopen(f"http://{rest}/rerank", body) as reply:
                assert json.load(reply)[0]["score"] == score
            for route in ("health", "info", "metrics", "v1/models/re2/metadata"):
                urlopen(f"http://{rest}/{route}").close()
            assert json.loads(re2("query", *PAIR, "--address", address, "--json"))["score"] == score
        finally:
            server.kill()


def test_the_two_sets_of_metadata_agree():
    for field in ("version", "license", "scripts", "entry-points"):
        assert LITE[field] == FULL[field]
    assert {*LITE["dependencies"]} < {
        *FULL["dependencies"],
        *FULL["optional-dependencies"]["serving"],
    }


def test_each_package_allows_the_pythons_that_its_dependencies_are_built_for():
    def allowed(project):
        return list(SpecifierSet(project["requires-python"]).filter(pythons))

    pythons = [f"3.{minor}" for minor in range(10, 15)]
    assert allowed(LITE) == ["3.11", "3.12", "3.13", "3.14"]
    classifiers = distribution("tensorflow").metadata.get_all("Classifier")
    assert allowed(FULL) == [
        one for one in allowed(LITE) if f"Programming Language :: Python :: {one}" in classifiers
    ]


def test_it_answers_and_serves(python, tmp_path):
    assert_answers_and_serves(python, tmp_path)


@pytest.mark.parametrize(
    ("command", "way_out"),
    [
        (["train", "pairs.tsv", "-o", "model"], "pip install ."),
        (["export", MODEL, "1"], "pip install ."),
        (["predict", MODEL.parent / "esim/model", "pairs.tsv"], "pip install ."),
        (["pipeline", "setup"], "pip install ."),
        (["predict", MODEL, "pairs.tsv", "-o", "answers.parquet"], "pip install pyarrow"),
        (["predict", "hf://owner/name", "pairs.tsv"], "pip install huggingface_hub"),
    ],
)
def test_a_command_that_needs_more_says_what(python, tmp_path, monkeypatch, command, way_out):
    monkeypatch.setenv("RE2_CACHE", str(tmp_path))
    write_tsv(tmp_path / "pairs.tsv", toy_rows(200))
    assert_fails(run(python, tmp_path, "-m", "re2_keras", *command), 2, way_out)


def test_the_doctor_says_what_needs_the_full_install(python, tmp_path):
    result = run(python, tmp_path, "-m", "re2_keras", "doctor", "--json")
    findings = json.loads(result.stdout)
    assert (result.returncode, findings["engine"]["works"]) == (0, True)
    assert all("full install" in findings[name]["detail"] for name in ("TensorFlow", "TFX"))


def test_a_call_that_needs_more_says_what(python, tmp_path):
    calls = ["re2_keras.RE2", "matcher.model", "matcher.train([])", "matcher.export('1')"]
    code = f"""
import re2_keras
matcher = re2_keras.Matcher.load({str(MODEL)!r})
matcher.save("copy")
for call in {calls!r}:
    try:
        eval(call)
    except re2_keras.RE2Error as error:
        print(error)
"""
    result = run(python, tmp_path, "-c", code)
    assert result.stdout.count("This needs the full install") == len(calls), result.stderr
