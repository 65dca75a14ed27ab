"""An FAQ through real TFX runs to a server that searches it."""

import json

import pytest
import yaml

from re2_keras import Index, Matcher
from re2_pipeline import Root
from re2_pipeline.gate.serving import check_export
from re2_pipeline.root import integrity
from re2_pipeline.root.releases import model_digest
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.pipeline.test_faq import ROWS, intents
from tests.search.test_served import QUERIES, assert_same
from tests.toy import TINY

pytestmark = pytest.mark.slow

SETTINGS = TINY | {
    "model": TINY["model"] | {"num_blocks": 1, "vector_size": 16},
    "training": TINY["training"] | {"epochs": 1, "batch_size": 64},
}


@pytest.fixture
def pipeline(fork_re2, tmp_path):
    def command(*arguments, status=0):
        result = fork_re2("pipeline", *arguments, "--root", "root", "--json", cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout), result.stderr

    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(SETTINGS))
    return command


def assert_served(root, version):
    index = Index.load(root.models / str(version) / "index")
    for on_engine in (False, True):
        server = EmbeddedServer(root.serving, port=0, on_engine=on_engine)
        with server, Client(server.address, version=version) as client:
            # An export corrects no typo.
            queries = list(filter(index._stored.searcher.is_plain, QUERIES[:12]))
            assert len(queries) > 3
            assert_same(client.search_many(queries), index.search_many(queries))
    return index


@pytest.mark.usefixtures("forked_probe")
def test_an_faq_is_gated_on_top_1_and_pushed_with_its_entries(pipeline, tmp_path):
    intents(tmp_path / "faq.tsv")
    verdict, said = pipeline("run", "faq.tsv", "--config", "tiny.yaml", "--floor", "0.2")
    assert (verdict["metric"], verdict["served_version"]) == ("top_1_accuracy", 1)
    assert [check["name"] for check in verdict["checks"]] == ["floor", "serving"]
    assert f"the gate searches them for {verdict['examples']} questions" in said
    root = Root(tmp_path / "root")
    assert len(assert_served(root, 1)) == len(ROWS)
    model = root.models / "1"
    config = Matcher.load(model)._trained.config
    assert (config.layout, config.paraphrases) == ("intents", True)

    digest, index = model_digest(model), Index.load(model / "index")
    index.remove(range(1, 140))
    index.save(model / "index")
    assert model_digest(model) != digest
    assert "has changed" in integrity.faults_of(root, 1).model
    assert check_export(model, root.serving / "1").value > 0.001


@pytest.mark.acceptance
def test_an_faq_grows_is_refused_and_rolls_back(pipeline, tmp_path):
    def night(day, rows, *options, status=0):
        intents(spans / f"{day}.tsv", rows)
        return pipeline("run", "spans", "--config", "tiny.yaml", *options, status=status)

    (spans := tmp_path / "spans").mkdir()
    root, lenient = Root(tmp_path / "root"), ["--floor=0.2", "--allow=unknown-tokens"]
    night(1, ROWS[:80], *lenient)
    verdict, said = night(2, ROWS[80:], *lenient)
    assert "Starting from version 1" in said
    assert verdict["baseline"] < verdict["value"]
    assert len(assert_served(root, 2)) == len(ROWS)
    assert night(2, ROWS[80:], *lenient)[0]["state"] == "unchanged"
    verdict, _ = night(2, ROWS[80:], "--floor=1", lenient[1], status=3)
    assert "fails the floor check" in verdict["refusal"]
    verdict, _ = night(2, ROWS[80:], "--window=1", *lenient, status=3)
    assert "missing-label" in [anomaly["kind"] for anomaly in verdict["anomalies"]]

    (root.serving / "1" / "saved_model.pb").write_text("damaged")
    assert "Exporting version 1 again" in pipeline("rollback")[1]
    assert len(assert_served(root, 3)) == 80
