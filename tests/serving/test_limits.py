"""What the embedded server does beyond the contract: its bounds, and how it stops."""

import json
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from re2_keras.errors import ServerError
from re2_serving import Client
from re2_serving.limits import MAX_ALIGNMENT_WEIGHTS, MAX_REQUEST_BYTES
from re2_serving.server import embedded
from re2_serving.server.embedded import EmbeddedServer
from re2_serving.server.saved_model import SavedModelServable
from re2_serving.server.status import StatusError

pytestmark = pytest.mark.slow

ROW = json.dumps({"instances": [{"text_a": "abc", "text_b": ""}]})


def post(address, body=ROW):
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request("POST", "/v1/models/re2:predict?from=test", body)
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.fixture
def held(toy_export, monkeypatch):
    """A server whose two workers are busy, with a gRPC and a REST request, until released."""
    monkeypatch.setattr(embedded, "_WORKERS", 2)
    entered, release, run = threading.Semaphore(0), threading.Event(), SavedModelServable.run

    def slow_run(*arguments):
        entered.release()
        release.wait(60)
        return run(*arguments)

    with (
        EmbeddedServer(toy_export.parent, port=0, rest_port=0, queue=0) as server,
        Client(server.address, retries=0) as client,
        ThreadPoolExecutor(3) as pool,
    ):
        monkeypatch.setattr(SavedModelServable, "run", slow_run)
        calls = pool.submit(client.predict, [("abc", "")]), pool.submit(post, server.rest_address)
        assert entered.acquire(timeout=60)
        assert entered.acquire(timeout=60)
        yield server, client, pool, release
        release.set()
        assert calls[0].result()[0].score == calls[1].result()[1]["predictions"][0]["score"] == 3


def test_overload_is_refused_while_status_still_answers(held):
    server, client, *_ = held
    with pytest.raises(ServerError, match="overloaded") as refusal:
        client.predict([("a", "b")])
    assert (refusal.value.status, post(server.rest_address)[0]) == ("UNAVAILABLE", 503)
    client.wait_until_ready()


def test_stopping_refuses_new_requests_and_finishes_those_under_way(held):
    server, _, pool, release = held
    stopped = pool.submit(server.stop)
    with Client(server.address, retries=0) as late:
        while True:
            with pytest.raises(ServerError) as refusal:
                late.predict([("a", "b")])
            if "overloaded" not in str(refusal.value):
                break
            time.sleep(0.01)
    assert not stopped.done()
    release.set()
    stopped.result()


def test_a_body_past_the_limit(toy_export):
    with EmbeddedServer(toy_export.parent, port=0, rest_port=0) as server:
        status, answer = post(server.rest_address, b" " * (MAX_REQUEST_BYTES + 1))
        assert (status, "67,108,864 bytes" in answer["error"]) == (429, True)
        assert post(server.rest_address, b"[" * 10**6)[0] == 400
        assert post(server.rest_address)[0] == 200


@pytest.mark.parametrize(
    ("size", "values"), [(2**40, [b"a"]), (60_000, [b"a" * 2**20]), (1, [b"a", b"b"])]
)
def test_a_shape_cannot_ask_for_more_than_was_sent(toy_export, size, values):
    shape = {"dim": [{"size": size}]}
    tensor = type(tf.make_tensor_proto(0))(dtype="DT_STRING", tensor_shape=shape, string_val=values)
    with pytest.raises(StatusError, match="shape"):
        SavedModelServable(1, toy_export).predict(
            PredictRequest(inputs={"text_a": tensor, "text_b": tensor})
        )


def test_a_very_long_message_still_reaches_the_caller(toy_server):
    with Client(toy_server.address, name="名" * 10_000) as client:
        with pytest.raises(ServerError) as refusal:
            client.predict([("a", "b")])
        assert refusal.value.status == "NOT_FOUND"


def test_work_stops_at_its_deadline(export_dir):
    servable = SavedModelServable(1, export_dir)
    texts = dict.fromkeys(["text_a", "text_b"], ["where is my card " * 60] * 20_000)
    with pytest.raises(StatusError) as stopped:
        servable.run(servable.signature("serving_default"), texts, seconds=0.01)
    assert stopped.value.code.name == "DEADLINE_EXCEEDED"


def test_a_half_copied_version_is_skipped_with_the_reason(add_version, tmp_path, caplog):
    add_version("1")
    (variables,) = shutil.copytree(tmp_path / "1", tmp_path / "2").glob("variables/*.data-*")
    variables.write_bytes(b"")
    with EmbeddedServer(tmp_path, port=0):
        reason = caplog.text.split("cannot be loaded:")[1]
    assert "Read fewer bytes" in reason or "Read less bytes" in reason


def test_a_request_of_any_size_is_answered_in_order(toy_export):
    servable, choose = SavedModelServable(1, toy_export), random.Random(0)
    for count in (255, 256, 257, 512, *choose.sample(range(2000), 4)):
        lengths = [choose.randrange(50) for _ in range(count)]
        texts = tf.make_tensor_proto(["a" * length for length in lengths])
        outputs = servable.predict(
            PredictRequest(inputs={"text_a": texts, "text_b": texts})
        ).outputs
        assert outputs["score"].float_val == lengths
        assert tf.make_ndarray(outputs["probabilities"]).shape == (count, 2)


def test_an_explanation_that_is_too_large_is_refused_after_one_pair(
    export_dir, matcher, monkeypatch
):
    longest = matcher.tokenizer.max_length
    limit = 2 * 4 * longest**2
    assert limit <= MAX_ALIGNMENT_WEIGHTS

    def explain(short_pairs, short="card"):
        texts = ["card " * 2 * longest] + [short] * short_pairs
        body = {"signature_name": "explain", "inputs": {"text_a": texts, "text_b": texts}}
        return post(server.rest_address, json.dumps(body))

    with EmbeddedServer(export_dir.parent, port=0, rest_port=0) as server:
        monkeypatch.setattr("re2_serving.limits.MAX_ALIGNMENT_WEIGHTS", limit)
        assert explain(3)[0] == 200
        ran, run = [], SavedModelServable.run
        monkeypatch.setattr(
            SavedModelServable, "run", lambda *given: ran.append(given[2]) or run(*given)
        )
        status, answer = explain(4)
        assert (status, f"the limit is {limit:,}" in answer["error"]) == (400, True)
        assert [len(inputs["text_a"]) for inputs in ran] == [1]
        assert explain(4, short=" " * 20 * longest)[0] == 400

        monkeypatch.setattr("re2_serving.limits.MAX_ALIGNMENT_WEIGHTS", 1)
        with Client(server.address) as client:
            assert len(client.explain("card " * longest, "card").tokens_a) == longest
