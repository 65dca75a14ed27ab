import numpy as np
import pytest

from re2_keras.data.pair import Columns, Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError


def test_rows_are_taken_in_order_and_have_no_header():
    rows = [("text_a", "text_b", "label", "g"), ["1", "2", 1.0, 7], Pair("a", "", None)]
    reader = PairReader(rows, remembered=Columns(2, 3, 1))
    assert list(reader) == [Pair("text_a", "text_b", "label", "g"), Pair("1", "2", "1", "7")]
    assert reader.skipped == {"no label": 1}
    assert reader.name == "the given rows"


def test_a_generator_can_be_read_twice():
    reader = PairReader((f"a{n}", "b", n % 2) for n in range(1500))
    assert len(list(reader)) == len(list(reader)) == 1500


def test_flags_reorder_rows():
    assert list(PairReader([(1, "a", "b")], ReadOptions(label=1))) == [Pair("a", "b", "1")]


def test_dicts_and_arrays_are_rows():
    rows = [{"label": np.int64(1), "question2": "b", "question1": "a"}]
    assert list(PairReader(rows)) == list(PairReader(np.array([["a", "b", "1"]])))


def test_a_data_frame_keeps_its_texts_and_counts_missing_labels():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"label": [1, None, 0], "s1": ["NA", "b", None], "s2": list("xyz")})
    for each in (frame, frame.convert_dtypes()):
        reader = PairReader(each)
        assert list(reader) == [Pair("NA", "x", "1"), Pair("", "z", "0")]
        assert reader.skipped == {"no label": 1}


@pytest.mark.parametrize("rows", [[], [("", "")], [("a", "b")] * 7])
def test_prediction_gives_a_pair_for_each_row(rows):
    assert PairReader(rows, labelled=False).read() == [Pair(*row) for row in rows]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "Expected a path"),
        ({"text_a": "a", "text_b": "b"}, "Expected a path"),
        (("a text", "another"), "row 1 is 'a text'"),
        ([("a", "b")], "no labels"),
        ([], "no labelled pair"),
    ],
)
def test_other_things_are_refused(source, message):
    with pytest.raises(DataError, match=message):
        PairReader(source).read()
