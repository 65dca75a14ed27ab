import pytest

from re2_keras.data.pair import Columns, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError

PLAIN = Columns(1, 2, 3)
SICK = Columns("sentence_A", "sentence_B", "entailment_judgment")
SNLI = Columns("sentence1", "sentence2", "gold_label")
STSB = Columns(6, 7, 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("lcqmc/dev.txt", 8802, PLAIN),
        ("lcqmc/test.txt", 12500, PLAIN),
        ("quora/dev.txt", 10000, PLAIN),
        ("quora/test.txt", 10000, PLAIN),
        ("sick/SICK_train.txt", 4500, SICK),
        ("sick/SICK_trial.txt", 500, SICK),
        ("sick/SICK_test_annotated.txt", 4927, SICK),
        ("snli/train-20k.tsv", 20000, SNLI),
        ("stsb/sts-train.csv", 5749, STSB),
        ("stsb/sts-dev.csv", 1500, STSB),
        ("stsb/sts-test.csv", 1379, STSB),
        ("wikiqa/WikiQA-train.txt", 20360, PLAIN),
        ("wikiqa/WikiQA-dev.txt", 2733, PLAIN),
        ("wikiqa/WikiQA-test.txt", 6165, PLAIN),
        ("wikiqa/WikiQA-test.tsv", 6165, Columns("Question", "Sentence", "Label")),
    ],
)
def test_every_row_is_read(shared_data, name, rows, columns):
    options = ReadOptions(label=SICK.label if columns is SICK else None)
    reader = PairReader(shared_data / name, options)
    assert reader.columns == columns
    assert len(list(reader)) == rows
    assert not reader.skipped


@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_unquoted_texts_are_read_verbatim(shared_data, split):
    path = shared_data / f"stsb/sts-{split}.csv"
    lines = path.read_text(encoding="utf-8").rstrip("\n").split("\n")
    expected = [tuple(line.split("\t")[5:7]) for line in lines]
    assert [pair[:2] for pair in PairReader(path)] == expected


def test_two_possible_labels_need_the_flag(shared_data):
    with pytest.raises(DataError, match=r"'relatedness_score', 'entailment_judgment'.*--label"):
        PairReader(shared_data / "sick/SICK_trial.txt")


@pytest.mark.parametrize(("split", "unlabelled"), [("dev", 158), ("test", 176)])
def test_rows_without_a_gold_label_are_counted(shared_data, split, unlabelled):
    reader = PairReader(shared_data / f"snli/snli_1.0_{split}.jsonl.gz")
    assert reader.columns == SNLI
    assert len(list(reader)) == 10000 - unlabelled
    assert reader.skipped == {"no label": unlabelled}
