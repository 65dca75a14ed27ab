"""The commands, killed while they train, and as several processes."""

import subprocess
import time

import numpy as np
import pytest
import yaml

from re2_keras import Matcher
from re2_serving.server.saved_model import SavedModelServable
from tests.cluster import loopback_cluster, started
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

RE2 = ["-m", "re2_keras"]
DATA = ["pairs.tsv", "--config", "tiny.yaml"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tsv(tmp_path / "pairs.tsv", toy_rows(1500))
    config = TINY | {"model": TINY["model"] | {"dropout": 0.05}}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(config))


def kill_once_there_is(checkpoint, process):
    while not checkpoint.exists():
        assert process.poll() is None, "it ended before it could be killed"
        time.sleep(0.01)
    process.kill()
    process.wait()


def assert_equal_models(first, second):
    weights = (Matcher.load(folder).model.get_weights() for folder in (first, second))
    np.testing.assert_equal(*weights)


def test_a_killed_training_resumes_to_the_same_model(run_re2, tmp_path):
    with started([*RE2, "train", *DATA, "-o", "killed"]) as process:
        kill_once_there_is(tmp_path / ".killed.checkpoints" / "training.checkpoint", process)
    assert not (tmp_path / "killed").exists()
    assert "Resuming" in run_re2("train", *DATA, "-o", "killed").stderr
    assert "Resuming" not in run_re2("train", *DATA, "-o", "unbroken").stderr
    assert_equal_models("killed", "unbroken")
    assert not list(tmp_path.glob(".*"))


def test_workers_that_lose_one_stop_and_resume_from_the_chiefs_checkpoint(tmp_path):
    def workers(name):
        return (
            started([*RE2, "train", *DATA, "-o", f"{name}{rank}"], env, stderr=subprocess.PIPE)
            for rank, env in enumerate(loopback_cluster())
        )

    first, second = workers("killed")
    with first as chief, second as other:
        kill_once_there_is(tmp_path / ".killed0.checkpoints" / "training.checkpoint", other)
        assert "Another worker has stopped" in chief.communicate(timeout=300)[1]
    for name in ("killed", "unbroken"):
        first, second = workers(name)
        with first as chief, second as other:
            said = [process.communicate(timeout=300)[1] for process in (chief, other)]
            assert (chief.returncode, other.returncode) == (0, 0), said
        assert ["Resuming" in text for text in said] == [name == "killed"] * 2
    assert_equal_models("killed0", "unbroken0")
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"killed0", "unbroken0"}


def test_the_trainer_trains_with_a_worker_and_survives_a_kill(run_re2, tmp_path):
    run, root = ["pipeline", "run", *DATA, "--floor=0.8", "--root", "root"], tmp_path / "root"
    work, (first, second) = [*RE2, "pipeline", "worker", "--root", "root"], loopback_cluster()
    with started([*RE2, *run], first) as pipeline, started(work, second) as worker:
        kill_once_there_is(root / "checkpoints" / "training.checkpoint", pipeline)
        # Had the Trainer's child outlived it, the two would have finished.
        assert worker.wait(300) != 0
    with started(work, second) as worker:
        result = run_re2(*run, env=first)
        assert result.returncode == 0, result.stderr
        assert worker.wait(60) == 0
    assert "Worker 1 of 2" in result.stderr
    assert "Resuming" in result.stderr
    assert not list(root.glob("checkpoints/*"))
    assert list(root.glob("artifacts/Trainer/model_run/*/events.*"))

    servable = SavedModelServable(1, root / "serving" / "re2" / "1", 1)
    text_a, text_b, labels = np.array(toy_rows(50, seed=1), object).T
    texts = {"text_a": text_a, "text_b": text_b}
    scores = servable.run(servable.signature("serving_default"), texts)["score"]
    assert np.mean((scores > 0.5) == (labels == "same")) > 0.9
