"""One root's life in real TFX runs: spans, caching, refusals, rollback, anomalies and scoring.

Only two runs train, since that is dear. The first is the compiled Kubeflow pipeline, each container
a process of its own. The later ones are `re2 pipeline run`, on the same root.
"""

import json
import os
import re
from pathlib import Path

import pytest
import yaml
from kfp import components

from re2_keras import Matcher
from re2_keras.data.pair import Pair, pair_key
from re2_pipeline import Root
from re2_pipeline.components.base import Records
from re2_pipeline.root.runs import open_run
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.kubeflow_pods import ClusterRun, Compiled
from tests.toy import THINGS, TINY, toy_rows, write_tsv

pytestmark = pytest.mark.slow

SPANS = """it's "new" $HOME"""
STALE = "root/artifacts/ExampleGen/examples/1/Split-train/old.gz"
# With wrong labels, so that a floor can be too high for a model that has learned the task.
GATE = [*toy_rows(96, seed=2), *((a, b, "same") for a, b, _ in toy_rows(8, seed=3)[1::2])]
TRAINED_ON_FIRST = [(f"my {thing} now now now", f"so so so {thing}", "same") for thing in THINGS]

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
    """The cluster's volume, and the folder in which the commands are run."""
    return tmp_path_factory.mktemp("shared volume")


@pytest.fixture(scope="module")
def compiled(fork_re2, home, tmp_path_factory):
    laptop = tmp_path_factory.mktemp("laptop")
    (laptop / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    result = fork_re2(
        *("pipeline", "compile", home / "pairs.tsv", "--root", home / "root", "--mount", home),
        *("--image", "re2:1", "--config", "tiny.yaml", "--runner", "kubeflow"),
        cwd=laptop,
    )
    assert result.returncode == 0, result.stderr
    assert not list(home.iterdir())
    (laptop / "tiny.yaml").unlink()
    return laptop / "pipeline.yaml"


def add_span(home, day, more=()):
    (home / SPANS).mkdir(exist_ok=True)
    write_tsv(home / SPANS / f"day-{day}.tsv", [*toy_rows(400, day), *more])


def served(home):
    files = (home / "root" / "serving").rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture(scope="module")
def on_cluster(compiled, home, tmp_path_factory):
    def new_run(run_id=None, floor="0.7"):
        data = {"data": str(home / SPANS), "gate": str(home / "gate.tsv")}
        parameters = data | {"seed": "7", "floor": floor}
        pods = tmp_path_factory.mktemp("pods")
        return ClusterRun(Compiled(compiled), pods, parameters, run_id=run_id)

    return new_run


@pytest.fixture(scope="module")
def first(on_cluster, home):
    add_span(home, 8, TRAINED_ON_FIRST), add_span(home, 9), write_tsv(home / "gate.tsv", GATE)
    run = on_cluster().run()
    assert run.failures == {}
    run.retried = run.run_pod("pusher")
    return run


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
def nights(first, on_cluster, re2, run_re2, home):
    """Each later night's result, by name."""

    def run(*options, floor=0.7, **how):
        settings = ["--window", "2", "--config", "tiny.yaml", "--floor", floor]
        return re2("run", SPANS, "--gate", "more.tsv", *settings, "--json", *options, **how)

    (home / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    (home / "ours.py").write_text(OWN_COMPONENT)
    results = {}
    write_tsv(home / "more.tsv", [*GATE, *TRAINED_ON_FIRST])
    add_span(home, 10)
    results["second"] = run("--factory", "ours:factory")
    add_span(home, 10)
    results["prune"] = re2("prune", "--keep-days", "0", "--dry-run", "--json")
    results["served before"] = served(home)
    # In a new process, since the cache must hold under another hash seed.
    results["too high"] = run(floor=0.99, start=run_re2)
    its_end = on_cluster(results["too high"].json["run"], floor="0.99")
    results["too high on a cluster"] = its_end.run_from("pusher")
    results["served after"] = served(home)
    results["rollback"] = re2("rollback")
    results["starts"] = weights_in(home, "Prepare")

    (home / "root" / "metadata.sqlite").unlink()
    (home / STALE).write_bytes(b"of the execution that had this id before")
    add_span(home, 11, [("", "密码重置了吗", "same")] * 50 + [("card", "card", "maybe")])
    write_tsv(home / "dev.tsv", toy_rows(30, seed=4))
    results["broken"] = run("--validation", "dev.tsv")
    resolved = home.glob("root/artifacts/Resolver/model/*/matcher/weights.safetensors")
    results["resolved"] = max(resolved, key=os.path.getctime).read_bytes()
    (home / SPANS / "day-12.tsv").write_text("one column\nonly\n")
    re2("run", SPANS)
    results["status"], results["status page"] = re2("status", "--json"), re2("status")
    return results


def weights_in(home, component):
    """Of each of its executions that made a model, in their order."""
    files = home.glob(f"root/artifacts/{component}/model/*/matcher/weights.safetensors")
    return [file.read_bytes() for file in sorted(files, key=lambda file: int(file.parts[-3]))]


def weights_of(home, version):
    return (home / "root" / "models" / str(version) / "weights.safetensors").read_bytes()


def ran(result):
    return [name for name, step in result.json["steps"].items() if not step["cached"]]


def shown(run):
    artifacts = run.pods["model-report"].artifacts
    return Path(artifacts["verdict"].uri).read_text(), dict(artifacts["metrics"].metadata)


def test_kfp_loads_it_and_every_pod_has_the_volume_and_no_cache(compiled, home):
    assert components.load_component_from_file(str(compiled)).required_inputs == []
    pipeline = Compiled(compiled)
    for name, task in pipeline.tasks.items():
        (mount,) = pipeline.kubernetes(name).pvc_mount
        assert (mount.constant, mount.mount_path) == ("re2", str(home))
        assert not task.caching_options.enable_cache


def test_the_containers_push_a_model(first, home):
    assert set(first.pods) == set(first.compiled.tasks)
    root = Root(home / "root")
    assert '"seed": 7' in (root.models / "1" / "matcher.json").read_text()
    page, metrics = shown(first)
    assert "Pushed version 1" in page
    assert metrics["accuracy"] == open_run(root, first.id).verdict.value > metrics["floor"] == 0.7
    assert metrics["gate_pairs"] == len(GATE)


def test_a_pod_that_is_retried_after_its_work_does_not_repeat_it(first, home):
    assert first.retried.status == 0
    record = open_run(Root(home / "root"), first.id)
    assert (record.state, record.version) == ("pushed", 1)


def test_a_run_shows_each_component_and_logs_the_rest(nights, home):
    result, verdict = nights["second"], nights["second"].json
    assert (result.returncode, verdict["blessed"]) == (0, True), result.stderr
    assert re.findall(r"^(\w+) +[\d.]+ s$", result.stderr, re.MULTILINE) == [
        *("ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "Resolver", "Prepare"),
        *("DataGate", "Transform", "Trainer", "Evaluator", "ServingCheck", "Pusher", "Announce"),
    ]
    assert not re.search("INFO|WARNING|absl", result.stderr)
    for kind in ("label", "characters"):
        sizes = [part["size"] for part in verdict["slices"] if kind in part["name"]]
        assert sum(sizes) == verdict["examples"]
    assert not any(part["can_block"] for part in verdict["slices"])
    assert "INFO" in (home / "root" / "logs" / f"{verdict['run']}.log").read_text()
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
    assert (home / "announced").read_text() == "2"


def test_a_new_span_moves_the_window_and_training_starts_from_the_served_model(nights, home):
    second = nights["second"]
    assert (second.returncode, second.json["served_version"]) == (0, 2), second.stderr
    assert re.findall(r"Read 400 pairs from .+/(day-\S+)", second.stderr) == [
        "day-9.tsv",
        "day-10.tsv",
    ]
    cold, warm = nights["starts"]
    assert cold != warm == weights_of(home, 1)


def test_the_gates_pairs_are_neither_trained_on_nor_judged_if_an_earlier_night_did(nights, home):
    said, judged = nights["second"].stderr, nights["second"].json["examples"]
    assert re.search(r"Left \d+ pairs out of training", said)
    assert 0 < (left_out := len(GATE) + len(THINGS) - judged) <= len(THINGS)
    assert f"Left {left_out} of the gate's {len(GATE) + len(THINGS)} pairs out" in said
    gate = {pair_key(Pair(*row)) for row in GATE}
    trained_on = Records([f"{home}/root/artifacts/Transform/transformed_examples/*/Split-train/*"])
    assert len(keys := set(map(pair_key, trained_on))) > 500
    assert not keys & gate


def test_what_is_pushed_holds_no_pair_and_no_local_path(nights, home):
    files = [*home.glob("root/models/2/**/*"), *home.glob("root/withdrawn/2/**/*")]
    pushed = b"".join(file.read_bytes() for file in files if file.is_file())
    assert len(pushed) > 100_000
    texts = {text for row in toy_rows(400, 10) for text in row[:2]}
    assert [text for text in (home.name, "day-10", *texts) if text.encode() in pushed] == []


def test_unchanged_data_is_not_trained_on_again(nights):
    night = nights["too high"]
    assert not {"ExampleGen", "StatisticsGen", "Prepare", "Transform", "Trainer"} & {*ran(night)}
    assert not re.search("INFO|WARNING|absl", night.stderr)


def test_a_model_that_fails_a_check_is_refused_and_the_served_version_stays(nights):
    result, verdict = nights["too high"], nights["too high"].json
    assert (result.returncode, verdict["blessed"], verdict["served_version"]) == (3, False, 2)
    assert [check["name"] for check in verdict["checks"] if not check["passed"]] == ["floor"]
    assert "fails the floor check" in result.stderr
    assert nights["served after"] == nights["served before"]


def test_on_a_cluster_a_refused_run_fails_once_and_still_shows_why(nights):
    run = nights["too high on a cluster"]
    assert list(run.failures) == ["model-accepted"], run.failures
    last = run.pods["model-accepted"]
    assert (last.status, last.attempts) == (3, 1)
    assert "fails the floor check" in last.log
    page, metrics = shown(run)
    assert page.startswith("# Refused")
    assert "FAILED  floor" in page
    assert metrics["floor"] == 0.99 > metrics["accuracy"] == metrics["baseline_accuracy"] > 0.9


def test_pruning_takes_the_first_nights_artifacts_and_leaves_the_seconds(nights, home):
    runs, doomed = nights["status"].json["runs"], nights["prune"].json["paths"]
    first, second = ({os.path.relpath(u, home / "root") for u in r["artifacts"]} for r in runs[:2])
    assert {path for path in doomed if re.match(r"artifacts/\w+/\w", path)} == first - second
    assert any("Trainer" in path for path in first - second)


def test_a_rollback_becomes_the_baseline_and_takes_the_export_away(nights, home):
    assert nights["rollback"].returncode == 0
    assert "--allow rolled-back" in nights["rollback"].stderr
    assert weights_of(home, 1) == weights_of(home, 3) == nights["resolved"] != weights_of(home, 2)
    assert sorted(os.listdir(home / "root/serving/re2")) == ["1", "3"]


def test_anomalies_stop_the_run_before_training(nights):
    result = nights["broken"]
    assert (result.returncode, result.json["served_version"]) == (3, 3)
    kinds = [anomaly["kind"] for anomaly in result.json["anomalies"]]
    assert kinds == ["new-label", "empty-texts", "unknown-tokens", "rolled-back"]
    assert "In day-11.tsv, 5.7% of the texts are empty, against 0.0%" in result.stderr
    assert "Trainer" not in result.json["steps"]
    assert re.search(r"Read 30 pairs from .+/dev.tsv", result.stderr)


def test_after_the_metadata_is_lost_the_served_model_is_found_and_old_files_are_not(nights, home):
    assert "in the served model's data" in nights["broken"].stderr
    assert "ExampleGen" in ran(nights["broken"])
    assert not (home / STALE).exists()


def test_the_status_tells_the_story(nights):
    status, page = nights["status"].json, nights["status page"].stdout
    states = ["pushed", "pushed", "refused", "refused", "failed"]
    assert ([run["state"] for run in status["runs"]], status["served_version"]) == (states, 3)
    assert "rollback to 1" in page
    assert re.search(r"accuracy [\d.]+ on \d+ pairs \(95% interval .+ word overlap [\d.]+", page)
    assert re.findall(r"sha256:\w+  .+/(day-\S+)", page) == ["day-8.tsv", "day-9.tsv"]


def test_scoring_keeps_each_rows_identity_and_order_and_tells_of_a_cut(nights, re2, home):
    (home / "new").mkdir()
    texts = {"a.tsv": [("", ""), *(row[:2] for row in toy_rows(1200))], "b.tsv": [("x", "x")] * 3}
    texts["b.tsv"].append(("card", "my card " * 300 + "please"))
    for name, pairs in texts.items():
        rows = [(f"{number:05}", *pair) for number, pair in enumerate(pairs)]
        write_tsv(home / "new" / name, rows, ("ticket", "text_a", "text_b"))
    result = re2("score", "new", "--id", "ticket", "-o", "out.jsonl", "--artifacts", "bucket")
    assert result.returncode == 0, result.stderr
    assert re.search(r"truncated to \d+ tokens \(max_length\): 1\.", result.stderr)
    assert not list((home / "bucket").iterdir())
    answers = [json.loads(line) for line in (home / "out.jsonl").read_text().splitlines()]
    assert [(a["file"], a["row"], a["id"], a["text_a"], a["text_b"]) for a in answers] == [
        (name, number + 1, f"{number:05}", *pair)
        for name, pairs in texts.items()
        for number, pair in enumerate(pairs)
    ]
    expected = Matcher.load(home / "root" / "models" / "3").predict(texts["a.tsv"] + texts["b.tsv"])
    assert [a["label"] for a in answers] == [match.label for match in expected]
    assert [a["score"] for a in answers] == pytest.approx([m.score for m in expected], abs=1e-5)
    assert [a["truncated"] for a in answers] == [False] * (len(answers) - 1) + [True]
    graphs = [(home / "root/serving/re2" / v / "saved_model.pb").read_bytes() for v in "13"]
    assert graphs[0] == graphs[1]
