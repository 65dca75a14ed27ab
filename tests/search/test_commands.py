import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from re2_keras import Index
from re2_keras.errors import DataError
from tests.search.models import FAQ

QUERIES = [
    ("my card was stolen", "lost_card"),
    ("a new PIN please", "Change_PIN"),
    ("<b>when will the transfer arrive", "lost_card"),
    ("zzz qqq", "weather"),
]


def write_rows(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in [("text", "intent"), *rows]))
    return path


@pytest.fixture
def folder(re2, small_dir, tmp_path):
    faq = write_rows(tmp_path / "faq.tsv", FAQ)
    re2("index", faq, "--model", small_dir, "--threshold", "0.5", "-o", tmp_path / "index")
    return tmp_path / "index"


def test_search_prints_what_the_index_finds(re2, folder, tmp_path):
    queries = write_rows(tmp_path / "queries.tsv", [*QUERIES, ("", "blank")])
    printed, _ = re2("search", folder, "--queries", queries, "--json")
    results = Index.load(folder).search_many([*(query for query, _ in QUERIES), ""])
    assert list(map(json.loads, printed.splitlines())) == list(map(asdict, results))
    labels = ["lost_card", "change_pin", "transfer", None, None]
    assert [result.label for result in results] == labels

    re2("search", folder, "--queries", queries, "-o", tmp_path / "out.tsv")
    header, first, *_ = (row.split("\t") for row in (tmp_path / "out.tsv").read_text().splitlines())
    assert header == ["text", "intent", "label", "score", "hit_id", "hit_text"]
    assert first[:3] == [*QUERIES[0], "lost_card"]
    assert re2("search", folder, "zzz\x1b", "-k", "1")[0].startswith("zzz\\x1b -> no match\n")


def test_indexing_again_keeps_a_chosen_threshold_and_no_estimate(re2, folder, small_dir, tmp_path):
    fewer = write_rows(tmp_path / "fewer.tsv", FAQ[:4])
    assert "Kept the" in re2("index", fewer, "--model", small_dir, "-o", folder).err
    assert Index.load(folder).threshold == 0.5
    assert "not kept" in re2("index", fewer, "-o", folder).err
    assert "Kept the" not in re2("index", tmp_path / "faq.tsv", "-o", folder).err
    assert Index.load(folder).threshold == Index.build(FAQ).threshold


def test_evaluate_counts_and_reports(re2, folder, tmp_path):
    (tmp_path / "other.txt").write_text("xqx jjj\nmy card is lost in zzz\n")
    queries, page = write_rows(tmp_path / "test.tsv", QUERIES), tmp_path / "report.html"
    flags = ["--off-topic", tmp_path / "other.txt", "--report", page, "--json"]
    printed, said = re2("evaluate", folder, queries, *flags)
    metrics = json.loads(printed)
    assert metrics == Index.load(folder).evaluate(queries, off_topic=tmp_path / "other.txt")
    assert metrics.pop("no_match_auc") >= 2 / 3
    expected = {
        "top_1_accuracy": 2 / 3,
        "top_5_accuracy": 1,
        "coverage": 1,
        "match_precision": 2 / 4,
    }
    assert metrics == pytest.approx(expected | {"no_match_recall": 2 / 3})
    assert "'weather'" in said
    text = page.read_text()
    assert "Coverage against precision" in text
    assert "&lt;b&gt;when will" in text.split("Most confused labels")[1]
    assert "lost in zzz" in text.split("Off-topic queries that got a match")[1]


def test_an_index_without_labels_is_evaluated_by_id(small):
    index = Index.build([text for text, _ in FAQ], model=small)
    asked = [{"text": "I lost my card!", "id": "1"}, {"text": "change the PIN", "id": "9"}]
    assert index.evaluate(asked)["top_1_accuracy"] == 0.5
    with pytest.raises(DataError, match="no labels"):
        index.evaluate(["I lost my card"])


def test_the_wrong_thing_in_a_place_is_told(re2, folder, small_dir, tmp_path):
    assert "it is a model" in re2("search", small_dir, "card", fails=True)
    assert "Index it first" in re2("search", tmp_path / "faq.tsv", "card", fails=True)
    assert "either a QUERY" in re2("search", folder, fails=True)
    assert "it is an index" in re2("explain", folder, "a", "b", fails=True)
    assert "not be replaced" in re2("index", tmp_path / "faq.tsv", "-o", small_dir, fails=True)


def test_no_command_imports_tensorflow(folder, small_dir, tmp_path):
    faq, model = str(tmp_path / "faq.tsv"), ["--model", str(small_dir)]
    commands = [
        ["index", faq, *model, "-o", "again"],
        ["search", str(folder), "my card"],
        ["evaluate", str(folder), faq],
        ["dedupe", faq, *model, "-o", "out.csv"],
    ]
    program = (
        "import sys; from re2_keras.__main__ import app\n"
        f"for command in {commands}: app(command, standalone_mode=False)\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "out.csv").exists()
