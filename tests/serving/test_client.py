"""The client against a server that is made of the stock stubs."""

import asyncio
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import grpc
import pytest
import tensorflow as tf
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from tensorflow_serving.apis import (
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from re2_keras.errors import UsageError
from re2_keras.results import Match
from re2_serving import AsyncClient, Client, ServerError
from re2_serving.client.calls import MAX_PAIRS_PER_REQUEST
from re2_serving.client.channel import channel_options
from tests.containers import CONTAINERS

DAY = timedelta(days=1)
MIXED_BATCH = "Tensors with name 'a' from different tasks have different shapes"


class StockService(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """Scores a pair by the version that answers, plus the length of the first text."""

    def __init__(self):
        self.requests = []
        self.versions = [0]
        self.states = ["AVAILABLE"]
        self.labels = {}
        self.failures = []
        self.headers = []
        self.output_name = "score"
        self.after_request = lambda: None

    def Predict(self, request, context):
        self.requests.append(request)
        self.headers.append(dict(context.invocation_metadata()))
        if self.failures:
            context.abort(*self.failures.pop())
        spec = request.model_spec
        if spec.signature_name == "columns":
            said = 'Serving signature key "columns" not found.'
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, said)
        if spec.HasField("version_label"):
            if spec.version_label not in self.labels:
                context.abort(
                    grpc.StatusCode.INVALID_ARGUMENT, "Unrecognized servable version label"
                )
            return self._answer(request, self.labels[spec.version_label])
        version = spec.version.value if spec.HasField("version") else max(self.versions)
        if spec.name != "re2" or version not in self.versions:
            context.abort(grpc.StatusCode.NOT_FOUND, "no such servable")
        return self._answer(request, version)

    def _answer(self, request, version):
        scores = [float(version + len(text)) for text in tf.make_ndarray(request.inputs["text_a"])]
        self.after_request()
        return predict_pb2.PredictResponse(
            model_spec={"version": {"value": version}},
            outputs={self.output_name: tf.make_tensor_proto(scores)},
        )

    def GetModelStatus(self, request, context):
        if request.model_spec.name != "re2":
            context.abort(grpc.StatusCode.NOT_FOUND, "no such servable")
        state = self.states.pop(0) if len(self.states) > 1 else self.states[0]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=[{"state": state}])


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A key and a self-signed certificate for localhost, as PEM files."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - DAY, now + DAY)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    file = tmp_path_factory.mktemp("tls") / "authority.pem"
    file.write_bytes(signed.public_bytes(Encoding.PEM))
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), file


@pytest.fixture
def service(certificate):
    service = StockService()
    server = grpc.server(ThreadPoolExecutor(2))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(service, server)
    service.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    credentials = grpc.ssl_server_credentials([(certificate[0], certificate[1].read_bytes())])
    service.tls_address = f"localhost:{server.add_secure_port('127.0.0.1:0', credentials)}"
    server.start()
    yield service
    server.stop(None).wait()


@pytest.fixture
def client(service):
    with Client(service.address) as client:
        yield client


THREE_REQUESTS = [("", "")] * (2 * MAX_PAIRS_PER_REQUEST + 1)


def test_the_stock_stubs_read_our_request(service, client):
    assert client.predict([("密码\0", "cut \ud83d")]) == [Match(score=7.0)]

    assert service.requests == [
        predict_pb2.PredictRequest(
            model_spec={"name": "re2", "signature_name": "serving_default"},
            inputs={
                "text_a": tf.make_tensor_proto(["密码\0"]),
                "text_b": tf.make_tensor_proto(["cut ?"]),
            },
        )
    ]


@pytest.mark.parametrize("count", [0, 1, 7, MAX_PAIRS_PER_REQUEST + 1])
def test_each_pair_gets_its_answer_in_order(client, count):
    lengths = [index * 7 % 11 for index in range(count)]

    matches = client.predict(("a" * length, "b") for length in lengths)

    assert [match.score for match in matches] == lengths


def test_long_texts_stay_under_the_default_message_limit(client):
    assert client.predict([("a" * 2**20, "b")] * 9) == [Match(score=2**20)] * 9


def test_a_pair_that_is_too_large_by_itself_is_an_error(client):
    with pytest.raises(ServerError, match="Shorten the longest texts"):
        client.predict([("a" * 5 * 2**20, "b")])


def test_a_call_stays_with_the_version_that_answered_first(service, client):
    service.after_request = lambda: service.versions.append(5)

    assert {match.score for match in client.predict(THREE_REQUESTS)} == {0}
    assert client.predict([("", "")]) == [Match(score=5)]


def test_a_call_starts_again_when_its_version_is_unloaded(service, client):
    service.after_request = lambda: setattr(service, "versions", [5])

    assert client.predict(THREE_REQUESTS) == [Match(score=5)] * len(THREE_REQUESTS)


def test_a_call_does_not_start_again_for_ever(service):
    service.after_request = lambda: setattr(service, "versions", [len(service.requests)])

    with pytest.raises(ServerError, match="kept changing"):
        predict_synchronously(service.address, THREE_REQUESTS, timeout=1)


@pytest.mark.parametrize("pods", [[[6], [5]], [[5, 6], [5], [5], [5], [5]]])
def test_a_call_gets_through_servers_that_are_on_different_versions(service, client, pods):
    class TakingTurns(list):
        def append(self, request):
            service.versions = pods[len(self) % len(pods)]
            super().append(request)

    service.requests = TakingTurns()
    matches = client.predict(THREE_REQUESTS)
    assert len(matches) == len(THREE_REQUESTS)
    assert len({match.score for match in matches}) == 1


def predict_synchronously(address, pairs, **settings):
    with Client(address, **settings) as client:
        return client.predict(pairs)


def predict_asynchronously(address, pairs, **settings):
    async def predict():
        async with AsyncClient(address, **settings) as client:
            return await client.predict(pairs)

    return asyncio.run(predict())


either_client = pytest.mark.parametrize("predict", [predict_synchronously, predict_asynchronously])


@either_client
@pytest.mark.parametrize(
    ("failure", "attempts", "message"),
    [
        ((grpc.StatusCode.UNAVAILABLE, "The batch scheduling queue is full"), 3, "overloaded"),
        ((grpc.StatusCode.RESOURCE_EXHAUSTED, "Concurrent RPC limit exceeded!"), 3, "overloaded"),
        ((grpc.StatusCode.RESOURCE_EXHAUSTED, "Received message larger than max"), 1, "Shorten"),
        ((grpc.StatusCode.UNAUTHENTICATED, "who?"), 1, "credentials"),
        ((grpc.StatusCode.FAILED_PRECONDITION, MIXED_BATCH), 3, "different shapes"),
        ((grpc.StatusCode.INTERNAL, "oops"), 1, "INTERNAL"),
    ],
)
def test_only_what_may_pass_is_tried_again(service, predict, failure, attempts, message):
    service.failures = [failure] * 9
    with pytest.raises(ServerError, match=message) as raised:
        predict(service.address, [("a", "b")], retries=2)
    assert (len(service.requests), raised.value.status) == (attempts, failure[0].name)


@either_client
def test_a_retry_succeeds_with_fresh_metadata(service, predict):
    service.failures = [(grpc.StatusCode.UNAVAILABLE, "restarting")]
    tokens = iter("12")
    matches = predict(service.address, [("a", "b")], metadata=lambda: {"Token": next(tokens)})
    assert (matches, [sent["token"] for sent in service.headers]) == ([Match(score=1)], ["1", "2"])


@either_client
def test_tls(service, certificate, predict):
    assert predict(service.tls_address, [("a", "b")], tls=certificate[1]) == [Match(score=1)]
    for address, tls in [(service.tls_address, True), (service.address, certificate[1])]:
        with pytest.raises(ServerError, match="TLS"):
            predict(address, [("a", "b")], tls=tls, retries=0)
    assert len(service.requests) == 1


def test_a_label_is_followed_once_for_a_whole_call(service):
    service.versions, service.labels = [0, 5, 9], {"stable": 5}
    service.after_request = lambda: service.labels.update(stable=9)
    with Client(service.address, label="stable") as client:
        assert {match.score for match in client.predict(THREE_REQUESTS)} == {5}
        client.wait_until_ready()
    with (
        Client(service.address, label="canary") as client,
        pytest.raises(ServerError, match="canary"),
    ):
        client.wait_until_ready(0.3)


def test_a_chosen_version_is_never_replaced_by_another(service):
    service.versions = [0, 5]
    assert predict_synchronously(service.address, [("", "")], version=0) == [Match(score=0)]
    with pytest.raises(ServerError, match="'re2' of version 3"):
        predict_synchronously(service.address, [("", "")], version=3)


def test_a_deadline_covers_all_of_a_calls_requests(service, client):
    service.after_request = lambda: time.sleep(0.2)
    with pytest.raises(ServerError) as raised:
        client.predict(THREE_REQUESTS, deadline=0.5)
    assert raised.value.status == "DEADLINE_EXCEEDED"


def test_a_server_that_is_not_there(dead_address):
    with Client(dead_address) as client:
        with pytest.raises(
            ServerError, match=f"Cannot reach a server at {dead_address}.*re2 serve"
        ):
            client.predict([("a", "b")])
        with pytest.raises(ServerError, match=r"not ready after 0\.3 s\. Cannot reach"):
            client.wait_until_ready(0.3)


def test_a_wrong_name(service):
    with Client(service.address, name="other") as client:
        with pytest.raises(ServerError, match=r"no model named 'other'.*--name"):
            client.predict([("a", "b")])
        with pytest.raises(ServerError, match="no model named 'other'"):
            client.wait_until_ready(0.5)


def test_a_deadline(service):
    released = threading.Event()
    service.after_request = lambda: released.wait(30)
    with (
        Client(service.address, timeout=0.1) as client,
        pytest.raises(ServerError, match=r"within 0\.1 s.*raise the timeout"),
    ):
        client.predict([("a", "b")])
    released.set()


def test_an_endless_timeout(service):
    with Client(service.address, timeout=float("inf")) as client:
        assert client.predict([("a", "b")]) == [Match(score=1)]


def test_a_model_that_is_no_matcher(service, client):
    service.output_name = "logits"

    with pytest.raises(ServerError, match=r"outputs are \['logits'\]"):
        client.predict([("a", "b")])


def test_waiting_outlasts_loading(service, client):
    service.states = ["START", "LOADING", "AVAILABLE"]

    client.wait_until_ready()

    assert service.states == ["AVAILABLE"]


def test_loopback_calls_pass_by_a_proxy(service, dead_address, monkeypatch):
    for variable in ("grpc_proxy", "https_proxy", "http_proxy"):
        monkeypatch.setenv(variable, f"http://{dead_address}")
    for variable in ("no_grpc_proxy", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)

    with Client(service.address.replace("127.0.0.1", "localhost")) as client:
        assert client.predict([("a", "b")]) == [Match(score=1)]


@pytest.mark.parametrize(
    ("address", "may_use_proxy"),
    [("127.0.0.2:1", 0), ("[::1]:1", 0), ("0.0.0.0:1", 0), ("LOCALHOST:1", 0), ("a.example:1", 1)],
)
def test_only_other_machines_are_left_to_a_proxy(address, may_use_proxy):
    assert dict(channel_options(address))["grpc.enable_http_proxy"] == may_use_proxy


@pytest.mark.parametrize("address", ["", "localhost", "http://localhost:1", "localhost:99999", 1])
def test_a_malformed_address(address):
    with pytest.raises(UsageError, match="HOST:PORT"):
        Client(address)


@pytest.mark.parametrize(
    "arguments",
    [
        {"timeout": 0},
        {"timeout": None},
        {"name": ""},
        {"retries": -1},
        {"version": "1"},
        {"version": 2**63},
        {"metadata": {"a-bin": "c"}},
        {"metadata": [("a", "b")]},
        {"label": ""},
        {"version": 1, "label": "a"},
        {"metadata": {"a b": "c"}},
        {"metadata": {"a": "b\n"}},
    ],
)
def test_a_wrong_setting(dead_address, arguments):
    with pytest.raises(UsageError, match=next(iter(arguments))):
        Client(dead_address, **arguments)


def test_one_pair_in_place_of_a_list(client):
    with pytest.raises(UsageError, match="list of pairs"):
        client.predict(("one text", "another"))


def test_every_container_is_sent_by_row(client):
    pairs = [("my card", "a fee"), ("the parcel", "a loan"), ("an old invoice", "a bill")]
    expected = client.predict(pairs)
    assert len({match.score for match in expected}) == 3
    for make in CONTAINERS.values():
        assert client.predict(make(pairs)) == expected
    assert [ranked.text for ranked in client.rank("q", {"answer": ["a", "b"]})] == ["a", "b"]


def test_a_closed_client(client):
    client.close()

    with pytest.raises(UsageError, match="closed"):
        client.predict([("a", "b")])


def test_an_async_client_outlives_its_event_loop(service):
    client = AsyncClient(service.address)
    for text in ("a", "ab", "abc"):
        assert asyncio.run(client.predict([(text, "")])) == [Match(score=len(text))]
    assert len(client._channels) == 1
    asyncio.run(client.close())


def test_a_client_in_use_is_pickled(service, certificate):
    with Client(service.tls_address, tls=certificate[1]) as client:
        expected = client.predict([("a", "b")])
        with pickle.loads(pickle.dumps(client)) as copy:
            assert copy.predict([("a", "b")]) == expected


FORKING = """
import asyncio, multiprocessing, sys, threading
from re2_keras.errors import RE2Error
from re2_serving import AsyncClient, Client

client, async_client = Client(sys.argv[1]), AsyncClient(sys.argv[1])

def ask():
    return client.predict([("abc", "")])[0].score

def ask_asynchronously():
    return asyncio.run(async_client.predict([("abc", "")]))[0].score

def ask_a_grpc_that_hangs():
    client.timeout, client._send = 0.01, lambda *_: threading.Event().wait()
    return ask()

def in_a_fork(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(function).get(timeout=100)
        except RE2Error as error:
            return str(error)

assert [in_a_fork(ask_asynchronously), ask(), in_a_fork(ask), ask()] == [3] * 4
assert "spawn" in in_a_fork(ask_a_grpc_that_hangs)
assert ask_asynchronously() == 3
assert "spawn" in in_a_fork(ask_asynchronously)
"""


def test_a_fork_gets_its_answer_or_the_remedy(service):
    subprocess.run([sys.executable, "-c", FORKING, service.address], check=True, timeout=600)


def test_tf_servings_words_for_a_missing_explain(service, client):
    said = 'Serving signature key "explain" not found.'
    service.failures = [(grpc.StatusCode.FAILED_PRECONDITION, said)]
    with pytest.raises(ServerError, match=r"no `explain` signature.*`Alignment`"):
        client.explain("a", "b")
