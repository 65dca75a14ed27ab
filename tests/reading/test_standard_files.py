"""What usual programs write reads back cell for cell, and what is no table of pairs is named."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from re2_keras.data.formats.open import open_rows
from re2_keras.data.pair import Pair, ReadOptions
from re2_keras.errors import DataError
from tests.forms import HEADER, as_csv, saved

ROWS = [(f"Where is parcel {n}?", f"Track order {n} for me", str(n % 2)) for n in range(30)]
PAIRS = [Pair(*row) for row in ROWS]

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
PIECES = [*"a1é好😀 \"',;|\t\n\\{[", "\r\n", "a,b,1\n", "a\tb\t1\n", "\n\n", "NA"]
cells = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
tables = st.integers(2, 4).flatmap(
    lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=6)
)


@pytest.fixture
def cells_of(tmp_path):
    def cells_of(text):
        (tmp_path / "table").write_bytes(text.encode())
        table = open_rows(tmp_path / "table", ReadOptions())
        return [
            *filter(None, [table.names]),
            *([*map(row.cell, range(len(row.values)))] for row in table.read()),
        ]

    return cells_of


def names_for(rows):
    return ["one", "two", "three", "four"][: len(rows[0])]


@quick
@given(
    rows=tables,
    delimiter=st.sampled_from("\t,;|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r\r\n"]),
)
def test_any_table_that_csv_writes(cells_of, rows, delimiter, quoting, line_end):
    table, buffer = [names_for(rows), *rows], io.StringIO()
    csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator=line_end).writerows(
        table
    )
    assert cells_of(buffer.getvalue()) == table


@quick
@given(rows=tables, delimiter=st.sampled_from("\t,;"), index=st.booleans())
def test_any_csv_that_pandas_writes(cells_of, rows, delimiter, index):
    table = [names_for(rows), *rows]
    text = pd.DataFrame(rows, columns=table[0]).to_csv(sep=delimiter, index=index)
    assert [row[index:] for row in cells_of(text)] == table


@quick
@given(
    rows=tables,
    orient=st.sampled_from(["columns", "index", "split", "table", "records", "values"]),
    indent=st.sampled_from([0, 2]),
)
def test_any_json_that_pandas_writes(cells_of, rows, orient, indent):
    text = pd.DataFrame(rows, columns=names_for(rows)).to_json(orient=orient, indent=indent)
    expected = rows if orient == "values" else [names_for(rows), *rows]
    assert [row[orient == "table" :] for row in cells_of(text)] == expected


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_frame_with_names_for_its_rows(reader_of, orient):
    frame = pd.DataFrame(ROWS, columns=HEADER).rename(index="p{}".format)
    assert list(reader_of(frame.to_json(orient=orient))) == PAIRS
    with pytest.raises(DataError, match=r'rows or columns.*orient="records"'):
        reader_of(frame[:3].to_json(orient=orient))


def test_an_object_of_columns_or_with_notes(reader_of):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    assert list(reader_of(json.dumps(frame.to_dict("list")))) == PAIRS
    assert list(reader_of(json.dumps({"version": 2, "pairs": frame.to_dict("records")}))) == PAIRS
    with pytest.raises(DataError, match="differ in length"):
        reader_of(json.dumps({"text_a": ["a", "b"], "text_b": ["c"]}))


@pytest.mark.parametrize("title", ["", "Our pairs\n"])
@pytest.mark.parametrize(
    "text", ["Fix this, please\n\tmax(x,y)\n\tmin(x,y)", "Dear Ann,\n\nYours,\nLi"]
)
def test_lines_of_a_text_are_no_rows(reader_of, title, text):
    rows = [HEADER[:2], *[(a, text) for a, _, _ in ROWS]]
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    assert [pair[:2] for pair in reader_of(title + buffer.getvalue(), labelled=False)] == rows[1:]


def test_rows_may_end_with_cr_and_their_texts_lines_with_lf(reader_of):
    content = as_csv([("one\ntwo", "b c", "1"), *ROWS]).replace("\r\n", "\r")
    assert list(reader_of(content)) == [Pair("one\ntwo", "b c", "1"), *PAIRS]


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize(("name", "quote"), [("{}", '"'), ("case {}", '"'), ("{}", "")])
def test_rs_row_names_have_no_cell_in_the_header(reader_of, delimiter, name, quote):
    rows = [HEADER, *[(name.format(n), *row) for n, row in enumerate(ROWS, 1)]]
    content = "".join(delimiter.join(quote + c + quote for c in row) + "\n" for row in rows)
    assert list(reader_of(content)) == PAIRS


def test_r_puts_a_backslash_before_a_quote(reader_of):
    content = '"text_a"\t"text_b"\t"label"\n"1"\t"a 5\\" disk"\t"say \\"hi\\""\t1\n'
    assert list(reader_of(content)) == [Pair('a 5" disk', 'say "hi"', "1")]


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("every", [2, 10])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 1)])
def test_a_delimiter_outside_quotes_is_reported(reader_of, delimiter, every, order):
    split = f"It costs 2{delimiter}500"
    rows = [(a, b if n % every else split, label) for n, (a, b, label) in enumerate(ROWS, 1)]
    content = "".join(delimiter.join(row[i] for i in order) + "\n" for row in [HEADER, *rows])
    with pytest.raises(DataError, match=f"line {every + 1}: .*too many fields"):
        list(reader_of(content, labelled=False))
    if 2 in order:
        reader = reader_of(content)
        assert list(reader) == [Pair(*row) for row in rows if split not in row]
        assert reader.skipped == {"too many fields": len(ROWS) // every}


def test_a_first_row_that_is_wider_sets_the_width_only_as_a_header(reader_of):
    lines = [",".join(row) for row in ROWS]
    reader = reader_of("\n".join(["text_a,text_b,label,note", f"{lines[0]},unsure", *lines[1:]]))
    assert list(reader) == PAIRS
    reader = reader_of("\n".join(["I owe 2,500 euros,My debt,1"] * 15 + lines))
    assert list(reader) == PAIRS
    assert reader.skipped == {"too many fields": 15}


def test_a_comma_in_every_row_is_no_row_name(reader_of):
    content = "text_a,text_b\n" + "".join(f"I owe {n},500 euros,{b}\n" for n, b in enumerate("xyz"))
    with pytest.raises(DataError, match=r"line 2: .*too many fields"):
        list(reader_of(content, labelled=False))


def test_some_rows_of_a_tsv_may_end_with_their_sources(reader_of):
    lines = [f"{c}\t{a}\t{b}" + "\tforum\tblog" * (c == "1") for a, b, c in ROWS]
    assert list(reader_of("\n".join(lines))) == PAIRS


def workbook(sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


@pytest.mark.parametrize(
    "notes",
    [
        {"Sheet1": [("Column", "What it holds"), ("label", "1 for a match")]},
        {"Read me": [("A term", "Its meaning")] * 60},
    ],
)
def test_a_sheet_of_notes_is_passed_over(reader_of, caplog, notes):
    assert list(reader_of(workbook(notes | {"More": [HEADER, *ROWS]}))) == PAIRS
    assert not caplog.text


def test_one_of_two_like_sheets_must_be_named(reader_of):
    content = workbook({"March": [HEADER, *ROWS[:3]], "April": [HEADER, *ROWS]})
    for wrong in (None, "May"):
        with pytest.raises(DataError, match=r"'March', 'April'.*--sheet"):
            reader_of(content, ReadOptions(sheet=wrong))
    assert list(reader_of(content, ReadOptions(sheet="march"))) == PAIRS[:3]


@pytest.mark.parametrize("joint", ["\n", "\t", " [SEP] ", " ||| "])
@pytest.mark.parametrize("labelled", [True, False])
def test_both_texts_in_one_cell_are_named(reader_of, joint, labelled):
    frame = pd.DataFrame([(a + joint + b, c) for a, b, c in ROWS], columns=["pair", "label"])
    with pytest.raises(DataError, match=r"'pair' .* both texts in one cell"):
        reader_of(frame.to_csv(index=False), labelled=labelled)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("{0} 0 doc-{0} 1", "qrels"),
        ("q{0}\t0\t9{0}\t2", "qrels"),
        ("{0} Q0 d{0} 1 2.5 bm25", "run"),
    ],
)
def test_trec_files_are_named(reader_of, line, kind):
    with pytest.raises(DataError, match=f"a TREC {kind}.*no texts"):
        reader_of("\n".join(map(line.format, range(5))))
