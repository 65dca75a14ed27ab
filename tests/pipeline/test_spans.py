import pytest

from re2_keras.config import Config
from re2_keras.data.pair import ReadOptions
from re2_keras.data.training_data import read_training_data
from re2_keras.errors import UsageError
from re2_pipeline import Data
from re2_pipeline.data.spans import find_sources
from re2_pipeline.data.survey import FileSplitter, Reading, survey_here, tally_file
from tests.toy import ranking_rows, scored_rows, toy_rows, write_tsv


def test_the_window_takes_the_newest_spans_by_number_and_leaves_unfinished_files(tmp_path):
    names = ["day-2/b.tsv", "day-2/x/a.tsv", "day-10.tsv", "day-1.tsv", "day-9.tsv"]
    for name in [*names, "day-2/_SUCCESS", ".day-11.tsv", "day-12.tsv.tmp", "_day-13/a.tsv"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("a")
    sources = find_sources(Data(train=str(tmp_path), window=3))
    assert [source.span for source in sources] == ["day-2", "day-2", "day-9.tsv", "day-10.tsv"]
    assert len(find_sources(Data(train=str(tmp_path)))) == len(names)


def test_empty_days_and_held_out_files_are_no_spans(tmp_path):
    with pytest.raises(UsageError, match="no file of pairs"):
        find_sources(Data(train=str(tmp_path)))
    write_tsv(tmp_path / "2.tsv", [])
    with pytest.raises(UsageError, match="no labelled pair"):
        survey_here(Data(train=str(tmp_path)), Config())
    write_tsv(tmp_path / "1.tsv", toy_rows(300))
    (tmp_path / "3").mkdir()
    (tmp_path / "4.tsv").touch()
    gate = write_tsv(tmp_path / "gate.tsv", toy_rows(50, 1))
    summary = survey_here(Data(train=str(tmp_path), gate=str(gate), window=2), Config())
    spans = [(file.span, file.pairs) for file in summary.files]
    assert spans == [("1.tsv", 300), ("2.tsv", 0), ("gate", 50)]
    with pytest.raises(UsageError, match="needs a folder"):
        find_sources(Data(train=str(tmp_path / "1.tsv"), window=2))


@pytest.mark.parametrize("rows", [toy_rows(600), scored_rows(600), ranking_rows(120)])
def test_many_files_give_the_task_and_splits_of_one(tmp_path, rows):
    for part in range(7):
        write_tsv(tmp_path / f"{part}.tsv", rows[part::7][::-1])
    gate = write_tsv(tmp_path / "_gate", rows[:50])
    summary = survey_here(Data(train=str(tmp_path), gate=str(gate)), Config())
    whole = read_training_data(Config(), rows, ReadOptions(), {"dev": None, "gate": gate})
    assert summary.task == whole.config.task
    assert {name: summary.splits[name] for name in whole.splits} == {
        name: len(pairs) for name, pairs in whole.splits.items()
    }
    left_out = len(rows) - summary.splits["train"] - summary.splits["dev"]
    assert left_out >= 50
    assert f"Left {left_out} pairs out of training, for being held out too." in summary.notes


def test_skipped_rows_are_told_of_however_many_files_there_are(tmp_path):
    for part in range(8):
        write_tsv(tmp_path / f"{part}.tsv", [*toy_rows(50, part), *[("a", "b", "-")] * (part == 3)])
    summary = survey_here(Data(train=str(tmp_path)), Config())
    assert [file.skipped for file in summary.files] == [0, 0, 0, 1, 0, 0, 0, 0]
    assert "3.tsv" in summary.notes[0]
    assert "Skipped 1 row with no label" in summary.notes[0]


def test_a_file_that_grows_between_the_passes_is_refused(tmp_path):
    (source,) = find_sources(Data(train=str(write_tsv(tmp_path / "a.tsv", toy_rows(20)))))
    reading = Reading(options=ReadOptions())
    splitter = FileSplitter(*tally_file(source, reading), reading, "classification", [])
    write_tsv(tmp_path / "a.tsv", toy_rows(30))
    with pytest.raises(UsageError, match="changed while it was read"):
        list(splitter)


def test_marked_rows_become_the_dev_and_gate_splits_unless_files_are_given(tmp_path):
    marks = ["train"] * 200 + ["dev"] * 30 + ["test"] * 20
    numbered = ((f"{a} {n}", b, label) for n, (a, b, label) in enumerate(toy_rows(250)))
    rows = [(*row, mark) for row, mark in zip(numbered, marks, strict=True)]
    header, spans = ("text_a", "text_b", "label", "split"), tmp_path / "spans"
    spans.mkdir()
    whole = str(write_tsv(tmp_path / "whole.tsv", rows, header))
    for name, part in (("1", rows[:200]), ("2", rows[200:230]), ("3", rows[230:])):
        write_tsv(spans / name, part, header)
    for train in (whole, str(spans)):
        summary = survey_here(Data(train=train), Config())
        assert (summary.splits, summary.carved) == ({"train": 200, "dev": 30, "gate": 20}, [])
    gate = str(write_tsv(tmp_path / "gate.tsv", toy_rows(50, 1)))
    summary = survey_here(Data(train=whole, gate=gate), Config())
    assert summary.splits == {"train": 200, "dev": 30, "gate": 50}


def test_the_reading_options_survive_json():
    data = Data(train="a", options=ReadOptions(["name", 2], "offer", header=False))
    assert Data.model_validate_json(data.model_dump_json()) == data
