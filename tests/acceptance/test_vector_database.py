"""The docs' example of a vector database between `embed` and the rerank route."""

import re
import subprocess
import sys

import pytest

from benchmarks.load import served
from re2_keras import Matcher
from tests.conftest import PROJECT
from tests.programs import UV
from tests.search.models import small_model

pytestmark = pytest.mark.acceptance

PAGE = (PROJECT / "docs" / "search.md").read_text()
EXAMPLE = re.findall(r"^```py\n(.*?)^```", PAGE, re.M | re.S)[-1]


def test_the_database_shortlists_and_the_server_reranks(tmp_path, monkeypatch):
    packages, matcher, names = tmp_path / "packages", Matcher(small_model()), {}
    install = ["pip", "install", "--python", sys.executable, "--target", packages, "qdrant-client"]
    subprocess.run([*UV, *install], check=True)
    monkeypatch.setattr(sys, "path", [*sys.path, str(packages)])
    matcher.save(tmp_path / "model")
    with served(tmp_path / "model", "--rest-port", "0") as (_, (grpc, rest)):
        exec(EXAMPLE.replace("localhost:8500", grpc).replace("localhost:8501", rest), names)
    query, texts = names["query"], names["texts"]
    cosines = sorted(matcher.embed(texts) @ matcher.embed([query])[0], reverse=True)
    assert [point.score for point in names["nearest"]] == pytest.approx(cosines, abs=1e-5)
    expected = matcher.rank(query, texts, top_k=2)
    assert names["best"] == [(one.text, pytest.approx(one.score, abs=1e-5)) for one in expected]
