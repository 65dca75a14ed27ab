import csv
import json

from re2_keras.data.pair import Pair
from re2_keras.data.writer import write_predictions
from re2_keras.results import Match

MATCH = Match(0.25, "-1", 0.75, {"-1": 0.75, "1": 0.25})
TEXTS = ["=SUM(A1)", " +1+1", "@me", "-2+3", 'a "b",\nc', "密码\u2028", "\ud83d"]
ANSWERS = [(Pair(text, "b"), MATCH) for text in TEXTS]


def test_a_spreadsheet_sees_text_not_formulas(tmp_path):
    assert write_predictions(ANSWERS, tmp_path / "out.csv", as_json=False) == len(TEXTS)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text_a"] for row in rows] == [*(f"'{t}" for t in TEXTS[:4]), *TEXTS[4:6], "?"]
    assert (rows[0]["label"], rows[0]["probability_1"]) == ("-1", "0.25")


def test_json_lines_keep_every_text_exactly(tmp_path):
    write_predictions(ANSWERS, tmp_path / "out.jsonl", as_json=False)
    lines = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line)["text_a"] for line in lines] == TEXTS
