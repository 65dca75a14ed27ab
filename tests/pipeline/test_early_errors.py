"""What another machine lacks is said before any work is done."""

import json

import pytest
from typer.testing import CliRunner

from re2_keras.__main__ import app
from re2_keras.errors import RE2Error, UsageError
from re2_pipeline.environment.venv import create_venv
from re2_pipeline.runners import container
from re2_pipeline.storage import SCHEMES
from tests.toy import toy_rows, write_tsv


@pytest.mark.parametrize(
    "command",
    [
        "pipeline run store://bucket/spans --root root",
        "pipeline run pairs.tsv --root root --gate store://bucket/gate.tsv",
        "pipeline run pairs.tsv --root root --artifacts store://bucket/artifacts",
        "pipeline run pairs.tsv --root store://bucket/root",
        "pipeline compile store://bucket/spans --root /mnt/re2/root --image re2",
        "pipeline score store://bucket/new --root root -o out.csv",
        "train pairs.tsv -o store://bucket/model",
        "train pairs.tsv -o model --checkpoints store://bucket/checkpoints",
    ],
)
def test_an_address_that_cannot_be_opened_is_refused(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = write_tsv(tmp_path / "pairs.tsv", toy_rows(50))
    with pytest.raises(UsageError, match=r"store://.*[Mm]ount"):
        CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert list(tmp_path.iterdir()) == [pairs]


@pytest.mark.slow
def test_the_allowed_addresses_are_those_that_tensorflow_opens():
    import tensorflow as tf

    assert set(SCHEMES) == set(tf.io.gfile.get_registered_schemes()) - {""}


@pytest.mark.slow
def test_a_missing_device_stops_a_run_before_its_first_step(fork_re2, tmp_path):
    pairs, root = write_tsv(tmp_path / "pairs.tsv", toy_rows(300)), tmp_path / "root"
    options = ["--root", root, "--strategy", "mirrored"]
    result = fork_re2("pipeline", "run", pairs, *options, env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 2
    assert "found no GPU, since CUDA_VISIBLE_DEVICES" in result.stderr
    assert not root.exists()


@pytest.mark.parametrize("step", [container.node, container.accept])
def test_a_kubeflow_that_does_not_fill_in_the_runs_id_is_named(step, tmp_path):
    given = {"root": str(tmp_path), "run_id": "{{$.pipeline_job_uuid}}"}
    with pytest.raises(UsageError, match=r"Upgrade it to 2\.5"):
        step(json.dumps({"inputs": {"parameterValues": given}}))


def test_a_missing_compiler_is_named_before_anything_is_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RE2Error, match=r"apt install g\+\+"):
        create_venv(tmp_path / "venv", tmp_path / "toolchain", [])
    assert not list(tmp_path.iterdir())
