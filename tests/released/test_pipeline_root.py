"""Roots that pushed version 1, trained version 2 from it on a second span, and rolled back.

The first release's is of labelled pairs, and the second's of an FAQ.
"""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from typer.testing import CliRunner

from re2_keras import Index, Matcher
from re2_keras.__main__ import app
from re2_keras.config import resolve_config
from re2_keras.errors import RefusedError
from re2_pipeline import Data, Root
from re2_pipeline.data.survey import survey_here
from re2_pipeline.root.releases import push, read_release, withdrawn_releases
from re2_pipeline.training.starting_point import choose_starting_point
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.released.stored import (
    FORMAT1,
    FORMAT2,
    MOUNT,
    assert_has,
    assert_index_results,
    assert_results,
    assert_scores,
    expected,
)
from tests.toy import THINGS, toy_rows, write_tsv

PAIRS, FAQ = FORMAT1 / "pipeline", FORMAT2 / "pipeline"
PATH_COLUMNS = {
    "Artifact": "uri",
    "ArtifactProperty": "string_value",
    "ExecutionProperty": "string_value",
}

both_roots = pytest.mark.parametrize("stored", [PAIRS, FAQ], ids=["pairs", "faq"])


def unpack(stored, volume):
    """Copies the folder that the stored pipeline ran in, with `root` and `spans`."""
    with tarfile.open(stored / "volume.tar.xz") as archive:
        archive.extractall(volume, filter="data")
    # ML Metadata holds absolute paths, and a user's root is still where it was made.
    with closing(sqlite3.connect(volume / "root" / "metadata.sqlite")) as metadata, metadata:
        for table, column in PATH_COLUMNS.items():
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            metadata.execute(update, (MOUNT, str(volume)))
    return Root(volume / "root")


def add_span(stored, volume):
    if stored == PAIRS:
        write_tsv(volume / "spans" / "day-3.tsv", toy_rows(300, 3))
    else:
        rows = [(f"{start} {thing}", thing) for thing in THINGS for start in ("my", "lost the")]
        write_tsv(volume / "spans" / "day-3.tsv", rows, ("text", "intent"))


def re2_pipeline(command, root, *options):
    result = CliRunner().invoke(app, ["pipeline", command, "--root", str(root.path), *options])
    assert result.exit_code == 0, result.output
    return result.stdout


def assert_status_is_the_same(stored, root):
    assert_has(json.loads(re2_pipeline("status", root, "--json")), expected(stored)["status"])
    page = re2_pipeline("status", root)
    assert "started from 1" in page
    assert "rollback to 1" in page


def bring_back_version_2(root):
    answer = json.loads(re2_pipeline("rollback", root, "--to", "2", "--json"))
    assert answer == {"version": 4, "restores": 2, "withdraws": None}
    assert withdrawn_releases(root) == []


@pytest.mark.slow
@pytest.mark.usefixtures("forked_probe")
def test_a_root_of_pairs_has_its_status_and_scores_and_rolls_back(tmp_path):
    root, scores = unpack(PAIRS, tmp_path), expected(PAIRS)["scores"]
    assert_status_is_the_same(PAIRS, root)
    assert [file.name for file in root.checksums.iterdir()] == ["3.json"]
    assert_scores(Matcher.load(root.models / "3"), scores["1"])
    bring_back_version_2(root)
    assert_scores(Matcher.load(root.models / "4"), scores["2"])
    with EmbeddedServer(root.serving, port=0) as server, Client(server.address) as client:
        assert_scores(client, scores["2"])


@pytest.mark.slow
def test_a_root_of_an_faq_has_its_status_and_hits_and_rolls_back(tmp_path):
    root, versions = unpack(FAQ, tmp_path), expected(FAQ)["versions"]
    assert_status_is_the_same(FAQ, root)
    bring_back_version_2(root)
    for folder, then in (root.models / "3", versions["1"]), (root.models / "4", versions["2"]):
        index = Index.load(folder / "index")
        assert (len(index), index.threshold) == (then["entries"], then["threshold"])
        assert_index_results(index, then)
        assert_scores(Matcher.load(folder), then["scores"])
    with EmbeddedServer(root.serving, port=0) as server, Client(server.address) as client:
        assert_results(client, versions["2"])
        assert_scores(client, versions["2"]["scores"])


@both_roots
def test_the_withdrawn_model_stays_withdrawn_and_new_data_starts_warm(stored, tmp_path):
    def start():
        config = resolve_config(tmp_path / "tiny.yaml")
        data = survey_here(Data(train=str(tmp_path / "spans")), config)
        config = config.model_copy(update={"task": data.task} | dict(data.mining or ()))
        return choose_starting_point(root, data, config, None)

    root = unpack(stored, tmp_path)
    (withdrawn,) = withdrawn_releases(root)
    then = withdrawn.provenance
    # Prepare adds the name of the pretrained model.
    origin = start().origin.model_copy(update={"base_model": then.origin.base_model})
    assert (withdrawn.version, origin) == (2, then.origin)
    again = then.model_copy(update={"origin": origin})
    with pytest.raises(RefusedError, match="made version 2, which was rolled back"):
        push(root, root.models / "2", root.serving / "2", again, withdrawn.verdict, None)

    add_span(stored, tmp_path)
    later = start()
    assert later.origin.recipe != then.origin.recipe
    assert later.origin.started_from == read_release(root, 1).digest
    assert later.model == root.models / "3"


@pytest.mark.acceptance
@both_roots
def test_a_run_is_refused_until_the_span_that_was_rolled_back_is_gone(stored, tmp_path, fork_re2):
    def run():
        bars = ["--tolerance=0.05"] if stored == PAIRS else ["--tolerance=0.5", "--floor=0.2"]
        options = "--root", "root", "--config", "tiny.yaml", *bars, "--json"
        result = fork_re2("pipeline", "run", "spans", *options, cwd=tmp_path)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    root = unpack(stored, tmp_path)
    add_span(stored, tmp_path)
    assert [anomaly["kind"] for anomaly in run()["anomalies"]] == ["rolled-back"]
    (tmp_path / "spans" / "day-2.tsv").unlink()
    assert run()["served_version"] == 4
    assert read_release(root, 4).provenance.origin.started_from == read_release(root, 1).digest
