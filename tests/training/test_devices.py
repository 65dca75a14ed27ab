import json

import pytest

from re2_keras.config import Cluster, Devices
from re2_keras.errors import UsageError

JOBS = {"worker": ["b:1", "c:1"], "chief": ["a:1"]}


@pytest.mark.parametrize(("job", "index", "rank"), [("chief", 0, 0), ("worker", 1, 2)])
def test_the_chief_comes_first_in_a_cluster(monkeypatch, job, index, rank):
    config = {"cluster": JOBS, "task": {"type": job, "index": index}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert Devices().cluster() == Cluster(3, rank)
    assert Devices(strategy="one-device").cluster() == Cluster(1, 0)


@pytest.mark.parametrize(
    "config",
    [
        "{",
        "[]",
        json.dumps({"cluster": JOBS}),
        json.dumps({"cluster": JOBS, "task": {"type": "worker", "index": 2}}),
        json.dumps({"cluster": {"worker": ["a", "b"]}, "task": {"type": "worker", "index": 0}}),
    ],
)
def test_a_wrong_tf_config_is_explained(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(UsageError, match="TF_CONFIG must name this process"):
        Devices().cluster()
