"""The compiled Kubeflow pipeline, each container run as a process of its own."""

import random
from pathlib import Path

import pytest
import yaml
from kfp import components

from re2_keras import Matcher
from re2_pipeline.root.folder import Root
from re2_pipeline.root.runs import open_run
from tests.kubeflow_pods import ClusterRun, Compiled
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    return tmp_path_factory.mktemp("shared volume")


@pytest.fixture(scope="module")
def file(fork_re2, volume, tmp_path_factory):
    laptop = tmp_path_factory.mktemp("laptop")
    (laptop / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    result = fork_re2(
        *("pipeline", "compile", volume / "pairs.tsv", "--root", volume / "root"),
        *("--mount", volume, "--image", "re2:1", "--config", "tiny.yaml", "--runner", "kubeflow"),
        cwd=laptop,
    )
    assert result.returncode == 0, result.stderr
    assert not list(volume.iterdir())
    (laptop / "tiny.yaml").unlink()
    return laptop / "pipeline.yaml"


@pytest.fixture(scope="module")
def first(file, volume, tmp_path_factory):
    write_tsv(volume / "pairs.tsv", toy_rows(900))
    return ClusterRun(Compiled(file), tmp_path_factory.mktemp("pods"), {"seed": "7"}).run()


def shown(run):
    artifacts = run.pods["model-report"].artifacts
    return Path(artifacts["verdict"].uri).read_text(), dict(artifacts["metrics"].metadata)


def test_kfp_loads_it_and_every_pod_has_the_volume_and_no_cache(file, volume):
    assert components.load_component_from_file(str(file)).required_inputs == []
    compiled = Compiled(file)
    for name, task in compiled.tasks.items():
        (mount,) = compiled.kubernetes(name).pvc_mount
        assert (mount.constant, mount.mount_path) == ("re2", str(volume))
        assert not task.caching_options.enable_cache


def test_the_containers_push_a_model(first, volume):
    assert first.failures == {}
    assert set(first.pods) == set(first.compiled.tasks)
    root = Root(volume / "root")
    assert root.served_version() == 1
    assert Matcher.load(root.models / "1").evaluate(toy_rows(200, seed=1))["accuracy"] > 0.95
    assert '"seed": 7' in (root.models / "1" / "matcher.json").read_text()
    page, metrics = shown(first)
    assert "Pushed version 1" in page
    assert metrics["accuracy"] == open_run(root, first.id).verdict.value > metrics["floor"]


def test_a_pod_that_is_retried_after_its_work_does_not_repeat_it(first, volume):
    assert first.run_pod("pusher").status == 0
    record = open_run(Root(volume / "root"), first.id)
    assert (record.state, record.version) == ("pushed", 1)


def test_a_worse_run_fails_once_and_still_shows_why(first, file, volume, tmp_path):
    rows = toy_rows(900)
    labels = random.Random(0).sample([row[2] for row in rows], len(rows))
    shuffled = [(*row[:2], label) for row, label in zip(rows, labels, strict=True)]
    parameters = {
        "data": str(write_tsv(volume / """it's "new" $HOME.tsv""", shuffled)),
        "gate": str(write_tsv(volume / "gate.tsv", toy_rows(100, seed=2))),
        "epochs": "1",
        "floor": "0.1",
    }
    run = ClusterRun(Compiled(file), tmp_path, parameters).run()
    assert list(run.failures) == ["model-accepted"], run.failures
    last = run.pods["model-accepted"]
    assert (last.status, last.attempts) == (3, 1)
    assert "fails the baseline check" in last.log
    page, metrics = shown(run)
    assert page.startswith("# Refused")
    assert "FAILED  baseline" in page
    assert metrics["floor"] == 0.1 < metrics["accuracy"] < 0.9 < metrics["baseline_accuracy"]
    root = Root(volume / "root")
    verdict = open_run(root, run.id).verdict
    assert [check.name for check in verdict.checks if not check.passed] == ["baseline"]
    assert verdict.baseline > 0.95
    assert root.served_version() == 1
