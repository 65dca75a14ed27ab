import csv
import io
import json
import os
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from re2_keras.data.formats import limits
from re2_keras.data.pair import Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError

HEADER = ("text_a", "text_b", "label")
PAIRS = [Pair("Where is it, please?", 'A 27" screen', "1"), Pair("怎么退款", "one; two", "0")]

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def written(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(row[:3] for row in rows)
    return buffer.getvalue()


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize("header", [[], [HEADER]])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_delimited_files_are_told_by_content(reader_of, delimiter, line_end, header, encoding):
    content = written([*header, *PAIRS], delimiter=delimiter, lineterminator=line_end)
    reader = reader_of(content.encode(encoding))
    assert list(reader) == list(reader) == PAIRS
    assert not reader.skipped


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_a_named_encoding_is_used(reader_of, encoding):
    content = written([HEADER, *PAIRS]).encode(encoding)
    assert list(reader_of(content, ReadOptions(encoding=encoding))) == PAIRS


def test_decimal_commas_do_not_pass_for_delimiters(reader_of):
    assert list(reader_of("a cat;a dog;3,50\nthe sun;a star;4,0\n")) == [
        Pair("a cat", "a dog", "3.5"),
        Pair("the sun", "a star", "4"),
    ]


def test_a_decimal_comma_outside_quotes_is_not_cut_off(reader_of):
    reader = reader_of('s1,s2,score\na cat,a dog,3,5\nthe sun,a star,4\nup high,a sky,"2,5"\n')
    assert [pair.label for pair in reader] == ["4", "2.5"]
    assert reader.skipped == {"too many fields": 1}


@pytest.mark.parametrize(
    "title",
    ["Question pairs", "Labels,,\n,,", "Export, March, final", "Pairs\n\nExported,2024-03-01"],
)
@pytest.mark.parametrize("labelled", [True, False])
def test_a_title_is_passed_over(reader_of, title, labelled):
    reader = reader_of(f"{title}\n{written([HEADER, *PAIRS])}", labelled=labelled)
    assert list(reader) == PAIRS
    assert not reader.skipped
    assert f"header at line {title.count(chr(10)) + 2}" in reader.describe()


@pytest.mark.parametrize("delimiter", ";|^")
def test_excels_hint_names_the_delimiter(reader_of, delimiter):
    assert list(reader_of(f"sep={delimiter}\r\n{written(PAIRS, delimiter=delimiter)}")) == PAIRS


def test_a_spreadsheets_marks_are_no_labels(reader_of):
    labels = ["1E+00", "２．５", "−2,5e-1", "NaN", "#DIV/0!", "NA"]
    reader = reader_of(written([HEADER, *[("a", "b", each) for each in labels], ("Total", "", 3)]))
    assert [pair.label for pair in reader] == ["1", "2.5", "-0.25"]
    assert reader.skipped == {"no label": 2, "NA for no label": 1, "a total": 1}


@pytest.mark.parametrize(
    "content",
    [
        "```csv\ntext_a,text_b,label\na,b,1\n```\n",
        '```jsonl\n{"q1": "a", "q2": "b", "label": 1}\n```',
        '# From March\n{"q1": "a", "q2": "b", "label": 1,}\n// The end\n',
        '```json\n[\n {"q1": "a", "q2": "b", "label": 1}\n]\n```',
        '// From March\n{"data": [\n {"q1": "a", "q2": "b", "label": 1}\n]}\n',
    ],
)
def test_fences_and_comments_are_no_rows(reader_of, content):
    assert list(reader_of(content, labelled=False)) == [Pair("a", "b", "1")]


def test_a_tsv_of_quoted_speech_keeps_its_quotes(reader_of):
    rows = [('a 5" disk', 'say "no"', "0")] * 3 + [('"Why?" "Because."', '"为何？""因为。"', "1")]
    assert list(reader_of("\n".join(map("\t".join, rows)))) == [Pair(*row) for row in rows]


def test_a_json_line_may_end_with_a_comma(reader_of):
    assert list(reader_of('{"q1": "a", "q2": "b", "label": 1},\n' * 2)) == [Pair("a", "b", "1")] * 2


@pytest.mark.parametrize("text", ["007", "1e5", "NA", "null", "True"])
def test_types_are_never_guessed(reader_of, text):
    assert list(reader_of(f"{text}\t{text}\t1\n")) == [Pair(text, text, "1")]
    assert list(reader_of(written([HEADER, (text, text, 1)]))) == [Pair(text, text, "1")]


def test_json_values_keep_their_spelling(reader_of):
    reader = reader_of(
        '{"sentence1": 1e5, "sentence2": null, "votes": [1, 0], "label": true}\n\n'
        '{"label": 1.0, "sentence2": "b", "sentence1": "a"}\n'
    )
    assert list(reader) == [Pair("1e5", "", "true"), Pair("a", "b", "1")]


def test_json_lines_may_be_arrays(reader_of):
    assert list(reader_of("\n".join(json.dumps(pair[:3]) for pair in PAIRS))) == PAIRS


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize(
    "rows",
    [
        [('a 27" screen', "a big screen", "1")],
        [('"never closed', "b c", "1"), ("d e", "f g", "0")],
        [('"opens here', "b c", "1"), ("d e", "f g", "0"), ('a 27"', "h i", "1")],
        [('"opens here', "b c", "1"), ("d e", 'a 27"', "0")],
        [("b c", '"opens here', "1"), ("d e", 'a 27"', "0")],
        [("d e", "f g", "0"), ("h i", "j k", "0"), ('"opens here', 'a 27"', "1")],
        [("b c", '"opens here', "yes"), ('a 27"', "d e", "no")],
        [('"Hello" she said', 'he said "no"', "1")],
    ],
)
def test_stray_quotes_are_text(reader_of, rows, delimiter):
    # Two stray quotes alone can make a valid file, which is read by the standard.
    rows = [*rows, ('a 5" disk', "a small disk", rows[0][2])]
    content = "".join(delimiter.join(row) + "\n" for row in rows)
    assert list(reader_of(content)) == [Pair(*row) for row in rows]


def test_stray_and_proper_quotes_can_share_a_file(reader_of):
    reader = reader_of(
        'text_a,text_b,label\n"stray,"b, c",1\n"two\nlines",a 27" screen,0\n"say ""hi""",d,1\n'
    )
    assert list(reader) == [
        Pair('"stray', "b, c", "1"),
        Pair("two\nlines", 'a 27" screen', "0"),
        Pair('say "hi"', "d", "1"),
    ]


def test_a_quoted_text_may_have_commas_on_each_line(reader_of):
    pair = Pair("Hello, you, there\n\nred, green, blue\nbye", "b", "1")
    assert list(reader_of(written([HEADER, pair]))) == [pair]


def test_a_file_that_quotes_properly_may_hold_lines_that_resemble_rows(reader_of):
    pairs = [Pair("a, b", "c", "yes")] * 4 + [Pair("f(a,b,c)\ng(d,e,f)\nend", "code", "no")]
    assert list(reader_of(written([HEADER, *pairs]))) == pairs


def test_unusable_rows_are_counted_and_said(reader_of, caplog):
    rows = ["a,b,1", "c,d,-", "e,f,", ",,", "alone", "Well, no,g,1", "h,i,0,a note", "j,k,0"]
    reader = reader_of("\n".join([",".join(HEADER), *rows, *["l,m,1"] * 30, ",".join(HEADER)]))
    assert len(list(reader)) == len(reader.read()) == 32
    assert reader.skipped == {
        "no label": 2,
        "a missing text": 1,
        "too many fields": 2,
        "a repeated header": 1,
    }
    said = caplog.text
    assert "32 pairs" in said
    assert "CSV with a header" in said
    assert "2 rows with no label (first at line 3)" in said


def test_prediction_keeps_every_row(reader_of):
    reader = reader_of("a cat\t\n\t\n\n\ta dog\n", labelled=False)
    assert list(reader) == [Pair("a cat", ""), Pair("", ""), Pair("", "a dog")]
    assert reader_of("text_a,text_b\n", labelled=False).read() == []


@pytest.mark.parametrize(
    "content",
    [
        'text_a,text_b\n"a\nb",c\nalone\n',
        '{"q1": "a", "q2": "b"}\n\n\n{"q1": "a", "q2\n',
        '{"q1": "a", "q2": "b"}\n\n\n{"q1": "a"}\n',
        '{"q1": "a", "q2": "b"}\n\n\n' + "[" * 5000,
    ],
    ids=["short row", "cut-off JSON", "missing key", "deep JSON"],
)
def test_prediction_names_the_line_that_it_cannot_read(reader_of, content):
    with pytest.raises(DataError, match=r"pairs\.dat, line 4"):
        list(reader_of(content, labelled=False))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff \n\n", "is empty"),
        ("just a line\nand another\n", "only one column"),
        ("text_a,text_b,label\n", "no labelled pair"),
        ("text_a,text_b,label\na,b,-\n", "1 row with no label"),
        (b"PK\x03\x04", "damaged or incomplete workbook"),
        (b"PAR1\x15", "damaged or incomplete Parquet"),
        (b"\x1f\x8b\x08", "damaged or incomplete gzip"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected"),
        (bytes(100), "binary data"),
        ('[\n{"q1": "a", "q2": "b", "label": 1},\n{"q1": "a', "line 3.*unterminated"),
        ('[{"q1": "a", "q2": "b", "label": 1}', "ends too early"),
        ('{"train": [{"q1": "a", "q2": "b"}], "test": []}', "several tables: 'train', 'test'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_explained(reader_of, content, message):
    with pytest.raises(DataError, match=message):
        reader_of(content).read()


def test_bad_paths_and_encodings_are_explained(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("absent", "does not exist"), (".", "folder"), ("pipe", "a pipe")]:
        with pytest.raises(DataError, match=message):
            PairReader(tmp_path / name)
    (tmp_path / "pairs").write_text("a,b,1")
    for encoding in ["klingon", "base64"]:
        with pytest.raises(DataError, match="not a text encoding"):
            PairReader(tmp_path / "pairs", ReadOptions(encoding=encoding))


def test_an_endless_line_is_refused(reader_of, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 50)
    with pytest.raises(DataError, match="line 2: the line is longer"):
        reader_of("a\tb\t1\n" + "c" * 51)


@pytest.mark.slow
def test_memory_stays_flat_after_an_unclosed_quote(reader_of):
    reader = reader_of('"open\tb\t1\n' + f"{'word ' * 20}\tanother text\t0\n" * 60_000)
    tracemalloc.start()
    count = sum(1 for _ in reader)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60_001
    assert peak < 5_000_000


def test_the_reader_imports_nothing_heavy():
    code = (
        "import sys, re2_keras.data.reader;"
        "assert not {'numpy', 'openpyxl', 'pandas', 'pyarrow', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def rows_of(alphabet):
    texts = st.text(alphabet, max_size=10)
    return st.lists(st.tuples(texts, texts, st.sampled_from("01")), min_size=1, max_size=8)


@quick
@given(
    rows=rows_of('ab好 ",;\t\r\n'),
    delimiter=st.sampled_from("\t,;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_is_read_back(reader_of, rows, delimiter, quoting):
    content = written([HEADER, *rows], delimiter=delimiter, quoting=quoting)
    assert list(reader_of(content)) == [Pair(*row) for row in rows]


@quick
@given(rows=rows_of('a ,"'))
def test_stray_quotes_never_cost_a_row_or_its_label(reader_of, rows):
    rows = [('a 5" disk', "b", "1"), *rows]
    content = "".join("\t".join(row) + "\n" for row in [HEADER, *rows])
    assert [pair.label for pair in reader_of(content)] == [row[2] for row in rows]


@quick
@given(rows=rows_of('a1好 "\\\t\n\0\x85\u2028😀'), ascii_only=st.booleans())
def test_json_lines_are_read_back(reader_of, rows, ascii_only):
    objects = [dict(zip(HEADER, row, strict=True)) for row in rows]
    content = "\n".join(json.dumps(each, ensure_ascii=ascii_only) for each in objects)
    assert list(reader_of(content)) == [Pair(*row) for row in rows]
