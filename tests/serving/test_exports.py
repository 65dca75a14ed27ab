"""What the server and the clients make of an export: its columns, its warm-up and its device."""

import json
import os
from dataclasses import replace

import pytest

from re2_keras import Matcher
from re2_keras.data.pair import Columns
from re2_keras.errors import UsageError
from re2_keras.model_folder.stored_model import read_model
from re2_serving import Client, cli
from re2_serving.server import embedded
from re2_serving.server.embedded import EmbeddedServer
from tests.export.test_export_for_serving import LINKED_OPS, ops_in
from tests.serving.test_engine_server import ask

COLUMNS = Columns(("subject", "body"), ("title", "answer"), "solved")
# In another order than in training, and beside a longer text that the model was not trained on.
ROWS = [
    {"notes": "the customer rang twice about this", "answer": "card problem", "title": "my card"}
    | {"body": "where is my card", "subject": "help"},
    {"notes": "passed on to the second line today", "answer": "parcel", "title": "where is it"}
    | {"body": "my password", "subject": "problem"},
]
PAIRS = [(f"{row['subject']} {row['body']}", f"{row['title']} {row['answer']}") for row in ROWS]


@pytest.fixture(scope="module", params=["engine", pytest.param("export", marks=pytest.mark.slow)])
def server(request, model_dir, tmp_path_factory):
    stored, folder = read_model(model_dir), tmp_path_factory.mktemp("columns")
    manifest = stored.manifest.model_copy(update={"columns": COLUMNS})
    matcher = Matcher(replace(stored, manifest=manifest))
    if request.param == "engine":
        matcher.save(folder)
    else:
        assert ops_in(matcher.export(folder / "1")) - LINKED_OPS == set()
    with EmbeddedServer(folder, port=0, rest_port=0) as running:
        yield running


def scores_of(matcher, pairs):
    return pytest.approx([match.score for match in matcher.predict(pairs)], abs=1e-5)


def test_a_table_is_read_by_the_columns_of_training(server, matcher, run_re2, tmp_path):
    with Client(server.address) as client:
        assert [match.score for match in client.predict(ROWS)] == scores_of(matcher, PAIRS)

    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    result = run_re2("query", tmp_path / "rows.jsonl", "--address", server.address, "--json")
    printed = [json.loads(line)["score"] for line in result.stdout.splitlines()]
    assert printed == scores_of(matcher, PAIRS), result.stderr


def test_so_are_documents_to_rank(server, matcher):
    expected = scores_of(matcher, [("my card", text) for _, text in PAIRS])
    with Client(server.address) as client:
        ranked = sorted(client.rank("my card", ROWS), key=lambda one: one.index)
    assert [one.score for one in ranked] == expected

    _, answer = ask(server, "/rerank", {"query": "my card", "documents": ROWS})
    results = sorted(answer["results"], key=lambda one: one["index"])
    assert [one["relevance_score"] for one in results] == expected


@pytest.mark.slow
def test_rerank_asks_the_session_only_for_what_was_warmed_up(export_dir, monkeypatch):
    """A session optimises its graph again for each new set of outputs."""
    import tensorflow as tf

    fetched, run = [], tf.compat.v1.Session.run

    def recording(session, fetches, *arguments, **options):
        fetched.append(sorted(fetches.values()) if isinstance(fetches, dict) else None)
        return run(session, fetches, *arguments, **options)

    monkeypatch.setattr(tf.compat.v1.Session, "run", recording)
    with EmbeddedServer(export_dir.parent, port=0, rest_port=0) as server:
        warmed = fetched.copy()
        assert ask(server, "/rerank", {"query": "my card", "texts": ["help"]})[0] == 200
    [first_rerank] = fetched[len(warmed) :]
    assert first_rerank in warmed


def test_saved_models_get_no_gpu_unless_told(unopened_base_dir, model_dir, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "environ", os.environ | {"CUDA_VISIBLE_DEVICES": "0"})
    monkeypatch.setattr(cli, "import_tensorflow", lambda: seen.append(os.environ.copy()))
    monkeypatch.setattr(embedded, "serve_until_signalled", lambda *_, **__: None)
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda _: ["a GPU"])
    for gpu in (True, False):
        cli.serve(str(unopened_base_dir), port=0, gpu=gpu)
    assert [one["CUDA_VISIBLE_DEVICES"] for one in seen] == ["0", "-1"]

    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda _: [])
    with pytest.raises(UsageError, match="Leave out --gpu, since CUDA_VISIBLE_DEVICES hides"):
        cli.serve(str(unopened_base_dir), port=0, gpu=True)
    with pytest.raises(UsageError, match="engine runs on the CPU"):
        cli.serve(str(model_dir), port=0, gpu=True)
