"""Two processes add to one index's folder at once."""

import subprocess
import sys

import pytest

from re2_keras import Index, Matcher
from tests.search.models import FAQ, small_model

pytestmark = pytest.mark.acceptance

ADDING = """
import contextlib, sys
from re2_keras import Index
from re2_keras.errors import UsageError
folder, name = sys.argv[1:]
for start in range(0, 1000, 50):
    rows = [{"id": f"{name}{start + n}", "text": f"card {n}", "label": name} for n in range(50)]
    while True:
        index = Index.load(folder)
        index.add(rows)
        with contextlib.suppress(UsageError):
            index.save(folder)
            break
"""


def test_two_writers_that_retry_keep_all_their_entries(tmp_path):
    Index.build(FAQ, model=Matcher(small_model())).save(folder := tmp_path / "index")
    writers = [subprocess.Popen([sys.executable, "-c", ADDING, folder, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(Index.load(folder)) == len(FAQ) + 2000
