import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from re2_keras import Index, Matcher
from re2_keras.data.pair import Columns
from re2_keras.errors import DataError
from re2_keras.search.duplicates import threshold_for
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from tests.engine.models import random_model
from tests.search.models import VOCABULARY, small_model
from tests.toy import write_tsv

TICKETS = [
    ("t1", "the printer on floor two is jammed", "=1+1"),
    ("t2", "cannot log in to my mailbox", "b"),
    ("t3", "", "c"),
    ("t4", "The printer on floor two is jammed again", "d"),
    ("t5", "CANNOT log in to  my mailbox", "e"),
    ("t6", "wifi drops every hour", "f"),
    ("t7", "", "g"),
]
# The small model's alignment is always near a half, so its scores end near 0.75.
BAR = ("--threshold", "0.62")


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def tickets(tmp_path):
    return write_csv(tmp_path / "tickets.csv", ["id", "text", "score"], TICKETS)


def test_every_row_comes_back_with_its_columns_and_cluster(re2, small_dir, tickets, tmp_path):
    re2("dedupe", tickets, "--model", small_dir, *BAR, "-o", tmp_path / "out.jsonl")
    rows = read_lines(tmp_path / "out.jsonl")
    assert [(row["id"], row["text"], row["input_score"]) for row in rows] == TICKETS
    assert [row["cluster"] for row in rows] == [1, 2, 3, 1, 2, 4, 5]
    assert [row["match"] for row in rows] == ["t4", "t5", None, "t1", "t2", None, None]
    assert rows[1]["score"] == 1 > rows[0]["score"] >= 0.62 > rows[5]["score"] > 0


def test_against_another_file(re2, small_dir, tickets, tmp_path):
    known = [("wifi drops every hour!", "x"), ("printer on floor two is jammed", "x")]
    other = write_csv(tmp_path / "known.csv", ["summary", "id"], known)
    flags = ["--against", other, "--against-text", "summary", "--model", small_dir, *BAR]
    _, said = re2("dedupe", tickets, *flags, "-o", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    assert [row["match"] for row in rows] == ["2", "", "", "2", "", "1", ""]
    assert rows[5]["match_text"] == known[0][0]
    assert rows[0]["input_score"] == "'=1+1"
    assert "line 3 has a repeated id, so a match is a row's number" in said


def test_a_blank_row_does_not_cost_the_others_their_ids(re2, small_dir, tickets, tmp_path):
    known = [("wifi drops every hour!", "7"), ("printer on floor two is jammed", "1"), ("", "")]
    other = write_csv(tmp_path / "known.csv", ["text", "id"], known)
    flags = ["--against", other, "--model", small_dir, *BAR]
    re2("dedupe", tickets, *flags, "-o", tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig"))
    assert [row["match"] for row in rows] == ["1", "", "", "1", "", "7", ""]


@pytest.mark.parametrize("form", ["left_{} right_{}", "{}_a {}_b", "{} {}"])
def test_records_are_joined_as_in_training(re2, tmp_path, form):
    model, fields = small_model(), ("price", "product_name")
    columns = Columns(
        text_a=tuple(map(form.split()[0].format, fields)),
        text_b=tuple(map(form.split()[1].format, fields)),
    )
    manifest = model.manifest.model_copy(update={"columns": columns})
    Matcher(replace(model, manifest=manifest)).save(tmp_path / "model")
    row = ("steel kettle", "a note that the model never saw", "25")
    file = write_csv(tmp_path / "shop.csv", ["Product name", "note", "price"], [row])
    re2(
        "dedupe", file, "--against", file, "--model", tmp_path / "model", "-o", tmp_path / "o.jsonl"
    )
    assert read_lines(tmp_path / "o.jsonl")[0]["match_text"] == "25 steel kettle"


@pytest.mark.parametrize("texts", [["only one"], ["twice", "twice"]])
def test_the_smallest_files(re2, small_dir, tmp_path, texts):
    file = write_csv(tmp_path / "in.csv", ["text"], [[text] for text in texts])
    re2("dedupe", file, "--model", small_dir, "-o", tmp_path / "out.jsonl")
    assert [row["cluster"] for row in read_lines(tmp_path / "out.jsonl")] == [1] * len(texts)


def test_a_chain_of_links_does_not_merge_its_ends():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in range(40)]
    chain = [" ".join(words[start : start + 8]) for start in range(32)]
    index = Index.build(chain, model=Matcher(small_model(None)))
    assert all(index.search(text).hits[1].score > 0.6 for text in chain)
    clusters = [[int(hit.id) for hit in hits] for hits in index.duplicates(0.6)]
    assert len(clusters) >= 6
    assert max(max(ids) - min(ids) for ids in clusters) < 6


def test_many_copies_and_variants_make_one_cluster(small):
    text = "the printer on floor two is jammed"
    texts = [text] * 30 + [f"{text} {n}" for n in range(25)] + ["wifi drops every hour"]
    [hits] = Index.build(texts, model=small).duplicates(0.6)
    assert [hit.text for hit in hits] == texts[:-1]


def test_a_precision_is_reached_on_labelled_pairs(re2, small_dir, tickets, tmp_path):
    pairs = [
        (a[1], b[1], str(int({a[0], b[0]} in ({"t1", "t4"}, {"t2", "t5"}))))
        for a in TICKETS
        for b in TICKETS
        if a < b and a[1] and b[1]
    ]
    flags = [
        "dedupe",
        tickets,
        "--model",
        small_dir,
        "-o",
        tmp_path / "out.jsonl",
        "--precision",
        "1",
    ]
    assert "needs labels" in re2(*flags, fails=True)
    _, said = re2(*flags, "--pairs", write_tsv(tmp_path / "pairs.tsv", pairs))
    assert "a precision of 1.000" in said
    assert "finds 100.0%" in said
    rows = read_lines(tmp_path / "out.jsonl")
    assert rows[1]["cluster"] == rows[4]["cluster"] != rows[5]["cluster"]


def test_the_threshold_for_a_precision_splits_no_tie():
    scores, truth = np.array([0.9, 0.8, 0.7, 0.7, 0.6]), np.array([1, 1, 1, 0, 0])
    assert [threshold_for(aim, scores, truth) for aim in (1, 0.75, 0.6)] == [0.8, 0.7, 0.6]
    with pytest.raises(DataError, match=r"the best is 0\.400"):
        threshold_for(0.5, scores, 1 - truth)


@pytest.mark.parametrize("ranks", [False, True])
def test_a_model_of_the_users_pairs_gives_its_own_score_and_threshold(ranks):
    model = random_model(None, VOCABULARY, tokenizer_rules=2)
    weights = {
        name: weight[..., :2].copy() if name.startswith("prediction/output") else weight
        for name, weight in model.weights.items()
    }
    task = Classification(classes=("no", "yes"), positive="yes", threshold=0.37)
    manifest = model.manifest.model_copy(
        update={"task": Ranking(pointwise=task) if ranks else task}
    )
    small = Matcher(replace(model, weights=weights, manifest=manifest))
    texts = [text for _, text, _ in TICKETS if text]
    index = Index.build(texts, model=small)
    assert index.threshold == 0.37
    assert [hit.score for hit in index.search("a printer").hits] == pytest.approx(
        [one.score for one in small.rank("a printer", texts)], abs=1e-5
    )
