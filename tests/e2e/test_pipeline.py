"""Real TFX runs, one after another on one root."""

import json
import random
import re

import numpy as np
import pytest
import yaml

from re2_keras import Matcher
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.toy import TINY, ranking_rows, scored_rows, toy_rows, write_tsv

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my pipeline")
    (folder / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    return folder


@pytest.fixture(scope="module")
def run(run_re2, home):
    def run_on(rows, *options):
        write_tsv(home / "pairs.tsv", rows)
        command = ["pipeline", "run", "pairs.tsv", "--config", "tiny.yaml", "--root", "root"]
        result = run_re2(*command, "--json", *options, cwd=home, env={"HF_HUB_OFFLINE": "1"})
        assert result.stdout, result.stderr
        return result, json.loads(result.stdout)

    return run_on


@pytest.fixture(scope="module")
def first(run):
    return run([*toy_rows(900), ("", "card", "different")])


def served(home):
    files = (home / "root" / "serving").rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file()}


def failed(verdict):
    return [check["name"] for check in verdict["checks"] if not check["passed"]]


def test_a_run_shows_each_component_and_logs_the_rest(first, home):
    result, verdict = first
    assert (result.returncode, verdict["blessed"], verdict["served_version"]) == (0, True, 1)
    assert re.findall(r"^(\w+) +[\d.]+ s$", result.stderr, re.MULTILINE) == [
        *("ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "Resolver", "Prepare"),
        *("DataGate", "Transform", "Trainer", "Evaluator", "ServingCheck", "Pusher"),
    ]
    assert not re.search("INFO|WARNING|absl", result.stderr)
    for kind in ("label", "characters"):
        sizes = [part["size"] for part in verdict["slices"] if kind in part["name"]]
        assert sum(sizes) == verdict["examples"]
    assert not any(part["can_block"] for part in verdict["slices"])
    assert "INFO" in next((home / "root" / "logs").iterdir()).read_text()


def test_the_pushed_model_answers_over_grpc_as_its_matcher_does(first, home):
    rows = toy_rows(200, seed=1)
    with (
        EmbeddedServer(home / "root" / "serving" / "re2", port=0) as server,
        Client(server.address) as client,
    ):
        matches = client.predict(rows)
    expected = Matcher.load(home / "root" / "models" / "1").predict(rows)
    assert [m.score for m in matches] == pytest.approx([m.score for m in expected], abs=1e-5)
    assert sum(m.label == row[2] for m, row in zip(matches, rows, strict=True)) > 190


def test_shuffled_labels_are_refused_and_the_served_version_stays(first, run, home):
    before, rows = served(home), toy_rows(900)
    labels = random.Random(0).sample([row[2] for row in rows], len(rows))
    result, verdict = run([(*row[:2], label) for row, label in zip(rows, labels, strict=True)])
    assert (result.returncode, verdict["blessed"]) == (3, False)
    assert "floor" in failed(verdict)
    assert "fails the floor check" in result.stderr
    assert served(home) == before


@pytest.mark.acceptance
def test_flipped_labels_are_refused_even_after_the_metadata_is_lost(first, run, home):
    before, other = served(home), {"same": "different", "different": "same"}
    (home / "root" / "metadata.sqlite").unlink()
    stale = home / "root" / "artifacts" / "ExampleGen" / "examples" / "1" / "Split-train" / "old.gz"
    stale.write_bytes(b"of the execution that had this id before")
    result, verdict = run([(a, b, other[label]) for a, b, label in toy_rows(900)])
    assert (result.returncode, failed(verdict), verdict["value"] > 0.95) == (3, ["drift"], True)
    assert (served(home), stale.exists()) == (before, False)


def test_a_model_above_the_floor_but_below_the_last_is_refused(first, run, home):
    gate = write_tsv(home / "gate.tsv", toy_rows(100, seed=2))
    few = [(a, b, "same" if "card" in a else "different") for a, b, _ in toy_rows(100)]
    result, verdict = run(few, "--validation", "pairs.tsv", "--gate", gate, "--floor", "0.1")
    assert (result.returncode, failed(verdict)) == (3, ["baseline"])
    assert verdict["baseline"] > 0.95


@pytest.mark.acceptance
def test_a_model_with_other_classes_is_compared_by_label_and_pushed(first, run, home):
    extra = [(f"spam {number}", "spam spam", "another") for number in range(200)]
    result, verdict = run([*toy_rows(900), *extra], "--allow", "new-label")
    assert (result.returncode, verdict["served_version"]) == (0, 2)
    assert 0.7 < verdict["baseline"] < 0.9 < verdict["value"]
    assert sorted(path.name for path in (home / "root" / "models").iterdir()) == ["1", "2"]


@pytest.mark.parametrize(
    ("rows", "metric"),
    [
        pytest.param(scored_rows(900), "spearman", marks=pytest.mark.acceptance),
        (ranking_rows(250), "mrr"),
    ],
    ids=["scores", "ranks"],
)
def test_the_other_tasks_are_gated_by_their_own_metric_and_served(run, home, rows, metric):
    result, verdict = run(rows, "--root", metric)
    assert (result.returncode, verdict["metric"]) == (0, metric)
    assert "Warning" not in result.stderr.replace("Warning: the dev split is small", "")
    ours, overlap = verdict["estimate"], verdict["word_overlap"]
    unit, pairs_in_one = ("queries", 5) if metric == "mrr" else ("pairs", 1)
    assert ours["count"] == overlap["count"] == verdict["examples"] / pairs_in_one
    assert ours["low"] < verdict["value"] <= ours["high"]
    assert f"{verdict['value']:.4f} on {ours['count']} {unit} (95% interval" in result.stderr
    assert f"word overlap alone: {metric} {overlap['value']:.4f}" in result.stderr
    matcher = Matcher.load(home / metric / "models" / "1")
    assert (home / metric / "models" / "1" / "report.html").is_file()
    question, candidates = "where is my card", ["about your parcel", "about your card"]
    with (
        EmbeddedServer(home / metric / "serving" / "re2", port=0) as server,
        Client(server.address) as client,
    ):
        ranked, why = client.rank(question, candidates), client.explain(question, candidates[0])
    assert [candidate.index for candidate in ranked] == [1, 0]
    expected = [candidate.score for candidate in matcher.rank(question, candidates)]
    assert [candidate.score for candidate in ranked] == pytest.approx(expected, rel=1e-5, abs=1e-5)
    local = matcher.explain(question, candidates[0])
    assert (why.tokens_a, why.tokens_b) == (local.tokens_a, local.tokens_b)
    np.testing.assert_allclose(why.alignment_b, local.alignment_b, atol=1e-5)
