"""Whatever the bytes, the reader gives pairs or a `DataError`, and soon."""

import gzip
import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError
from re2_keras.utils.console import muted
from tests.forms import FORMS, HEADER

ROWS = [("Is the café open?", 'A 27" screen', 1), ("two\nlines", "b, c", 0.5)] * 2
SAVED = {name: save(ROWS) for name, save in FORMS.items()}
PIECES = [
    *'a1 -"\t,;|\r\n{}[]:\\\0é好',
    "sep=",
    "label",
    "text_a",
    "text_b",
    "1e5",
    "null",
    "\ufeff",
]

fuzz = settings(
    derandomize=True,
    database=None,
    deadline=10_000,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
edits = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 8), st.binary(max_size=4)), max_size=3
)
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(HEADER), inner),
    max_leaves=8,
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "pairs").write_bytes(content)
        for labelled in (True, False):
            with suppress(DataError), muted():
                PairReader(tmp_path / "pairs", labelled=labelled).read()

    return read


def edited(content, changes):
    for place, length, new in changes:
        start = place % (len(content) + 1)
        content = content[:start] + new + content[start + length :]
    return content


@fuzz
@given(content=st.binary())
def test_any_bytes(read, content):
    read(content)


@fuzz
@given(
    pieces=st.lists(st.sampled_from(PIECES), max_size=40),
    encoding=st.sampled_from(["utf-8", "utf-16-le", "gb18030"]),
)
def test_any_text(read, pieces, encoding):
    read("".join(pieces).encode(encoding))


@pytest.mark.slow
@fuzz
@given(value=json_values, indent=st.sampled_from([None, 1]))
def test_any_json(read, value, indent):
    read(json.dumps(value, indent=indent).encode())


@fuzz
@given(form=st.sampled_from(list(SAVED)), is_gzipped=st.booleans(), changes=edits)
def test_a_damaged_file(read, form, is_gzipped, changes):
    read(edited(gzip.compress(SAVED[form], mtime=0) if is_gzipped else SAVED[form], changes))


@settings(fuzz, max_examples=30)
@given(changes=edits)
def test_a_damaged_sheet(read, changes):
    damaged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(SAVED["xlsx"])) as source, zipfile.ZipFile(damaged, "w") as to:
        for name in source.namelist():
            to.writestr(name, edited(source.read(name), changes if "sheet1" in name else []))
    read(damaged.getvalue())
