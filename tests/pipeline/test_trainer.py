import random
import sys

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.config import Devices
from re2_keras.errors import UsageError
from re2_keras.inference.trained_model import save_trained_model
from re2_keras.model_folder.trials import Tuning
from re2_keras.training.distribution import Distribution
from re2_keras.training.step import TrainingStep
from re2_keras.training.tuning_options import TuningOptions
from re2_pipeline.storage import read_record
from re2_pipeline.training import job as trainer_job
from re2_pipeline.training.blocks import RecordBlocks
from re2_pipeline.training.job import run_in_child
from tests.cluster import loopback_cluster
from tests.forks import forked_python
from tests.pipeline.components import write_records
from tests.toy import TINY, ranking_rows, toy_rows, untrained


def contents(blocks):
    return [(b.ids_a.values.tolist(), b.ids_b.values.tolist(), b.gold) for b in blocks]


def job_in(folder, trained, train_files, dev_files, **devices):
    save_trained_model(trained, folder / "untrained")
    names = ("untrained", "checkpoints", "tensorboard", "matcher", "export")
    return trainer_job.Job(
        devices=Devices(**devices),
        train_files=train_files,
        dev_files=dev_files,
        **{name: str(folder / name) for name in names},
    )


def test_blocks_are_small_fair_samples_however_the_records_lie(tmp_path):
    trained, pairs = untrained(sorted(toy_rows(1000), key=lambda row: row[2]))
    pairs = [pair._replace(group=pair.label) for pair in pairs]
    shuffled = random.Random(0).sample(pairs, len(pairs))
    blocks, others = (
        RecordBlocks(
            write_records(tmp_path / name, rows, trained.tokenizer, n), trained.task, 20_000
        )
        for name, rows, n in (("sorted", pairs, 1), ("shuffled", shuffled, 3))
    )
    assert contents(blocks) == contents(others)
    assert sum(map(len, blocks)) == 1000
    assert max(map(len, blocks)) < 150
    for block in list(blocks)[:-1]:
        assert 0.3 < np.mean(np.array(block.gold.labels) == "same") < 0.7


def test_a_query_is_whole_in_its_block_and_in_a_sample(tmp_path):
    trained, pairs = untrained(ranking_rows(100), TINY | {"task": "ranking"})
    files = write_records(tmp_path / "records", pairs, trained.tokenizer, shards=3)
    blocks = RecordBlocks(files, trained.task, 10_000)
    assert len(blocks) > 5
    assert all(len(block) == 5 * len(set(block.gold.groups)) for block in blocks)
    sample = blocks.sample(12)
    assert (len(sample), len({pair.group for pair in sample})) == (15, 3)
    assert set(sample) < set(pairs)


@pytest.mark.slow
def test_a_job_measures_all_of_dev_and_reports_on_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer_job, "_PAIRS_IN_REPORT", 20)
    monkeypatch.setattr(trainer_job, "export_saved_model", lambda *_, **__: None)
    trained, pairs = untrained(toy_rows(300), TINY | {"training": {"max_steps": 3}})
    train = write_records(tmp_path / "train", pairs[:200], trained.tokenizer)
    dev = write_records(tmp_path / "dev", pairs[200:], trained.tokenizer)
    job_in(tmp_path, trained, train, dev).run(Distribution())

    matcher = Matcher.load(tmp_path / "matcher")
    measured = matcher.evaluate([pair[:3] for pair in pairs[200:]])
    assert matcher.dev_metrics == pytest.approx(measured, abs=1e-3)
    assert "metrics are of all 100 pairs" in (tmp_path / "report.html").read_text()
    assert list((tmp_path / "tensorboard").glob("events.*"))
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.slow
def test_a_mistake_in_the_training_process_is_the_trainers(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", forked_python())
    job = job_in(tmp_path, untrained(toy_rows(10))[0], [], [], strategy="mirrored")
    with pytest.raises(UsageError, match=r"^--strategy mirrored found no GPU"):
        run_in_child(job)
    assert not list((tmp_path / "checkpoints").iterdir())


def test_the_chief_cannot_be_a_worker(run_re2, tmp_path):
    result = run_re2("pipeline", "worker", "--root", tmp_path, env=loopback_cluster()[0])
    assert result.returncode == 2
    assert "Run `re2 pipeline run` here" in result.stderr


def test_a_worker_fetches_the_tokenizer_for_itself(matcher, model_dir):
    import tensorflow as tf

    from re2_keras.data.pair import EXAMPLE_FIELDS
    from re2_pipeline.components.transform import preprocessing_fn

    inputs = dict.fromkeys(EXAMPLE_FIELDS, tf.constant([["card problem"]]))
    ids = preprocessing_fn(inputs, {"matcher": model_dir.as_uri()})["ids_a"]
    assert ids.to_list() == matcher.tokenizer.ragged(["card problem"]).to_list()


@pytest.mark.slow
def test_the_trainer_takes_the_best_trials_weights_without_a_step(tmp_path, monkeypatch):
    trained, pairs = untrained(toy_rows(100), TINY | {"training": {"max_steps": 2}})
    files = write_records(tmp_path / "pairs", pairs, trained.tokenizer)
    job = job_in(tmp_path, trained, files, files)
    shared = job.model_dump(exclude={"matcher", "export", "tuning"})
    search = trainer_job.TuningJob(**shared, tune=TuningOptions(trials=2), results=str(tmp_path))
    # As another process gets it.
    (tmp_path / "job.json").write_text(search.model_dump_json())
    trainer_job._read(str(tmp_path / "job.json")).run(Distribution())

    tuning = read_record(str(tmp_path), Tuning)
    monkeypatch.delattr(TrainingStep, "__call__")
    monkeypatch.setattr(trainer_job, "export_saved_model", lambda *_, **__: None)
    job.model_copy(update={"tuning": tuning}).run(Distribution())
    best = max(trial.dev_metric for trial in tuning.trials)
    assert Matcher.load(tmp_path / "matcher").dev_metrics["accuracy"] == best
    assert not (tmp_path / "checkpoints").exists()
