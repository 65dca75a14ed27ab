import random
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from re2_keras.data.pair import Columns, Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.data.texts import candidate_texts, texts_to_score
from re2_keras.errors import UsageError
from tests.containers import CONTAINERS, as_columns

WORDS = ["reset", "my", "PIN", "007", "None", "怎么", "退款", "a,b", '"', "é", "😡"]


def random_rows(chance, count):
    def text():
        return " ".join(chance.choices(WORDS, k=chance.randint(2, 6)))

    labels = chance.choice([(0, 1), ("same", "different"), (0.5, 3.8, 5.0), (True, False)])
    return [(text(), text(), chance.choice(labels)) for _ in range(count)]


def texts_of(source, remembered=None, **options):
    return list(zip(*texts_to_score(source, ReadOptions(**options), remembered), strict=True))


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_rows_of_a_list_of_tuples(kind):
    chance = random.Random(kind)
    for count in (1, 2, 3, 4, 5, *chance.sample(range(6, 60), 4), 1100):
        rows = random_rows(chance, count)
        assert list(PairReader(CONTAINERS[kind](rows))) == list(PairReader(rows))
        pairs = [row[:2] for row in rows]
        assert texts_of(CONTAINERS[kind](rows)) == texts_of(CONTAINERS[kind](pairs)) == pairs


def test_a_hugging_face_dataset_is_read_by_row_in_any_format():
    import datasets

    rows = random_rows(random.Random(0), 9)
    dataset = datasets.Dataset.from_dict(as_columns(rows))
    for each in (dataset, dataset.with_format("pandas"), dataset.to_iterable_dataset()):
        assert list(PairReader(each)) == list(PairReader(rows))
    assert candidate_texts(dataset["text_b"]) == [row[1] for row in rows]
    with pytest.raises(UsageError, match=r"data\['train'\]"):
        PairReader(datasets.DatasetDict(train=dataset))


def test_a_32_bit_label_keeps_its_digits():
    table = pa.table({"s1": ["a"], "s2": ["b"], "score": pa.array([3.8], pa.float32())})
    assert list(PairReader(table)) == [Pair("a", "b", "3.8")]


FIRSTS, SECONDS = ["my card", "the fee", "a loan"], ["lost card", "what fee", "borrow money"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([FIRSTS, SECONDS], "columns or rows"),
        ((tuple(FIRSTS), tuple(SECONDS)), "columns or rows"),
        ([["cat", "dog", "ox"], ["kitten", "puppy", "calf"]], "columns or rows"),
        ([FIRSTS * 9, SECONDS * 9, [0, 1, 1] * 9], "columns or rows"),
        (np.array([FIRSTS, SECONDS]), "columns or rows"),
        ([pd.Series(FIRSTS[:2], name="a"), pd.Series(SECONDS[:2], name="b")], "columns or rows"),
        ({"p1": ("a b", "c d"), "p2": ("e f", "g h")}, "columns or pairs"),
        ({"text_a": FIRSTS, "text_b": SECONDS[:2]}, "differ in length"),
        ({"text_a": "a", "text_b": "b"}, "single row in a list"),
        ({"train": pd.DataFrame({"a": FIRSTS})}, r"data\['train'\]"),
        (pl.LazyFrame({"a": FIRSTS, "b": SECONDS}), r"collect\(\)"),
        (FIRSTS, "list of pairs"),
        ([("a", "b"), {"text_a": "a", "text_b": "b"}], "one kind"),
        (pd.DataFrame({"a": FIRSTS, "b": SECONDS}).itertuples(), "columns or rows|item 0"),
        ([["a", None]], "item 0"),
        (7, "Expected a path"),
    ],
)
def test_what_is_not_plainly_rows_is_refused(source, message):
    with pytest.raises(UsageError, match=message):
        texts_of(source)


def test_a_few_tuples_with_a_phrase_for_a_label_are_rows():
    rows = [("How do I block my card?", "Where can I freeze a card?", y) for y in ("so so", "错误")]
    assert texts_of(rows) == [row[:2] for row in rows]


def test_naming_the_columns_settles_that_sequences_are_rows():
    assert texts_of([FIRSTS, SECONDS], text_a=1, text_b=2) == [(*FIRSTS[:2],), (*SECONDS[:2],)]


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        iter,
        np.array,
        pl.Series,
        pa.array,
        lambda texts: pa.chunked_array([texts]),
        lambda texts: pd.Series(texts, index=[7, 3, 5]),
        lambda texts: np.array(texts)[:, None],
        lambda texts: [{"answer": text} for text in texts],
        lambda texts: {"answer": texts},
        *(
            lambda texts, table=table: table({"answer": texts})
            for table in (pd.DataFrame, pl.DataFrame, pa.table)
        ),
    ],
)
def test_candidates_are_read_by_row(make):
    assert candidate_texts(make(SECONDS)) == SECONDS


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ({17: "a text", 18: "another"}, r"values\(\)"),
        (pd.DataFrame({"id": [1], "answer": ["a"]}), "several columns"),
        ([("a", "b")], "item 0"),
        (pd.Series(["a", None]), "item 1"),
        ("one text", "list of texts"),
        (None, "list of texts"),
    ],
)
def test_other_candidates_are_refused(candidates, message):
    with pytest.raises(UsageError, match=message):
        candidate_texts(candidates)


def test_candidates_are_joined_as_the_models_second_text_was():
    frame = pl.DataFrame({"price": [5], "sku": ["x"], "name": ["red mug"]})
    assert candidate_texts(frame, Columns("query", ["name", "price"])) == ["red mug 5"]


def test_reading_rows_imports_no_table_library():
    code = (
        "import sys; from re2_keras.data.texts import *;"
        "texts_to_score({'text_a': ['a'], 'text_b': ['b']}, ReadOptions());"
        "assert not {'datasets', 'pandas', 'polars', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_list_of_pairs_is_scored_without_the_reader():
    code = (
        "import sys; from re2_keras.data.texts import *;"
        "texts_to_score([('a', 'b')], ReadOptions()); candidate_texts(['a']);"
        "assert not {'re2_keras.data.table', 're2_keras.data.formats.file'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
