"""Slips that would give a wrong result to someone who reads no warning."""

import shutil

import pytest
from typer.testing import CliRunner

from re2_keras import Matcher
from re2_keras.__main__ import app
from re2_keras.config import resolve_config
from re2_keras.data.layouts.splits import read_pairs_to_judge
from re2_keras.data.pair import DEV, TRAIN, Pair, ReadOptions
from re2_keras.data.training_data import read_training_data
from re2_keras.distill.sources import TransferSources
from re2_keras.errors import DataError
from re2_keras.inference.trained_model import load_trained_model
from re2_keras.model_folder.manifest import config_of
from re2_keras.model_folder.training_digest import TrainingDigest
from re2_keras.tasks.classification import Classification
from re2_keras.training.prepare import prepare
from tests.released.stored import FORMAT1
from tests.toy import intent_rows, scored_rows, toy_rows, write_tsv


def read(rows, validation=None, **options):
    return read_training_data(resolve_config(**options), rows, ReadOptions(), {DEV: validation})


def re2(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_a_model_is_not_measured_on_the_pairs_that_it_was_trained_on(model_dir, tmp_path, caplog):
    matcher, rows = Matcher.load(model_dir), toy_rows(600)
    held_back = [pair[:3] for pair in read(rows).splits[DEV]]
    saved_anew = write_tsv(tmp_path / "copy.tsv", rows[::-1])
    assert matcher.evaluate(saved_anew) == pytest.approx(matcher.evaluate(held_back))
    assert f"only the {len(held_back)} of 600 pairs" in caplog.text
    assert matcher.evaluate(rows, split="all")["ece"] != matcher.evaluate(held_back)["ece"]
    with pytest.raises(DataError, match="was trained on"):
        matcher.evaluate([row for row in rows if row not in held_back])


@pytest.mark.parametrize("mined", [False, True])
def test_a_digest_knows_the_training_file_and_no_other(mined):
    pairs = [Pair(f"question {number}", f"answer {number % 7}") for number in range(2000)]
    digest = TrainingDigest.of(pairs[:950], mined=mined)
    assert digest.is_of(pairs[:1000])
    assert not digest.is_of(pairs[930:])
    assert not any(digest.is_of([pair]) for pair in pairs[:100])


def test_a_digest_knows_the_rows_that_its_pairs_were_mined_from():
    known, new = intent_rows(20)[::2], intent_rows(20)[1::2]
    digest = TrainingDigest.of(read(known).splits[TRAIN], mined=True)
    judged = (read_pairs_to_judge(rows, ReadOptions(), None, "intents") for rows in (known, new))
    assert list(map(digest.is_of, judged)) == [True, False]


def test_a_report_is_not_written_into_the_model_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT1 / "classification", tmp_path / "model"))
    result = re2("evaluate", ".", write_tsv(tmp_path / "test.tsv", toy_rows(8)))
    assert result.exit_code == 0, result.output
    assert list(tmp_path.rglob("*.html")) == [tmp_path / "model.report.html"]


@pytest.mark.parametrize("row", [("🍕🍕🍕", "🚗🚗🚗", 0), ("ฉันทำบัตรหาย", "วันนี้อากาศดี", 0)])
def test_a_file_that_the_model_cannot_read_gets_no_scores(row, tmp_path):
    mixed = write_tsv(tmp_path / "mixed.tsv", [row] * 20 + toy_rows(60))
    assert re2("predict", "similarity-en", mixed).exit_code == 0
    file = write_tsv(tmp_path / "pairs.tsv", [row] * 20)
    result = re2("predict", "similarity-en", file, "-o", tmp_path / "scores.csv")
    assert "cannot read these texts" in f"{result.output}{result.exception}"
    assert not (tmp_path / "scores.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("taught", [False, True])
def test_a_fine_tuned_model_scores_only_the_scripts_that_it_was_taught(taught, tmp_path):
    russian = [(f"карта {number}", "завтра тепло", "different") for number in range(20)]
    trained, config = load_trained_model("similarity-en"), config_of("similarity-en")
    for rows in (russian if taught else [], []):  # and a later night goes on from that model
        pairs = [Pair(*row) for row in toy_rows(40) + rows]
        settings = resolve_config(init=config, task="classification")
        trained = prepare(settings, pairs, [], None, trained)
    Matcher(trained).save(tmp_path / "model")
    result = re2("predict", tmp_path / "model", write_tsv(tmp_path / "pairs.tsv", russian))
    assert (result.exit_code == 0) == taught
    assert ("not in its language" in f"{result.output}{result.exception}") != taught


@pytest.mark.parametrize("twin", ["same.", "\uff53ame", "Same。"])
def test_labels_that_look_alike_are_one_class_but_in_a_stored_model(twin):
    labels = ["same"] * 5 + [twin] * 2 + ["different"] * 5
    assert Classification.from_labels(labels, None).classes == ("different", "same")
    stored = Classification(classes=("different", "same", twin), positive="same")
    assert stored.targets(["same", twin]).tolist() == [1, 2]


def test_a_score_far_off_the_scale_stops_training_unless_the_task_is_named():
    rows = [*scored_rows(100), ("card", "no answer", 999)]
    with pytest.raises(DataError, match=r"some are '999'.*--task regression"):
        read(rows)
    assert sum(map(len, read(rows, task="regression").splits.values())) == 101


def test_distillation_does_not_train_on_the_labels_of_excluded_pairs():
    rows = [(f"card {number}", f"parcel {number}", number % 2) for number in range(40)]
    data = read(rows, validation=[("a", "b", 0), ("c", "d", 1)])
    test = [(b.upper(), a) for a, b, _ in rows[:10]]
    kept = TransferSources(exclude=[test]).without_excluded(data).splits[TRAIN]
    assert [pair[:2] for pair in kept] == [row[:2] for row in rows[10:]]
