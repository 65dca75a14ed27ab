"""Roots that pushed version 1, trained version 2 from it on a second span, and rolled back.

The first release's is of labelled pairs, and the second's of an FAQ.
"""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest
from typer.testing import CliRunner

from re2_keras import Index, Matcher
from re2_keras.__main__ import app
from re2_keras.config import resolve_config
from re2_keras.data.pair import ReadOptions
from re2_keras.data.task_choice import pair_hash
from re2_keras.errors import RefusedError
from re2_pipeline import Data, Root
from re2_pipeline.data.survey import survey_here
from re2_pipeline.root.folder import versions_in
from re2_pipeline.root.history import History, query_hash
from re2_pipeline.root.recovery import recover_history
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
    assert (versions_in(root.serving), versions_in(root.withdrawn)) == ([3, 1], [2])


def bring_back_version_2(root):
    answer = json.loads(re2_pipeline("rollback", root, "--to", "2", "--json"))
    assert answer == {"version": 4, "restores": 2, "withdraws": None}
    assert withdrawn_releases(root) == []
    assert not list((root.models / "4").rglob("*.html"))
    assert (root.reports / "4.html").read_bytes() == (root.models / "2/report.html").read_bytes()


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


@both_roots
@pytest.mark.parametrize("left", ["spans", "artifacts"])
def test_a_root_gets_its_history_from_what_is_left_of_its_data(stored, left, tmp_path):
    from re2_pipeline.components.base import Records

    def split(uri, name="train"):
        return list(Records([f"{uri}/Split-{name}/*"]))

    root = unpack(stored, tmp_path)
    examples = root.artifacts / "ExampleGen" / "examples"
    first, second, gate = (
        split(examples / "1"),
        split(examples / "13"),
        split(examples / "13", "gate"),
    )
    moved = (tmp_path / "spans").rename(tmp_path / "moved")
    tonight = survey_here(Data(train=str(moved)), resolve_config())
    shutil.rmtree(moved if left == "artifacts" else root.artifacts)
    recover_history(root, tonight, ReadOptions(), split)

    def seen(version, pairs):
        history = History(root).seen_by(read_release(root, version).digest)
        assert history.is_known
        return history.has(pair_hash(p) if stored == PAIRS else query_hash(p.text_a) for p in pairs)

    assert seen(3, first).all()
    assert seen(2, second).all()
    assert not seen(3, second).all()
    assert not seen(2, gate).any()


@pytest.mark.acceptance
@both_roots
def test_three_more_nights_a_refusal_and_a_rollback_lose_nothing(stored, tmp_path, fork_re2):
    def night(*options):
        options = "--root", "root", "--config", "tiny.yaml", "--tolerance=0.5", *options, "--json"
        result = fork_re2("pipeline", "run", "spans", "--floor=0.2", *options, cwd=tmp_path)
        assert result.stdout, result.stderr
        return json.loads(result.stdout) | {"said": result.stderr}

    def kept():
        folders = [root.releases, root.runs, root.models, *map(root.export_of, (1, 2, 3))]
        files = ((n, f) for n, folder in enumerate(folders) for f in folder.rglob("*"))
        return {(n, f.relative_to(folders[n])): f.read_bytes() for n, f in files if f.is_file()}

    root, spans = unpack(stored, tmp_path), tmp_path / "spans"
    before = kept()
    add_span(stored, tmp_path)
    assert [anomaly["kind"] for anomaly in night()["anomalies"]] == ["rolled-back"]
    assert versions_in(root.serving) == [3, 1]
    (spans / "day-2.tsv").unlink()

    # A gate file, with which this night trains on the tenth that the others hold back.
    header, *rows = (spans / "day-1.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "gate.tsv").write_text(header + "".join(f"well {row}" for row in rows[::3]))
    assert night("--gate", "gate.tsv", "--allow=unknown-tokens")["served_version"] == 4
    assert read_release(root, 4).provenance.origin.started_from == read_release(root, 1).digest
    for version, start in ((5, "so so"), (6, "so so so")):
        new = (f"{start} {extra}{row}" for row in rows for extra in ("", "now ", "my "))
        (spans / f"day-{version}.tsv").write_text(header + "".join(new))
        run = night()
        assert run["served_version"] == version, run["said"]
        assert "out, since a model was trained on them" in run["said"]
    assert night()["state"] == "unchanged"

    assert json.loads(re2_pipeline("rollback", root, "--json"))["restores"] == 5
    refused = night("--allow=rolled-back")
    assert (refused["served_version"], refused["baseline"]) == (7, run["baseline"])
    assert "made version 6, which was rolled back" in refused["refusal"]
    assert (versions_in(root.serving), versions_in(root.withdrawn)) == ([7, 5, 4, 3, 1], [6, 2])
    assert before.items() <= kept().items()
    assert json.loads(re2_pipeline("rollback", root, "--to", "2", "--json"))["version"] == 8
    scores = (
        expected(stored)["scores"]["2"]
        if stored == PAIRS
        else expected(FAQ)["versions"]["2"]["scores"]
    )
    with EmbeddedServer(root.serving, port=0) as server, Client(server.address) as client:
        assert_scores(client, scores)
