"""The same rows in every form, the forms' own quirks, and their limits."""

import gzip
import io
import json
import time
import tracemalloc
import zipfile
from datetime import datetime
from itertools import product

import openpyxl
import pyarrow as pa
import pytest

from re2_keras.data.formats import limits
from re2_keras.data.pair import Pair, ReadOptions
from re2_keras.errors import DataError
from tests.forms import FORMS, HEADER, as_csv, as_parquet, as_xlsx, saved

ROWS = [("Is the café open, sir?", 'A 27" screen', 1), ("two\nlines", "", 0), ("007", "null", 2.5)]


def pairs(rows):
    return [Pair(*map(str, row)) for row in rows]


def with_sheet_xml(workbook, old, new):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return changed.getvalue()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_form_gives_the_same_pairs(reader_of, form, pack):
    reader = reader_of(pack(FORMS[form](ROWS)))
    assert list(reader) == list(reader) == pairs(ROWS)
    assert not reader.skipped


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("请问怎么reset我的密码？", "gb18030"),
        ("怎么退款", "utf-16-le"),
        ("怎么退款", "utf-16-be"),
        ("привет", "utf-16-le"),
        ("plain", "utf-32-le"),
        ("it’s a fiancées’ idée", "cp1252"),
        ("Die Größe für 5 € ist schön", "cp1252"),
        ("Is ½ a crème in Zürich okay at 20°C", "cp1252"),
        ("Is the café open", "utf-8"),
        ("Thanks 😀", "utf-8"),
        ("Как вернуть деньги за заказ", "cp1251"),
        ("パスワードを忘れました", "shift_jis"),
        ("パスワードを忘れました", "euc_jp"),
        ("비밀번호를 잊어버렸어요 어떻게 하나요", "euc_kr"),
        ("請問這個商品怎麼退貨，可以換別的顏色嗎", "big5"),
        ("Proszę o zwrot pieniędzy, bo książka była zniszczona", "cp1250"),
        ("Şifremi nasıl değiştiririm", "cp1254"),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 6000])
def test_the_encoding_is_found_without_a_warning(reader_of, caplog, text, encoding, rows_before):
    rows = [("some plain words " * 2, "and more of them", 0)] * rows_before + [(text, "b c", 1)]
    assert list(reader_of(as_csv(rows).encode(encoding))) == pairs(rows)
    assert not caplog.text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *product(["请问怎么修改我的收货地址😀"], ["GB18030", "UTF-8", "UTF-16BE", "UTF-32"]),
        *product(["Le café n’est pas très cher"], ["Windows-1252", "UTF-8", "UTF-16LE"]),
    ],
)
def test_a_long_file_is_read_in_each_encoding(reader_of, text, encoding, pack):
    rows = [(f"{text * 9} {number}", text, number % 2) for number in range(400)]
    reader = reader_of(pack(as_csv(rows).encode(encoding)))
    assert list(reader) == pairs(rows)
    assert encoding[:6] in reader.describe()


@pytest.mark.parametrize("encoding", ["gb18030", "mac_roman", "cp437", "cp1252"])
def test_the_flag_settles_what_one_letter_cannot(reader_of, encoding):
    content = as_csv([("café", "b c", 1)]).encode(encoding)
    assert list(reader_of(content, ReadOptions(encoding=encoding))) == [Pair("café", "b c", "1")]


def test_bytes_that_do_not_fit_the_encoding_are_refused_at_their_line(reader_of):
    content = "où\tb\t1\n".encode() * 600 + b"c\x81\td\t0\n"
    with pytest.raises(DataError, match=r"line 601: this is not UTF-8.*--encoding"):
        reader_of(content)


def test_a_byte_order_mark_wins_over_the_flag(reader_of):
    assert list(reader_of(FORMS["utf-16"](ROWS), ReadOptions(encoding="cp1252"))) == pairs(ROWS)


def test_a_workbook_is_read_as_it_shows(reader_of):
    book = openpyxl.Workbook()
    book.create_sheet("Notes").append(["Read me"])
    sheet = book.create_sheet("Pairs")
    rows = [(42, datetime(2024, 3, 1), True), ("a_x000D_", "b"), ("c", "d", "=1"), ("=A1", "e", 1)]
    for row in [["Our pairs"], [], HEADER, *rows, ("#REF!", "f", 0)]:
        sheet.append(row)
    content = with_sheet_xml(saved(book), b"<f>1</f><v></v>", b"<f>1</f><v>1</v>")
    reader = reader_of(content)
    assert list(reader) == [Pair("42", "2024-03-01", "true"), Pair("c", "d", "1")]
    assert reader.skipped == {"no label": 1, "a missing text": 2}
    assert "sheet 'Pairs' (one of 3) with a header at row 3" in reader.describe()


def test_parquet_values_keep_their_spelling(reader_of):
    columns = [pa.array(["a", "c"]), pa.array([3.8, float("nan")], "float32"), pa.array(["b", "d"])]
    table = pa.table([*columns, pa.array([[1], [2]])], ["text", "score", "text", "votes"])
    assert list(reader_of(as_parquet(table))) == [Pair("a", "b", "3.8")]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["json", "parquet"])
def test_memory_stays_flat(reader_of, form, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100_000)
    reader = reader_of(FORMS[form]([(f"{'word ' * 150}{n}", "b c", n % 2) for n in range(10_000)]))
    tracemalloc.start()
    count = sum(1 for _ in reader)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000
    assert peak < 4_000_000


@pytest.mark.parametrize("form", ["gzip", "xlsx", "parquet"])
def test_a_file_that_unpacks_too_far_is_refused(reader_of, form, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    rows = [("word " * 5000, "b c", 1)] * 200
    with pytest.raises(DataError, match="unpacks to more than 1 MB"):
        list(reader_of(gzip.compress(FORMS["csv"](rows)) if form == "gzip" else FORMS[form](rows)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "a\tb\t1\n" + "c" * 1_000_001 + "\td\t0", "line 2: a field is longer"),
        (lambda: '[{"q1": "' + "a" * 11_000_000, "a row is longer"),
        (lambda: "a," * 100_000, "100,001 columns"),
        (lambda: json.dumps(dict.fromkeys(range(20_000), "a")), "20,000 columns"),
        (lambda: "[" * 100_000, "nested more than 100"),
        (lambda: '[{"q1": ' + "[" * 101 + "]" * 101 + "}]", "nested more than 100"),
        (lambda: '{"a": 1, "b": ' + "[" * 100 + "]" * 100 + "}", "nested more than 100"),
        (lambda: with_sheet_xml(as_xlsx(ROWS), b'<row r="4"', b'<row r="99999999999"'), "rows in"),
    ],
)
def test_a_limit_is_a_refusal(reader_of, content, message):
    with pytest.raises(DataError, match=message):
        list(reader_of(content()))


def test_stray_quotes_on_every_line_take_linear_time(reader_of):
    reader = reader_of("text_a,text_b,label\n" + "a,b,1\n" * 2000 + 'x",y,"z\n' * 3000)
    start = time.process_time()
    assert len(list(reader)) + reader.skipped.total() > 4990
    assert time.process_time() - start < 3
