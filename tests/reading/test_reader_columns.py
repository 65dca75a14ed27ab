import pytest

from re2_keras.data.pair import Columns, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError

ROWS = 12
CELLS = {
    "a": lambda n: f"How do I open account {n}?",
    "b": lambda n: f"Opening account number {n}",
    "zh": lambda n: f"怎么开通第{n}个账户",
    "word": lambda n: f"word{n}",
    "id": lambda n: str(n + 1),
    "bit": lambda n: str(n % 2),
    "score": lambda n: f"{n % 5}.5",
    "class": lambda n: ["close enough", "far off"][n % 2],
}


@pytest.fixture
def reader_of(tmp_path):
    def reader_of(header, kinds, *args, **kwargs):
        rows = [header.split(",")] if header else []
        rows += [[CELLS[kind](n) for kind in kinds.split()] for n in range(ROWS)]
        path = tmp_path / "pairs.tsv"
        path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
        return PairReader(path, *args, **kwargs)

    return reader_of


@pytest.mark.parametrize(
    ("header", "kinds", "expected"),
    [
        ("", "a b bit", (1, 2, 3)),
        ("", "bit a b", (2, 3, 1)),
        ("", "class zh zh", (2, 3, 1)),
        ("", "word word class", (1, 2, 3)),
        ("", "id a b score", (2, 3, 4)),
        ("", "class id score a b", (4, 5, 3)),
        ("0,1,2", "a b bit", ("0", "1", "2")),
        ("a,b,label", "word word bit", ("a", "b", "label")),
        ("hypothesis,premise,label", "a b class", ("premise", "hypothesis", "label")),
        ("id,qid1,q1,q2,is_duplicate", "id bit a b bit", ("q1", "q2", "is_duplicate")),
        ("Quality,#1 ID,#1 String,#2 String", "bit id a b", ("#1 String", "#2 String", "Quality")),
        ("序号,句子1,句子2,是否相似", "id zh zh bit", ("句子1", "句子2", "是否相似")),
        ("question,title,answer,score,label", "a b b score bit", ("question", "answer", "label")),
        ("question,answer,passage", "a bit b", ("question", "passage", "answer")),
        (",ours,theirs,verdict", "id a b bit", ("ours", "theirs", "verdict")),
        ("ours,theirs,verdict", "a b class", ("ours", "theirs", "verdict")),
        ("text,text,label", "a b bit", (1, 2, "label")),
    ],
)
def test_columns_are_found_by_name_or_content(reader_of, header, kinds, expected):
    reader = reader_of(header, kinds)
    assert reader.columns == Columns(*expected)
    assert len(list(reader)) == ROWS


@pytest.mark.parametrize(
    ("header", "kinds", "options", "message"),
    [
        ("s1,s2,score,judgment", "a b score class", {}, "'score', 'judgment'.*--label"),
        ("", "a b score bit", {}, r"3 \('0.5'\), 4 \('0'\).*--label"),
        ("x,w,z,label", "a b b bit", {}, "'x', 'w', 'z'.*--text-a and --text-b"),
        ("", "id a b", {}, "no label.*--label"),
        ("id,text,label", "id a bit", {}, "no two texts"),
        ("s1,s2,label", "a b bit", {"text_b": "s3"}, "no column 's3'.*'s1', 's2'.*--text-b"),
        ("", "a b bit", {"group": 0}, "no column 0.*--group"),
        ("", "a b bit", {"text_a": 1, "label": "1"}, "--text-a and --label both"),
    ],
)
def test_doubt_lists_the_candidates_and_the_flag(reader_of, header, kinds, options, message):
    with pytest.raises(DataError, match=message):
        reader_of(header, kinds, ReadOptions(**options))


def test_flags_take_names_and_positions(reader_of):
    options = ReadOptions(text_a="Z", text_b="1", label=4, group="z")
    reader = reader_of("x,w,z,v,u", "a b b bit bit", options)
    assert reader.columns == Columns("z", "x", "v", "z")
    first = next(iter(reader))
    assert first.group == first.text_a


def test_one_text_flag_implies_the_other(reader_of):
    reader = reader_of("s1,s2,label", "a b bit", ReadOptions(text_a="s2"))
    assert reader.columns == Columns("s2", "s1", "label")


@pytest.mark.parametrize(
    ("header", "kinds", "remembered", "expected"),
    [
        ("x,w,z,v,u", "a b b bit bit", ("z", "x", "u", "w"), ("z", "x", "u", "w")),
        ("x,w,z", "a b b", ("z", "x", "u", "g"), ("z", "x")),
        ("", "a b b bit", (3, 1, 4), (3, 1, 4)),
        ("", "a b", ("z", "x", "u"), (1, 2)),
        ("", "a b", (2, 3, 1), (1, 2)),
        ("", "id a b", (1, 2, 3), (2, 3)),
        ("s1,s2", "a b", (2, 1, 3), ("s1", "s2")),
    ],
)
def test_remembered_columns_count_where_the_file_has_them(
    reader_of, header, kinds, remembered, expected
):
    reader = reader_of(header, kinds, labelled=False, remembered=Columns(*remembered))
    assert reader.columns == Columns(*expected)
    assert len(list(reader)) == ROWS


def test_flags_win_over_remembered_columns(reader_of):
    remembered = Columns("s1", "s2", "u")
    reader = reader_of("s1,s2,u,v", "a b bit bit", ReadOptions(label="v"), remembered=remembered)
    assert reader.columns.label == "v"


def test_prediction_needs_no_label(reader_of):
    assert reader_of("", "a b score bit", labelled=False).columns == Columns(1, 2)
    assert reader_of("", "a b", ReadOptions(label="gone"), labelled=False).columns == Columns(1, 2)


@pytest.mark.parametrize("first", ["credit score\tApple ID", "hello\thi", "是否可以退款\t怎么退款"])
def test_a_short_first_pair_is_no_header(tmp_path, first):
    path = tmp_path / "pairs.tsv"
    path.write_text(f"{first}\nHow do I pay?\tWays to pay\n", encoding="utf-8")
    assert len(list(PairReader(path, labelled=False))) == 2
