import csv
import io
import json
import re
import sys
from dataclasses import replace
from itertools import count, pairwise, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from re2_keras import Index, Matcher, dedupe
from re2_keras.data.pair import Columns
from re2_keras.errors import DataError, UsageError
from re2_keras.records.precision import threshold_for
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.utils.console import in_chunks
from tests.engine.models import random_model
from tests.records import tables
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
PEOPLE = [
    ("p1", "Ida Berg", "4 Elm Row", "1970-02-03"),
    ("p2", "Omar Haddad", "18 Fen Way", "1985-06-07"),
    ("p3", "Ida Berg", "90 Kiln Road", "1970-02-03"),
    ("p4", "Omar Hadad", "18 Fen Way", "1985-06-07"),
    ("p5", "=Lena <script>alert(1)</script>", "7 Dock Street", "1999-10-11"),
    ("p6", "=Lena <script>alert(1)</script>", "7 Dock Street", "1999-10-11"),
]
FIELDS = ["id", "name", "street", "born"]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def clusters_in(path):
    return [int(row["cluster"]) for row in read_csv(path)]


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def people(tmp_path):
    return write_csv(tmp_path / "people.csv", FIELDS, PEOPLE)


@pytest.fixture
def tickets(tmp_path):
    return write_csv(tmp_path / "tickets.csv", ["id", "text", "score"], TICKETS)


def test_every_row_comes_back_with_its_columns_and_cluster(re2, tickets, tmp_path):
    re2("dedupe", tickets, "--ignore", "score", "-o", tmp_path / "out.jsonl")
    rows = read_lines(tmp_path / "out.jsonl")
    assert [(row["id"], row["text"], row["input_score"]) for row in rows] == TICKETS
    assert [row["cluster"] for row in rows] == [1, 2, 3, 1, 2, 4, 5]
    assert [row["match"] for row in rows] == ["t4", "t5", None, "t1", "t2", None, None]
    assert rows[1]["score"] == 1 > rows[0]["score"] >= 0.5 > rows[5]["score"]


def test_against_another_file(re2, tickets, tmp_path):
    known = [("wifi drops every hour!", "x"), ("printer on floor two is jammed", "x")]
    other = write_csv(tmp_path / "known.csv", ["summary", "id"], known)
    flags = ["--against", other, "--against-text", "summary"]
    _, said = re2("dedupe", tickets, *flags, "-o", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    assert [row["match"] for row in rows] == ["2", "", "", "2", "", "1", ""]
    assert rows[5]["match_text"] == known[0][0]
    assert rows[0]["input_score"] == "'=1+1"
    assert "line 3 has a repeated id, so a match is a row's number" in said


def test_a_blank_row_does_not_cost_the_others_their_ids(re2, tickets, tmp_path):
    known = [("wifi drops every hour!", "7"), ("printer on floor two is jammed", "1"), ("", "")]
    other = write_csv(tmp_path / "known.csv", ["text", "id"], known)
    flags = ["--against", other]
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
    pairs = [dedupe([{"text": a}, {"text": b}]) for a, b in pairwise(chain)]
    assert all(first["cluster"] == second["cluster"] for first, second in pairs)
    clusters = [row["cluster"] for row in dedupe([{"text": text} for text in chain])]
    assert 6 <= len(set(clusters)) < 24
    assert max(np.bincount(clusters)) <= 6


def test_an_index_uses_the_same_judge():
    text = "the printer on floor two is jammed"
    texts = [text] * 30 + [f"{text} again", text.replace("two", "six"), "wifi drops every hour"]
    [hits] = Index.build(texts).duplicates()
    assert [hit.text for hit in hits] == texts[:31]
    assert [hit.score for hit in hits] == [row["score"] for row in dedupe(texts, header=False)[:31]]


def test_a_precision_is_reached_on_enough_labelled_pairs(re2, tickets, tmp_path):
    things = ["printer", "scanner", "laptop", "monitor", "keyboard", "router", "projector"]
    pairs = [
        (f"the {a} is {fault}", f"the {b} is {fault} again", str(int(a == b)))
        for a, b, fault in product(things, things, ("jammed", "broken", "missing"))
    ]
    flags = ["dedupe", tickets, "--text", "text", "-o", tmp_path / "out.csv", "--precision", "1"]
    assert "needs labels" in re2(*flags, fails=True)
    few = write_tsv(tmp_path / "few.tsv", pairs[:20])
    assert "labels are too few" in re2(*flags, "--pairs", few, fails=True)
    _, said = re2(*flags, "--pairs", write_tsv(tmp_path / "pairs.tsv", pairs))
    assert "a precision of 1.000" in said
    assert "finds 100.0%" in said
    clusters = clusters_in(tmp_path / "out.csv")
    assert clusters[1] == clusters[4] != clusters[5]
    page = tmp_path / "report.html"
    rows = dedupe(tickets, text="text", pairs=pairs, precision=1, report=page)
    assert [str(row["cluster"]) for row in rows] == list(map(str, clusters))
    assert "mailbox" in page.read_text("utf-8")
    with pytest.raises(UsageError, match="replace the input"):
        dedupe(tickets, report=tickets)
    with pytest.raises(UsageError, match="from 0 to 1"):
        dedupe(tickets, pairs=pairs, precision=95)


def test_the_threshold_for_a_precision_splits_no_tie():
    scores, truth = np.array([0.9, 0.8, 0.7, 0.7, 0.6]), np.array([1, 1, 1, 0, 0])
    assert [threshold_for(aim, scores, truth) for aim in (1, 0.75, 0.6)] == [0.8, 0.7, 0.6]
    with pytest.raises(DataError, match=r"the best is 0\.400"):
        threshold_for(0.5, scores, 1 - truth)


@pytest.mark.parametrize("ranks", [False, True])
def test_a_model_of_the_users_pairs_gives_its_own_score_and_threshold(ranks, tmp_path):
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
    small.save(folder := tmp_path / "model")
    texts = [text for _, text, _ in TICKETS if text]
    index = Index.build(texts, model=small)
    assert index.threshold == 0.37
    assert [hit.score for hit in index.search("a printer").hits] == pytest.approx(
        [one.score for one in small.rank("a printer", texts)], abs=1e-5
    )
    [row] = dedupe([{"text": texts[0]}], against=[{"text": texts[2]}], model=folder)
    assert row["score"] == pytest.approx(small.predict([(texts[0], texts[2])])[0].score, abs=1e-5)
    assert (row["match"] is not None) == (row["score"] >= 0.37)


def test_keep_first_and_the_choice_of_columns(re2, people, tmp_path):
    out = tmp_path / "out.csv"
    _, said = re2("dedupe", people, "--keep", "first", "-o", out)
    assert [row["id"] for row in read_csv(out)] == ["p1", "p2", "p3", "p5"]
    assert re.search(r"street \d+% \(by spelling\), born \d+% \(as dates\)", said)
    for flags in (["--ignore", "street"], ["--text", "name", "--text", "born"]):
        re2("dedupe", people, *flags, "-o", out)
        assert clusters_in(out) == [1, 2, 1, 2, 3, 3]
    assert "no column 'town'" in re2("dedupe", people, "--ignore", "town", "-o", out, fails=True)


def test_a_frame_comes_back_with_its_own_values():
    frame = pd.DataFrame(PEOPLE, columns=FIELDS).assign(height=[1.7, 1.8, None, 1.8, 1.6, 1.6])
    found = pd.DataFrame(dedupe(frame, ignore=["street"]))
    pd.testing.assert_frame_equal(found[frame.columns], frame)
    assert found["match"].tolist() == ["p3", "p4", "p1", "p2", "p6", "p5"]
    with pytest.raises(UsageError, match="from 0 to 1"):
        dedupe(frame, threshold=80)


def test_answers_are_asked_for_kept_and_followed(re2, people, tmp_path):
    answers, out = tmp_path / "answers.csv", tmp_path / "out.csv"
    flags = ["dedupe", people, "--answers", answers, "-o", out]
    re2(*flags)
    asked = read_csv(answers)
    first_two = {(row["left_street"], row["right_street"]) for row in asked[:2]}
    assert first_two == {("4 Elm Row", "90 Kiln Road"), ("18 Fen Way", "18 Fen Way")}
    assert not any(row["same"] for row in asked)
    given = {("p1", "p3"): "Yes", ("p2", "p4"): "no"}
    rows = [
        row | {"same": given.get((row["left_id"], row["right_id"]), ""), "why": "mine"}
        for row in asked
    ]
    rows.append(dict.fromkeys(rows[0], "") | {"same": "no", "left_id": "p5", "right_id": "p6"})
    write_csv(answers, rows[0], [row.values() for row in rows])
    # The rows come in another order, and the first four have other ids.
    renamed = [(f"q{at}", *row[1:]) if at < 4 else row for at, row in enumerate(PEOPLE)]
    write_csv(people, FIELDS, renamed[::-1])
    re2(*flags, "--ignore", "born")
    assert clusters_in(out) == [1, 2, 3, 4, 5, 4]
    assert read_csv(answers)[: len(rows)] == rows


def test_a_file_that_holds_no_answers_is_left_alone(re2, people, tickets, tmp_path):
    before = tickets.read_bytes()
    flags = ["dedupe", people, "-o", tmp_path / "out.csv", "--answers"]
    assert "no table of answers" in re2(*flags, tickets, fails=True)
    assert "a file of their own" in re2(*flags, tmp_path / "out.csv", fails=True)
    assert tickets.read_bytes() == before
    odd = write_csv(tmp_path / "a.csv", ["same", "left_id", "right_id"], [("perhaps", "p1", "p3")])
    assert "line 2: `same` is 'perhaps'" in re2(*flags, odd, fails=True)


def test_an_answer_in_the_terminal_is_saved_at_once(re2, people, tmp_path, monkeypatch):
    class Interrupted(io.StringIO):
        def readline(self):
            return super().readline() or sys.exit(130)

    monkeypatch.setattr("sys.stdin", Interrupted("what?\nn\n"))
    with pytest.raises(SystemExit):
        re2("dedupe", people, "--ask", "5", "-o", tmp_path / "out.csv")
    [saved] = read_csv(tmp_path / "out.answers.csv")
    assert (saved["same"], saved["left_id"], saved["right_id"]) == ("no", "p2", "p4")
    monkeypatch.setattr("sys.stdin", io.StringIO("s\n"))
    re2("dedupe", people, "--ask", "5", "-o", tmp_path / "out.csv")
    assert clusters_in(tmp_path / "out.csv") == [1, 2, 3, 4, 5, 5]


def test_the_report_marks_differences_and_keeps_text_as_text(re2, people, tmp_path):
    page = tmp_path / "report.html"
    for flags in (["--against", people], []):
        re2("dedupe", people, *flags, "--report", page, "-o", tmp_path / "out.csv")
        assert "<script" not in page.read_text()
        assert "&lt;script&gt;" in page.read_text()
    assert "Omar <mark>Hadad</mark>" in page.read_text()


def test_a_pipe_gets_a_line_of_progress_now_and_then(monkeypatch, caplog):
    monkeypatch.setattr(
        "re2_keras.utils.console.time", SimpleNamespace(monotonic=count(0, 2).__next__)
    )
    with caplog.at_level("INFO", "re2_keras"):
        list(in_chunks("Comparing", range(8), 1))
    assert caplog.messages == ["Comparing: 2 of 8", "Comparing: 5 of 8"]


@pytest.mark.parametrize(("count", "copies"), [(6, 0), (200, 0), (200, 60)])
@pytest.mark.parametrize("kept", [(), ("first", "last")])
def test_a_few_answers_leave_unrelated_rows_alone(count, copies, kept, tmp_path):
    rows, strangers = tables.people(200)[:count], tables.people(200, seed=1)[:3]
    moved = [new | {name: rows[at][name] for name in kept} for at, new in enumerate(strangers)]
    rows += moved + [row | {"last": row["last"][:-1]} for row in rows[3 : 3 + copies]]
    given = [("yes", at + 1, count + at + 1) for at in range(3)]
    answers = write_csv(tmp_path / "answers.csv", ["same", "left_id", "right_id"], given)
    clusters = [row["cluster"] for row in dedupe(rows, answers=answers)]
    assert clusters == [*range(1, count + 1), *range(1, copies + 4)]


def test_a_mistaken_answer_matches_no_other_rows(tmp_path):
    rows = tables.people(200)
    answers = write_csv(tmp_path / "a.csv", ["same", "left_id", "right_id"], [("yes", 1, 1)])
    found = dedupe(rows[:100], against=rows[100:], answers=answers)
    assert [row["match"] for row in found] == ["1"] + [None] * 99


def test_an_answer_does_not_pass_to_the_next_holder_of_an_id(re2, people, tmp_path):
    answers, out = tmp_path / "answers.csv", tmp_path / "out.csv"
    flags = ["dedupe", people, "--answers", answers, "-o", out]
    re2(*flags)
    [row] = [row for row in read_csv(answers) if (row["left_id"], row["right_id"]) == ("p1", "p3")]
    write_csv(answers, row, [(row | {"same": "yes"}).values()])
    write_csv(people, [*FIELDS, "club"], [(*person, "chess") for person in PEOPLE])
    re2(*flags)
    assert clusters_in(out) == [1, 2, 1, 2, 3, 3]
    write_csv(people, FIELDS, [*PEOPLE[:2], ("p3", "Li Na", "2 Bay Hill", "1991-12-30")])
    _, said = re2(*flags)
    assert clusters_in(out) == [1, 2, 3]
    assert "cannot be used" in said
    assert read_csv(answers)[0].items() >= (row | {"same": "yes"}).items()


def test_codes_in_sequence_are_no_row_ids(re2, tmp_path):
    rows = [(f"r{n + 1}", f"KT-{n + 410}", title) for n, title in enumerate(["Jug", "Jug", "Pan"])]
    out = tmp_path / "out.csv"
    _, said = re2("dedupe", write_csv(tmp_path / "a.csv", ["row", "sku", "title"], rows), "-o", out)
    assert clusters_in(out) == [1, 2, 3]
    assert re.search(r"row ids of \S+: '?row'?\.", said)
    both = write_csv(tmp_path / "b.csv", ["row", "ref", "title"], rows)
    _, said = re2("dedupe", both, "--against", both, "-o", out)
    assert [row["match_text"] for row in read_csv(out)] == [f"{b} {c}" for _, b, c in rows]


def test_a_column_without_weight_is_explained(re2, tmp_path):
    rows = [("Fen", "Orlo VX-900B vacuum", 240), ("Kiln", "Orlo KT400 kettle", 30)]
    table = write_csv(tmp_path / "a.csv", ["seller", "title", "price"], rows)
    said = " ".join(re2("dedupe", table, "-o", tmp_path / "out.csv")[1].split())
    assert "Comparing by title 100% (as product titles)." in said
    assert "'seller' has no weight, since" in said
    assert "over 3 times another counts against a match" in said


def test_one_doubtful_pair_is_spoken_of_as_one(re2, tmp_path):
    table = write_csv(tmp_path / "a.csv", ["问题"], [["地址怎么改"], ["怎么改地址"]])
    said = " ".join(re2("dedupe", table, "-o", tmp_path / "out.csv")[1].split())
    assert "1 doubtful pair. To settle it, add --ask 1 " in said
