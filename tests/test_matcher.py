import json
import random
import shutil
from pathlib import Path

import pytest

from re2_keras import Index, Matcher, RE2Error
from tests.conftest import PROJECT
from tests.containers import CONTAINERS
from tests.toy import TINY, toy_rows, write_tsv


def scores(matches):
    return [match.score for match in matches]


def test_it_learns_and_names_its_outputs(matcher):
    assert matcher.evaluate(toy_rows(200, seed=1))["accuracy"] > 0.95
    [match] = matcher.predict([("card problem", "where is my card")])
    assert match.label == "same"
    assert match.score == match.confidence == match.probabilities["same"]
    assert sum(match.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("count", [0, 1, 7, 129])
def test_n_rows_in_give_n_results_in_order(matcher, count):
    rows = toy_rows(count, seed=2)
    together = scores(matcher.predict(rows))
    assert together == pytest.approx([matcher.predict([row])[0].score for row in rows], abs=1e-5)


def test_empty_and_long_neighbours_change_nothing(matcher):
    pairs = [("where is my", "help"), ("", "card"), ("card", ""), ("", ""), ("card " * 500, "so")]
    alone = [matcher.predict([pair])[0].score for pair in pairs]
    assert scores(matcher.predict(pairs)) == pytest.approx(alone, abs=1e-5)
    assert all(0 <= score <= 1 for score in alone)


@pytest.mark.parametrize("pairs", [("ab", "cd"), [("a",)], [("a", None)]])
def test_what_is_not_a_list_of_pairs_is_refused(matcher, pairs):
    with pytest.raises(RE2Error, match="list of pairs"):
        matcher.predict(pairs)


def test_every_container_gives_the_scores_of_a_list_of_tuples(matcher):
    rows = toy_rows(3, seed=4)
    expected, metrics = matcher.predict(rows), matcher.evaluate(rows)
    for make in CONTAINERS.values():
        assert matcher.predict(make(rows)) == expected
        assert matcher.evaluate(make(rows)) == metrics
    answers = [row[1] for row in rows]
    assert matcher.rank("my card", {"answer": answers}) == matcher.rank("my card", answers)


@pytest.mark.slow
def test_a_saved_model_remembers_its_records_and_its_guessed_positive_label(tmp_path):
    names = {"same": "A", "different": "B"}
    records = [
        {"name": a, "cost": n, "offer": a if label == "same" else b, "label": names[label]}
        for n, (a, b, label) in enumerate(toy_rows(90))
        if label == "same" or n % 3
    ]
    options = {"text_a": ["name", "cost"], "text_b": "offer", "max_steps": 1, "verbose": False}
    Matcher.train(records, config=TINY, **options).save(tmp_path / "model")
    loaded = Matcher.load(tmp_path / "model")
    [match] = loaded.predict([{"offer": "my card", "cost": 3, "name": "card problem"}])
    assert [match] == loaded.predict([("card problem 3", "my card")])
    assert match.score == match.probabilities["A"]


def test_a_file_can_be_predicted_on(matcher, tmp_path):
    assert matcher.predict(write_tsv(tmp_path / "a.tsv", toy_rows(5))) == matcher.predict(
        toy_rows(5)
    )


def test_loading_leaves_the_callers_random_numbers_alone(model_dir):
    before = random.getstate()
    Matcher.load(model_dir)
    assert random.getstate() == before


def test_a_moved_folder_gives_the_same_answers(matcher, model_dir, tmp_path):
    moved = shutil.copytree(model_dir, tmp_path / "elsewhere")
    assert Matcher.load(moved).predict(toy_rows(9)) == matcher.predict(toy_rows(9))


@pytest.mark.parametrize("file", ["matcher.json", "vocabulary.json", "weights.safetensors"])
def test_a_damaged_folder_is_named(model_dir, tmp_path, file):
    damaged = shutil.copytree(model_dir, tmp_path / "model")
    (damaged / file).write_bytes((damaged / file).read_bytes()[:50])
    with pytest.raises(RE2Error, match="damaged"):
        Matcher.load(damaged)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "matcher.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(RE2Error, match="Upgrade"):
        Matcher.load(tmp_path)


def test_an_interrupted_save_leaves_the_earlier_model_whole(matcher, tmp_path, monkeypatch):
    folder = tmp_path / "model"
    matcher.save(folder)
    before = {file: file.read_bytes() for file in folder.iterdir()}

    def interrupt(path, *arguments):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_text", interrupt)
    with pytest.raises(KeyboardInterrupt):
        matcher.save(folder)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    assert list(tmp_path.iterdir()) == [folder]


def test_an_explanation_has_a_row_of_weights_for_each_token(matcher):
    why = matcher.explain("Where is my card", "card problem")
    assert (why.tokens_a, why.tokens_b) == (["where", "is", "my", "card"], ["card", "problem"])
    sums = [sum(row) for row in why.alignment_a + why.alignment_b]
    assert sums == pytest.approx([1] * 6, abs=1e-12)
    assert [len(row) for row in why.alignment_b] == [4, 4]
    assert why.match.score == pytest.approx(
        matcher.predict([(why.text_a, why.text_b)])[0].score, abs=1e-5
    )
    assert matcher.explain("card", "").alignment_a == [[]]


def test_no_pair_gets_into_a_saved_folder_or_an_index(matcher, tmp_path):
    earlier = PROJECT / "tests/data/format1/esim/model"
    assert (earlier / "report.html").is_file()
    matcher.save(tmp_path / "new")
    Matcher.load(earlier).save(tmp_path / "again")
    Index.build(["a cat", "a dog"], model=PROJECT / "tests/data/format2/fine-tuned/model").save(
        tmp_path / "index"
    )
    assert not list(tmp_path.rglob("*.html"))
    stored = b"".join(file.read_bytes() for file in (tmp_path / "new").iterdir())
    assert not any(text.encode() in stored for row in toy_rows(600) for text in row[:2])
