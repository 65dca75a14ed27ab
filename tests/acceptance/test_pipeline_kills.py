"""`kill -9` in the middle of a component, and two runs at once."""

import json
import subprocess
import sys
import time

import pytest
import yaml

from re2_keras import Matcher
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

# What shows that a component is in the middle of its work.
MIDWAY = {
    "ExampleGen": "artifacts/ExampleGen/examples/*/Split-train/beam-temp*/*",
    "Trainer": "checkpoints/**/training.checkpoint",
    "Pusher": "serving/..staging*/new/*",
}


@pytest.fixture
def start(tmp_path):
    config = TINY | {"model": TINY["model"] | {"dropout": 0.1}}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(config))
    write_tsv(tmp_path / "pairs.tsv", toy_rows(6000))
    processes = []

    def start_run(root="root"):
        options = ["pairs.tsv", "--config", "tiny.yaml", "--floor=0.8", "--root", root, "--json"]
        command = [sys.executable, "-m", "re2_keras", "pipeline", "run", *options]
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return processes[-1]

    yield start_run
    for process in processes:
        process.kill()
        process.wait()


def exists(root, pattern):
    try:
        return any(root.glob(pattern))
    except FileNotFoundError:
        return False


def assert_serves_its_model(root):
    assert [path.name for path in (root / "serving" / "re2").iterdir()] == ["1"]
    with EmbeddedServer(root / "serving" / "re2", port=0) as server, Client(server.address) as c:
        scores = [match.score for match in c.predict(toy_rows(20))]
    expected = Matcher.load(root / "models" / "1").predict(toy_rows(20))
    assert scores == pytest.approx([match.score for match in expected], abs=1e-5)


def test_the_same_command_finishes_the_job_as_if_never_killed(start, tmp_path):
    root, unbroken = tmp_path / "root", start("unbroken")
    for component, pattern in MIDWAY.items():
        process = start()
        while not exists(root, pattern):
            assert process.poll() is None, f"it ended before {component}: {process.stderr.read()}"
            if component != "Pusher":
                time.sleep(0.005)
        process.kill()
        said = process.communicate()[1]
        assert f"\n{component} " not in said, "it was killed too late"
        assert not exists(root, "serving/re2/*")
    assert "Resuming" in said

    output, said = start().communicate()
    steps = json.loads(output)["steps"]
    assert [name for name, step in steps.items() if not step["cached"]] == ["Pusher"], said
    assert_serves_its_model(root)
    assert [path.name for path in (root / "serving").iterdir()] == ["re2"]
    assert unbroken.wait() == 0
    first, second = (
        tmp_path / name / "models/1/weights.safetensors" for name in ("root", "unbroken")
    )
    assert first.read_bytes() == second.read_bytes()


def test_of_two_runs_at_once_one_is_turned_away_and_the_root_stays_whole(start, tmp_path):
    runs = [start(), start()]
    said = "".join(run.communicate()[1] for run in runs)
    assert sorted(run.returncode for run in runs) == [0, 1]
    assert "Another run is using" in said
    assert json.loads(start().communicate()[0])["state"] == "unchanged"
    assert_serves_its_model(tmp_path / "root")
