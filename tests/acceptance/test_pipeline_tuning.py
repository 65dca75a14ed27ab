"""`--tune`, the nights after it, and `--init` in real TFX runs, here and in containers."""

import json
import shutil

import keras_tuner
import pytest
import yaml

from re2_keras.model_folder.stored_model import read_model
from re2_pipeline import Root
from re2_pipeline.root.releases import model_digest, read_release
from re2_pipeline.root.runs import all_runs
from tests.kubeflow_pods import ClusterRun, Compiled
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

# Too low for so short a run, so that the default space has something to find.
TIMID = TINY | {"training": {"epochs": 3, "batch_size": 32, "learning_rate": 0.002}}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "spans").mkdir()
    write_tsv(tmp_path / "spans" / "1.tsv", toy_rows(900, 1))
    (tmp_path / "timid.yaml").write_text(yaml.safe_dump(TIMID))
    return Root(tmp_path / "root")


def searched(root):
    """The first version's search, once it is known to have been a good one."""
    manifest = read_model(root.models / "1").manifest
    tuning, scores = manifest.tuning, [trial.dev_metric for trial in manifest.tuning.trials]
    assert len(scores) == 4
    assert manifest.dev_metrics["accuracy"] == max(scores) >= scores[0]
    chosen = tuning.chosen.settings
    assert manifest.config.training.learning_rate == chosen["training.learning_rate"]
    assert f"{tuning.best} (chosen)" in (root.reports / "1.html").read_text()
    assert not root.checkpoints.exists()
    return tuning


def assert_reused(root, tuning):
    later = read_model(root.models / "2").manifest
    assert later.tuning == tuning.model_copy(update={"reused": True})
    assert later.config.training.learning_rate == tuning.chosen.settings["training.learning_rate"]
    assert later.config.model.dropout == tuning.chosen.settings["model.dropout"]
    assert read_release(root, 2).provenance.origin.started_from == read_release(root, 1).digest
    assert "Tuner" not in all_runs(root)[-1].steps


def test_a_search_is_no_worse_than_the_defaults_and_the_next_night_reuses_it(
    root, fork_re2, tmp_path
):
    def run(*options, root="root"):
        settings = "--config", "timid.yaml", "--floor", "0", "--tolerance", "1"
        result = fork_re2(
            "pipeline", "run", "spans", "--root", root, *settings, *options, cwd=tmp_path
        )
        assert result.returncode == 0, result.stderr
        return result.stderr

    said = run("--tune", "4")
    assert "Resuming from the checkpoint" in said.partition("\nTuner ")[2]
    tuning = searched(root)
    run(root="untuned")
    untuned = read_model(tmp_path / "untuned" / "models" / "1").manifest
    assert untuned.dev_metrics["accuracy"] == tuning.trials[0].dev_metric

    (best,) = root.artifacts.glob("Tuner/best_hyperparameters/*/best_hyperparameters.txt")
    for_others = keras_tuner.HyperParameters.from_config(json.loads(best.read_text()))
    assert for_others.values == tuning.chosen.settings

    write_tsv(tmp_path / "spans" / "2.tsv", toy_rows(300, 2))
    run()
    assert_reused(root, tuning)


def test_the_containers_search_from_a_model_and_then_skip_the_tuner(
    root, fork_re2, model_dir, tmp_path
):
    """`init` is not there when the pipeline is compiled, and gives it its architecture."""
    (tmp_path / "space.yaml").write_text(
        "training: {learning_rate: [1e-4, 3e-3]}\nmodel: {dropout: [0, 0.1]}"
    )
    gate = write_tsv(tmp_path / "gate.tsv", toy_rows(100, 3))
    result = fork_re2(
        *("pipeline", "compile", tmp_path / "spans", "--root", root.path, "--mount", tmp_path),
        *("--image", "re2:1", "--init", tmp_path / "start", "--epochs", "1", "--tolerance", "1"),
        *("--tune", "4", "--space", "space.yaml", "--gate", gate, "--floor", "0"),
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stderr
    shutil.copytree(model_dir, tmp_path / "start")
    compiled = Compiled(tmp_path / "pipeline.yaml")

    first = ClusterRun(compiled, tmp_path / "pods").run()
    assert first.failures == {}
    tuning = searched(root)
    assert read_model(root.models / "1").vocabulary == read_model(model_dir).vocabulary
    assert read_release(root, 1).provenance.origin.init == model_digest(model_dir)
    assert "Fine-tuning at a learning rate" in first.pods["prepare"].log

    write_tsv(tmp_path / "spans" / "2.tsv", toy_rows(300, 2))
    assert ClusterRun(compiled, tmp_path / "pods", {"tune": ""}).run().failures == {}
    assert_reused(root, tuning)
