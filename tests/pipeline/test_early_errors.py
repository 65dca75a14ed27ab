"""What another machine lacks is said before any work is done."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from re2_keras.__main__ import app
from re2_keras.errors import RE2Error, UsageError
from re2_pipeline.environment.managed import copy_of_this_build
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


@pytest.mark.parametrize(
    ("first", "compiler"), [("--build=0123abcd", "build 0123abcd"), ("node", "an earlier release")]
)
def test_a_pod_refuses_a_pipeline_that_other_code_compiled(first, compiler):
    with pytest.raises(UsageError, match=f"compiled by {compiler}.*`re2 pipeline compile` again"):
        container.run_step(first, "{}")


def test_the_managed_environments_copy_of_the_code_is_the_same_build(tmp_path):
    build = copy_of_this_build(tmp_path)
    assert {"re2_keras", "re2_pipeline", "re2_serving"} <= set(os.listdir(build))
    code = "from re2_pipeline.environment import managed as m; print(m.__file__, m.build_digest())"
    environment = os.environ | {"PYTHONPATH": str(build)}
    said = subprocess.check_output([sys.executable, "-P", "-c", code], env=environment, text=True)
    assert said.startswith(str(build))
    assert said.split()[-1] == build.name


def test_a_missing_compiler_is_named_before_anything_is_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RE2Error, match=r"apt install g\+\+"):
        create_venv(tmp_path / "venv", tmp_path / "toolchain", [])
    assert not list(tmp_path.iterdir())
