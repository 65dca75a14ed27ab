"""A root that pushed version 1, trained version 2 from it on a second span, and rolled back."""

import json

import pytest
from typer.testing import CliRunner

from re2_keras import Matcher
from re2_keras.__main__ import app
from re2_keras.config import resolve_config
from re2_pipeline import Data, Root
from re2_pipeline.data.survey import survey_here
from re2_pipeline.root.releases import read_release, withdrawn_releases
from re2_pipeline.training.starting_point import choose_starting_point
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.released.stored import expected, scores
from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.usefixtures("forked_probe")

EXPECTED = expected("pipeline")


@pytest.fixture
def root(volume):
    return Root(volume / "root")


def re2_pipeline(command, root, *options):
    result = CliRunner().invoke(app, ["pipeline", command, "--root", str(root.path), *options])
    assert result.exit_code == 0, result.output
    return result.stdout


def assert_has(found, stored):
    """A later release may add fields."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_has(found[name], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_has(*pair)
    else:
        assert found == stored


@pytest.mark.slow
def test_the_status_is_the_same(root):
    assert_has(json.loads(re2_pipeline("status", root, "--json")), EXPECTED["status"])
    page = re2_pipeline("status", root)
    assert "started from 1" in page
    assert "rollback to 1" in page
    assert [file.name for file in root.checksums.iterdir()] == ["3.json"]


@pytest.mark.slow
def test_its_export_is_served_and_a_rollback_brings_the_other_back(root):
    def served_scores():
        with EmbeddedServer(root.serving, port=0) as server, Client(server.address) as client:
            return scores(client)

    assert served_scores() == pytest.approx(EXPECTED["scores"]["1"], abs=1e-5)
    answer = json.loads(re2_pipeline("rollback", root, "--to", "2", "--json"))
    assert answer == {"version": 4, "restores": 2, "withdraws": None}
    assert withdrawn_releases(root) == []
    for found in served_scores(), scores(Matcher.load(root.models / "4")):
        assert found == pytest.approx(EXPECTED["scores"]["2"], abs=1e-5)


def test_the_recipe_that_was_rolled_back_is_recognised_and_new_data_starts_warm(root, volume):
    def start():
        config = resolve_config(volume / "tiny.yaml")
        data = survey_here(Data(train=str(volume / "spans")), config)
        config = config.model_copy(update={"task": data.task})
        return choose_starting_point(root, data, config, None)

    (withdrawn,) = withdrawn_releases(root)
    assert (withdrawn.version, start().origin) == (2, withdrawn.provenance.origin)

    write_tsv(volume / "spans" / "day-3.tsv", toy_rows(300, 3))
    later = start()
    assert later.origin.recipe != withdrawn.provenance.origin.recipe
    assert later.origin.started_from == read_release(root, 1).digest
    assert later.model == root.models / "3"


@pytest.mark.acceptance
def test_a_run_is_refused_until_the_span_that_was_rolled_back_is_gone(root, volume, fork_re2):
    def run():
        options = "--root", "root", "--config", "tiny.yaml", "--tolerance", "0.05", "--json"
        result = fork_re2("pipeline", "run", "spans", *options, cwd=volume)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    write_tsv(volume / "spans" / "day-3.tsv", toy_rows(300, 3))
    assert [anomaly["kind"] for anomaly in run()["anomalies"]] == ["rolled-back"]
    (volume / "spans" / "day-2.tsv").unlink()
    assert run()["served_version"] == 4
    assert read_release(root, 4).provenance.origin.started_from == read_release(root, 1).digest
