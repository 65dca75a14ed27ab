"""The engine is what `Matcher` and the commands answer with, wherever it can be."""

import logging
import os
import pickle
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from re2_keras import Matcher, RE2Error, runtime
from re2_keras.engine import engine
from re2_keras.engine.matches import match_maker
from re2_keras.model_folder.stored_model import write_model
from re2_keras.results import matches_from
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression
from re2_keras.utils.cpus import usable_cpus
from tests.engine.models import random_model
from tests.toy import HARD_PAIRS, write_tsv

RELEASED = Path(__file__).parents[1] / "data" / "format1"
ANSWERING = """
import pickle, sys
from re2_keras import Matcher

def imported():
    return {name.partition(".")[0] for name in sys.modules}

Matcher.load("model").predict([("a b", "b")])
assert not imported() & {"asyncio", "rich", "typer", "yaml"}, imported()
from re2_keras.__main__ import app

matcher = pickle.loads(pickle.dumps(Matcher.load("model")))
assert matcher.predict([("a b", "b")])[0].score == matcher.rank("a b", ["b"])[0].score
assert matcher.explain("a b", "b").tokens_a == ["a", "b"]
matcher.save("copy")
app("predict copy pairs.tsv -o answers.csv".split(), standalone_mode=False)
app("explain copy a b -o why.html".split(), standalone_mode=False)
assert not imported() & {"keras", "tensorflow", "scipy", "sklearn", "pandas"}, imported()
assert "accuracy" in matcher.evaluate("pairs.tsv")
app("evaluate copy pairs.tsv".split(), standalone_mode=False)
assert not imported() & {"keras", "tensorflow"}
"""


def scores(matcher):
    return [match.score for match in matcher.predict(HARD_PAIRS)]


def test_answering_imports_neither_tensorflow_nor_keras(tmp_path):
    write_model(random_model({"embedding_dim": 4, "vector_size": 3}), tmp_path / "model")
    write_tsv(tmp_path / "pairs.tsv", [(f"a b {n}", f"c d e {n}", "xyz"[n % 3]) for n in range(30)])
    subprocess.run([sys.executable, "-c", ANSWERING], cwd=tmp_path, check=True)
    assert {"answers.csv", "why.html", "report.html"} < {file.name for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "task",
    [
        Regression(lowest=1, highest=5, slope=2, offset=-1),
        Classification(classes=("a", "b", "c"), positive=None),
        Classification(classes=("a", "b", "c"), positive="c", slope=2, offsets=(1, 0, -1)),
        Classification(classes=("a", "b"), positive="a", threshold=0.3, slope=2, offsets=(1, 0)),
        Ranking(pointwise=Classification(classes=("a", "b"), positive="b", threshold=0.61)),
    ],
)
def test_a_match_is_that_of_the_tasks_outputs(task):
    logits = np.random.default_rng(0).normal(size=(50, task.num_outputs)).astype(np.float32)
    logits[:10] *= 1e4
    for row, expected in zip(logits.tolist(), matches_from(task.outputs(logits)), strict=True):
        for name, value in asdict(match_maker(task)(row, None, None)).items():
            assert value == pytest.approx(getattr(expected, name), abs=1e-6), name


def test_a_precision_is_stored_with_a_model_only_when_it_is_asked_for(tmp_path, monkeypatch):
    write_model(random_model(), exact := tmp_path / "exact")
    Matcher.load(exact, precision="int8").save(fast := tmp_path / "fast")
    assert scores(Matcher.load(exact)) != scores(Matcher.load(fast))
    assert scores(Matcher.load(exact)) == scores(Matcher.load(fast, precision="float32"))
    expected = scores(Matcher.load(fast))
    monkeypatch.setenv("RE2_PRECISION", "int8")
    assert scores(Matcher.load(exact)) == expected
    with pytest.raises(RE2Error, match="float32 or int8"):
        Matcher.load(exact, precision="int4")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "150000 100000"}, 2),
        ({"pod/cpu.max": "300000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "20000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_threads(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "0::/pod/box"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cpus(tmp_path) == expected


def test_the_answers_follow_the_keras_weights_whenever_they_change(model_dir, tmp_path):
    matcher = Matcher.load(model_dir)
    before, bias = scores(matcher), matcher.model.weights[-1]
    assert scores(matcher) == before
    for step in ([3, 0], [0, 9]):
        bias.assign_add(np.array(step, np.float32))
        copy = pickle.loads(pickle.dumps(matcher))
        matcher.save(tmp_path / "model")
        assert scores(matcher) == scores(copy) == scores(Matcher.load(tmp_path / "model")) != before
        before = scores(matcher)


@pytest.mark.slow
def test_tensorflow_answers_where_the_engine_cannot_and_says_so_once(
    model_dir, caplog, monkeypatch
):
    expected = scores(Matcher.load(model_dir))
    runtime._say_why.cache_clear()
    caplog.set_level(logging.INFO, "re2_keras")
    for _ in range(2):
        Matcher.load(RELEASED / "esim" / "model")
    monkeypatch.setattr(engine, "find_spec", lambda name: None)
    for _ in range(2):
        assert scores(Matcher.load(model_dir)) == pytest.approx(expected, abs=1e-5)
    said = [record for record in caplog.records if "TensorFlow answers" in record.message]
    assert [record.levelname for record in said] == ["INFO", "WARNING"]
    assert "only RE2" in said[0].message
    assert "C compiler" in said[1].message
