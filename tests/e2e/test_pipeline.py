"""One root's life in real TFX runs: spans, caching, rollback, anomalies, scoring and refusals.

A run is dear, so each serves several tests. Those after `run` change the root, in their order.
"""

import json
import os
import random
import re
from itertools import product

import pytest
import yaml

from re2_keras import Matcher
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.slow

OWN_COMPONENT = """
from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import PushedModel

from re2_pipeline import create_pipeline


@component
def Announce(pushed: InputArtifact[PushedModel]):
    Path("announced").write_text(pushed.get_string_custom_property("pushed_version"))


def factory(settings, root):
    def extend(nodes):
        return [Announce(pushed=nodes["Pusher"].outputs["pushed_model"])]

    return create_pipeline(settings, root, extend)
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my pipeline")
    (folder / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    (folder / "ours.py").write_text(OWN_COMPONENT)
    (folder / "spans").mkdir()
    return folder


@pytest.fixture(scope="module")
def re2(fork_re2, home):
    def command(*arguments, start=fork_re2):
        offline = {"HF_HUB_OFFLINE": "1"}
        result = start("pipeline", *arguments, "--root", "root", cwd=home, env=offline)
        if "--json" in arguments:
            assert result.stdout, result.stderr
            result.json = json.loads(result.stdout)
        return result

    return command


@pytest.fixture(scope="module")
def nights(re2, run_re2, home):
    """Each night's result, by name."""

    def run(*options, **how):
        settings = ["--window", "2", "--config", "tiny.yaml", "--floor", "0.7"]
        return re2("run", "spans", *settings, "--json", *options, **how)

    def add(day, rows):
        return write_tsv(home / "spans" / f"day-{day}.tsv", rows)

    results = {}
    add(8, toy_rows(400, 8)), add(9, toy_rows(400, 9))
    results["first"] = run("--factory", "ours:factory")
    add(10, toy_rows(400, 10))
    results["second"] = run()
    add(10, toy_rows(400, 10))
    results["prune"] = re2("prune", "--keep-days", "0", "--dry-run", "--json")
    # In a new process, since the cache must hold under another hash seed.
    results["unchanged"] = run(start=run_re2)
    results["rollback"] = re2("rollback")
    results["after rollback"] = run("--allow", "rolled-back")
    broken = [("", "密码重置了吗", "same")] * 50 + [("card", "card", "maybe")]
    add(11, toy_rows(400, 11) + broken)
    results["broken"] = run()
    (home / "spans" / "day-12.tsv").write_text("one column\nonly\n")
    re2("run", "spans")
    results["status"], results["status page"] = re2("status", "--json"), re2("status")
    return results


def ran(result):
    return [name for name, step in result.json["steps"].items() if not step["cached"]]


def test_a_run_shows_each_component_and_logs_the_rest(nights, home):
    result, verdict = nights["first"], nights["first"].json
    assert (result.returncode, verdict["blessed"], verdict["served_version"]) == (0, True, 1)
    assert re.findall(r"^(\w+) +[\d.]+ s$", result.stderr, re.MULTILINE) == [
        *("ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "Resolver", "Prepare"),
        *("DataGate", "Transform", "Trainer", "Evaluator", "ServingCheck", "Pusher", "Announce"),
    ]
    assert not re.search("INFO|WARNING|absl", result.stderr)
    for kind in ("label", "characters"):
        sizes = [part["size"] for part in verdict["slices"] if kind in part["name"]]
        assert sum(sizes) == verdict["examples"]
    assert not any(part["can_block"] for part in verdict["slices"])
    assert "INFO" in min((home / "root" / "logs").iterdir()).read_text()
    assert [check["needs"] for check in verdict["checks"] if check["name"] == "floor"] == [0.7]


def test_the_pushed_model_answers_over_grpc_as_its_matcher_does(nights, home):
    rows = toy_rows(200, seed=1)
    with (
        EmbeddedServer(home / "root" / "serving" / "re2", port=0) as server,
        Client(server.address) as client,
    ):
        matches = client.predict(rows)
    expected = Matcher.load(home / "root" / "models" / "1").predict(rows)
    assert [m.score for m in matches] == pytest.approx([m.score for m in expected], abs=1e-5)
    assert sum(m.label == row[2] for m, row in zip(matches, rows, strict=True)) > 190


def test_a_users_own_component_runs(nights, home):
    assert (nights["first"].returncode, (home / "announced").read_text()) == (0, "1")


def test_a_new_span_moves_the_window_and_training_starts_from_the_served_model(nights, home):
    second = nights["second"]
    assert (second.returncode, second.json["served_version"]) == (0, 2), second.stderr
    assert re.findall(r"Read 400 pairs from .+/spans/(\S+)", second.stderr) == [
        "day-9.tsv",
        "day-10.tsv",
    ]
    root = home / "root"
    starts = sorted(root.glob("artifacts/Prepare/model/*"), key=lambda path: int(path.name))
    cold, warm = ((path / "matcher" / "weights.safetensors").read_bytes() for path in starts[:2])
    assert cold != warm == (root / "models" / "1" / "weights.safetensors").read_bytes()


def test_unchanged_data_is_neither_trained_on_nor_pushed_again(nights):
    result = nights["unchanged"]
    assert (result.returncode, result.json["state"]) == (0, "unchanged")
    assert not {"ExampleGen", "StatisticsGen", "Prepare", "Transform", "Trainer"} & {*ran(result)}
    assert result.json["served_version"] == 2
    assert not re.search("INFO|WARNING|absl", result.stderr)


def test_pruning_takes_the_first_nights_artifacts_and_leaves_the_seconds(nights, home):
    runs, doomed = nights["status"].json["runs"], nights["prune"].json["paths"]
    first, second = ({os.path.relpath(u, home / "root") for u in r["artifacts"]} for r in runs[:2])
    assert {path for path in doomed if re.match(r"artifacts/\w+/\w", path)} == first - second
    assert any("Trainer" in path for path in first - second)


def test_a_rollback_becomes_the_baseline_and_holds_through_the_next_run(nights, home):
    assert nights["rollback"].returncode == 0
    assert "--allow rolled-back" in nights["rollback"].stderr
    root, result = home / "root", nights["after rollback"]
    weights = [(root / "models" / v / "weights.safetensors").read_bytes() for v in "123"]
    assert weights[0] == weights[2] != weights[1]
    assert result.json["baseline"] == nights["second"].json["baseline"]
    resolved = max(root.glob("artifacts/Resolver/model/*"), key=lambda path: int(path.name))
    assert (resolved / "matcher" / "weights.safetensors").read_bytes() == weights[0]
    assert (result.returncode, result.json["served_version"]) == (3, 3)
    assert "which was rolled back" in result.stderr


def test_anomalies_stop_the_run_before_training(nights):
    result = nights["broken"]
    assert (result.returncode, result.json["served_version"]) == (3, 3)
    kinds = [anomaly["kind"] for anomaly in result.json["anomalies"]]
    assert kinds == ["new-label", "empty-texts", "unknown-tokens", "rolled-back"]
    assert "In day-11.tsv, 5.5% of the texts are empty, against 0.0%" in result.stderr
    assert "Trainer" not in result.json["steps"]


def test_the_status_tells_the_story(nights):
    status, page = nights["status"].json, nights["status page"].stdout
    states = ["pushed", "pushed", "unchanged", "refused", "refused", "failed"]
    assert ([run["state"] for run in status["runs"]], status["served_version"]) == (states, 3)
    assert "rollback to 1" in page
    assert re.search(r"accuracy [\d.]+ on \d+ pairs \(95% interval .+ word overlap [\d.]+", page)
    assert re.findall(r"sha256:\w+  .+/spans/(\S+)", page) == ["day-8.tsv", "day-9.tsv"]


def test_scoring_keeps_each_rows_identity_and_order(nights, re2, home):
    (home / "new").mkdir()
    texts = {"a.tsv": [("", ""), *(row[:2] for row in toy_rows(1200))], "b.tsv": [("x", "x")] * 3}
    for name, pairs in texts.items():
        rows = [(f"{number:05}", *pair) for number, pair in enumerate(pairs)]
        write_tsv(home / "new" / name, rows, ("ticket", "text_a", "text_b"))
    result = re2("score", "new", "--id", "ticket", "-o", "out.jsonl")
    assert result.returncode == 0, result.stderr
    answers = [json.loads(line) for line in (home / "out.jsonl").read_text().splitlines()]
    assert [(a["file"], a["row"], a["id"], a["text_a"], a["text_b"]) for a in answers] == [
        (name, number + 1, f"{number:05}", *pair)
        for name, pairs in texts.items()
        for number, pair in enumerate(pairs)
    ]
    expected = Matcher.load(home / "root" / "models" / "3").predict(texts["a.tsv"] + texts["b.tsv"])
    assert [a["label"] for a in answers] == [match.label for match in expected]
    assert [a["score"] for a in answers] == pytest.approx([m.score for m in expected], abs=1e-5)
    graphs = [(home / "root/serving/re2" / v / "saved_model.pb").read_bytes() for v in "13"]
    assert graphs[0] == graphs[1]


@pytest.fixture
def run(nights, re2, home):
    def run_on(rows, *options):
        write_tsv(home / "pairs.tsv", rows)
        result = re2("run", "pairs.tsv", "--config", "tiny.yaml", "--json", *options)
        return result, result.json

    return run_on


def served(home):
    files = (home / "root" / "serving").rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file()}


def failed(verdict):
    return [check["name"] for check in verdict["checks"] if not check["passed"]]


def test_shuffled_labels_are_refused_and_the_served_version_stays(run, home):
    before, rows = served(home), toy_rows(300)
    labels = random.Random(0).sample([row[2] for row in rows], len(rows))
    rows = [(*row[:2], label) for row, label in zip(rows, labels, strict=True)]
    gate = write_tsv(home / "gate.tsv", rows[:100])
    result, verdict = run(rows[100:], "--validation", "pairs.tsv", "--gate", gate, "--epochs", "1")
    assert (result.returncode, verdict["blessed"], verdict["examples"]) == (3, False, 100)
    assert "floor" in failed(verdict)
    assert "fails the floor check" in result.stderr
    assert served(home) == before


def test_flipped_labels_are_refused_even_after_the_metadata_is_lost(run, home):
    before, other = served(home), {"same": "different", "different": "same"}
    (home / "root" / "metadata.sqlite").unlink()
    stale = home / "root" / "artifacts" / "ExampleGen" / "examples" / "1" / "Split-train" / "old.gz"
    stale.write_bytes(b"of the execution that had this id before")
    result, verdict = run([(a, b, other[label]) for a, b, label in toy_rows(900)])
    assert (result.returncode, failed(verdict), verdict["value"] > 0.95) == (3, ["drift"], True)
    assert (served(home), stale.exists()) == (before, False)


def test_a_model_with_other_classes_is_compared_by_label_and_pushed(run, home):
    # In letters that the served model knows, or the run would be refused for unknown tokens.
    extra = [(f"spam {''.join(word)}", "spam spam", "another") for word in product(*["abcdef"] * 3)]
    result, verdict = run(
        [*toy_rows(900), *extra, ("", "card", "different")], "--allow", "new-label"
    )
    assert (result.returncode, verdict["served_version"]) == (0, 4)
    assert 0.7 < verdict["baseline"] < 0.9 < verdict["value"]
    assert sorted(path.name for path in (home / "root" / "models").iterdir()) == list("1234")
