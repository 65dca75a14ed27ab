import csv
import json
import random

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from pyarrow.parquet import read_table

from re2_keras.cli.output import Delivery
from re2_keras.data.pair import Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError, UsageError
from re2_keras.report.alignment import explanation_page
from re2_keras.results import Explanation, Match
from re2_keras.utils.console import shown

MATCH = Match(0.25, "-1", 0.75, {"-1": 0.75, "1": 0.25}, 0.5)
OVERRULED = Match(0.4, "same", 0.4, {"other": 0.6, "same": 0.4}, 0.35)
TEXTS = ["=SUM(A1)", " +1+1", "@me", "-2+3", 'a "b",\nc', "密码\u2028", "\ud83d"]
IDS = ["+4471", "007", "1e5", "=1+1", "12345678901234567890", "#N/A", "TRUE", "2024-03-01", "'a"]


def deliver(output, texts=TEXTS, match=MATCH, columns=None, **flags):
    answers = [((Pair(text, "b"), columns or {}), match) for text in texts]
    with shown():
        Delivery(output, **flags).deliver(answers, with_id=False)


def read_back(path):
    if path.suffix == ".parquet":
        return read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text("utf-8").splitlines()))
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    names, *rows = (
        [unescape(cell.value) if cell.data_type == "s" else cell.value for cell in row]
        for row in openpyxl.load_workbook(path, data_only=True).active
    )
    return [dict(zip(names, row, strict=True)) for row in rows]


def test_a_spreadsheet_sees_text_not_formulas(tmp_path, capsys):
    deliver(tmp_path / "out.csv", columns={"=name": "x"})
    rows = read_back(tmp_path / "out.csv")
    assert [row["text_a"] for row in rows] == [*(f"'{t}" for t in TEXTS[:4]), *TEXTS[4:6], "?"]
    assert (rows[0]["label"], rows[0]["probability_1"], rows[0]["'=name"]) == ("-1", "0.25", "x")
    said = capsys.readouterr().err
    assert ("before 5 cells" in said, "Wrote 7 results" in said) == (True, True)


def test_json_and_json_lines_keep_every_text_exactly(tmp_path):
    for flags in ({}, {"as_json": True}):
        deliver(tmp_path / "out.json", **flags)
        assert [row["text_a"] for row in json.loads((tmp_path / "out.json").read_bytes())] == TEXTS
    deliver(tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line)["text_a"] for line in lines] == TEXTS


@pytest.mark.parametrize("texts", [[], TEXTS[:1], TEXTS])
def test_an_array(tmp_path, capsys, texts):
    deliver(tmp_path / "out.json", texts, as_array=True)
    deliver(None, texts, as_array=True)
    for written in ((tmp_path / "out.json").read_bytes(), capsys.readouterr().out):
        assert [record["text_a"] for record in json.loads(written)] == texts


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx", "out.jsonl"])
def test_any_text_reads_back_exactly(tmp_path, name):
    choose = random.Random(0)
    pieces = [*IDS, *'\0\x1b\t\n\r ,"<&密😡\uffff', "_x0041_"]
    texts = IDS + ["".join(choose.choices(pieces, k=choose.randint(1, 5))) for _ in range(300)]
    deliver(tmp_path / name, texts)
    rows = read_back(tmp_path / name)
    assert [row["text_a"] for row in rows] == texts
    assert {(row["label"], row["score"], row["threshold"]) for row in rows} == {("-1", 0.25, 0.5)}


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx"])
def test_no_rows_or_half_a_character_still_make_a_file(tmp_path, name):
    deliver(tmp_path / name, [])
    assert (tmp_path / name).stat().st_size
    deliver(tmp_path / name, ["\ud83d"])
    assert [row["text_a"] for row in read_back(tmp_path / name)] == ["?"]


def test_what_a_workbook_cannot_hold_is_not_cut_off(tmp_path, monkeypatch):
    with pytest.raises(DataError, match=r"32,767 characters.*row 2.*parquet"):
        deliver(tmp_path / "out.xlsx", ["a", "a" * 32_768])
    monkeypatch.setattr("re2_keras.data.writer._XLSX_ROWS", 3)
    with pytest.raises(DataError, match="3 rows"):
        deliver(tmp_path / "out.xlsx", ["a"] * 3)
    assert not list(tmp_path.iterdir())


def test_no_column_is_lost_to_another_of_its_name(tmp_path):
    names = ["text_a", "text_b", "label", "input_label", "note", "note", "", "probability_1"]
    cells = ["where is my card", "my card is late", *"uvwxyz"]
    (tmp_path / "in.csv").write_text(f"{','.join(names)}\n{','.join(cells)}\n")
    reader = PairReader(tmp_path / "in.csv", ReadOptions("text_a", "text_b"), labelled=False)
    delivery = Delivery(tmp_path / "out.csv", keep_columns=True)
    delivery.deliver([(row, MATCH) for row in delivery.rows_of(reader)], with_id=False)
    (row,) = read_back(tmp_path / "out.csv")
    kept = [
        "input_input_label",
        "input_label",
        "note",
        "column_6",
        "column_7",
        "input_probability_1",
    ]
    assert list(row.items())[:6] == list(zip(kept, "uvwxyz", strict=True))
    assert (row["label"], row["probability_1"]) == ("-1", "0.25")


def test_flags_that_do_not_fit_together(tmp_path):
    with pytest.raises(UsageError, match="-o or --json"):
        Delivery(keep_columns=True).check([])
    with pytest.raises(UsageError, match="would hold JSON"):
        Delivery(tmp_path / "out.xlsx", as_array=True).check([])


def test_the_threshold_is_shown_where_it_overrules_the_likelier_class(tmp_path, capsys):
    deliver(None, ["a"], OVERRULED)
    assert capsys.readouterr().out == "same (40.0%)  score 0.400  threshold 0.35  a | b\n"
    deliver(None, ["a"], OVERRULED, as_json=True)
    assert json.loads(capsys.readouterr().out)["threshold"] == 0.35
    deliver(tmp_path / "out.csv", ["a"], OVERRULED)
    assert "from a score of 0.35" in capsys.readouterr().err
    page = explanation_page(Explanation("a", "b", OVERRULED, ["a"], ["b"], [[1.0]], [[1.0]]))
    assert "<dd>0.35</dd>" in page


@pytest.mark.slow
def test_predict_keeps_ids_and_columns(fork_re2, model_dir, matcher, tmp_path):
    lines = [f"{key},where is my card,my card is late,shop {key}" for key in IDS]
    (tmp_path / "in.csv").write_text("\n".join(["key,text_a,text_b,shop", *lines]))
    flags = ["--id", "key", "--keep-columns", "--json-array", "-o", "/dev/fd/1"]
    records = json.loads(fork_re2("predict", model_dir, tmp_path / "in.csv", *flags).stdout)
    assert [(row["id"], row["shop"]) for row in records] == [(key, f"shop {key}") for key in IDS]
    assert "key" not in records[0]
    assert records[0]["threshold"] == pytest.approx(matcher._trained.task.threshold)
