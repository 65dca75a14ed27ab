"""No caller can stall another, on either port. The limits are lowered, to be reached cheaply."""

import gzip
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from re2_keras.export.messages import PREDICT_METHOD, PredictResponse
from re2_keras.model_folder.stored_model import write_model
from re2_serving import Client, limits
from re2_serving.server import admission, bodies, embedded
from re2_serving.server.embedded import EmbeddedServer
from re2_serving.server.engine import EngineServable
from re2_serving.server.lanes import Lanes
from re2_serving.server.status import StatusError
from tests.engine.models import random_model
from tests.serving.peers import GrpcPeer, HttpPeer, frame, framed, message
from tests.serving.test_engine_server import ask

PAIR = message(text_a=[b"a"], text_b=[b"b"])
RERANK = json.dumps({"query": "a", "texts": ["b"]}).encode()
# Their replies are larger than what sockets hold.
VECTORS = {"http": json.dumps({"inputs": [""] * 2048}).encode()}
VECTORS["grpc"] = framed(message("embed", text=[b""] * 8192))
CHECK = "/grpc.health.v1.Health/Check"
INVALID, EXHAUSTED, UNAVAILABLE = 3, 8, 14


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors") / "model"
    stored = random_model({"embedding_dim": 4, "vector_size": 256})
    write_model(stored, folder)
    return folder


@pytest.fixture
def server(folder, monkeypatch, caplog):
    monkeypatch.setattr(embedded, "_SWEEP_SECONDS", 0.02)
    monkeypatch.setattr(embedded, "_WORKERS", 2)
    with EmbeddedServer(folder, port=0, rest_port=0, queue=2) as server:
        yield server
    assert server._admission.held_bytes == 0
    assert [record.message for record in caplog.get_records("call") if record.levelno > 30] == []


def until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


def assert_answers(server):
    with Client(server.address, retries=0) as client:
        assert len(client.predict([("a", "b")])) == 1
    assert ask(server, "/rerank", RERANK)[0] == ask(server, "/health")[0] == 200


@pytest.fixture
def gate(monkeypatch):
    """Holds each slice of more than one row until it is opened, and lists their sizes."""
    gate, run = threading.Event(), EngineServable.run
    gate.slices = []

    def held_run(servable, signature, inputs, *rest):
        if (rows := max(map(len, inputs.values()))) > 1:
            gate.slices.append(rows)
            gate.wait(60)
        return run(servable, signature, inputs, *rest)

    monkeypatch.setattr(EngineServable, "run", held_run)
    yield gate
    gate.set()


def test_calls_that_never_send_their_message_time_out_and_block_nobody(server, monkeypatch):
    with GrpcPeer(server.address) as peer, HttpPeer(server.rest_address) as upload:
        silent = [peer.call() for _ in range(170)]
        upload.post("/rerank", RERANK[:5], len(RERANK))
        assert peer.outcome(peer.call(framed(PAIR), end=True))[0] == 0
        assert_answers(server)
        monkeypatch.setattr(limits, "STALL_SECONDS", 0.01)
        assert {peer.outcome(call)[1][:24] for call in silent} == {"The body stopped for 0.0"}
        assert upload.outcome()[0] == 400


def test_an_upload_that_trickles_is_dropped(server, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.2)
    with GrpcPeer(server.address) as peer:
        call = peer.call(framed(b"", 10**6))
        until(lambda: server._admission.transfers)
        until(lambda: peer.send(call, b" ") or not server._admission.transfers)
        assert "16,384 bytes a second" in peer.outcome(call)[1]


def test_stalled_uploads_give_their_memory_to_others(server, monkeypatch):
    size, large = 7 * 2**16, RERANK.ljust(2**18)
    monkeypatch.setattr(limits, "MAX_HELD_BYTES", 2**20)
    monkeypatch.setattr(admission, "_PATIENCE_SECONDS", 600)
    with GrpcPeer(server.address) as peer, HttpPeer(server.rest_address) as upload:
        call = peer.call(framed(bytes(size), size + 1))
        upload.post("/rerank", bytes(size), size + 1)
        until(lambda: server._admission.held_bytes == 2 * size)
        assert_answers(server)
        status, answer = ask(server, "/rerank", large)
        assert (status, "1,048,576 bytes" in answer["error"]) == (503, True)
        monkeypatch.setattr(admission, "_PATIENCE_SECONDS", 0)
        assert ask(server, "/rerank", large.ljust(size + 2**17))[0] == 200
        assert (peer.outcome(call)[0], upload.outcome()[0]) == (UNAVAILABLE, 503)


def test_unread_replies_are_counted_and_dropped_in_time(server, monkeypatch):
    with GrpcPeer(server.address) as peer, HttpPeer(server.rest_address) as reader:
        call = peer.call(VECTORS["grpc"], end=True)
        reader.post("/embed", VECTORS["http"])
        until(lambda: server._admission.held_bytes > 2 * 8 * 2**20)
        assert_answers(server)
        monkeypatch.setattr(limits, "STALL_SECONDS", 0.01)
        until(lambda: server._admission.held_bytes == 0)
        assert peer.outcome(call)[0] is None
        with pytest.raises((ConnectionError, HTTPException)):
            reader.outcome()


@pytest.mark.parametrize("window", [100, 2**24])
def test_a_reply_arrives_whole_through_any_window(server, window):
    rows = 3 if window == 100 else 8192
    with GrpcPeer(server.address, window) as peer:
        calls = [peer.call(framed(message("embed", text=[b"a"] * rows)), end=True) for _ in "ab"]
        for status, _, reply in map(peer.outcome, calls):
            outputs = {
                one.key: one.value for one in PredictResponse.FromString(bytes(reply)).outputs
            }
            assert (status, len(outputs["vector"].float_val)) == (0, 256 * rows)


def test_small_requests_pass_a_full_queue_of_large_ones(server, gate):
    large = json.dumps({"query": "a", "texts": ["b"] * 600}).encode()
    with ExitStack() as stack:
        peers = [stack.enter_context(HttpPeer(server.rest_address)) for _ in range(4)]
        for peer in peers:
            peer.post("/rerank", large)
        until(lambda: server._admission.lanes.waiting() == len(gate.slices) == 2)
        status, answer = ask(server, "/rerank", large)
        assert (status, "2 may wait" in answer["error"]) == (503, True)
        assert_answers(server)
        with Client(server.address, retries=0) as client:
            client.explain("a", "b")  # which needs a thread
        gate.set()
        assert [peer.outcome()[0] for peer in peers] == [200] * 4
    assert sorted(gate.slices) == [88] * 4 + [256] * 8


def test_health_and_metrics_are_answered_however_busy_the_server_is(server, gate, monkeypatch):
    monkeypatch.setattr(Lanes, "may_run_inline", lambda *_: False)
    with GrpcPeer(server.address) as peer:
        two = framed(message(text_a=[b"a"] * 2, text_b=[b"b"] * 2))
        calls = [peer.call(two, end=True) for _ in range(5)]
        assert peer.outcome(calls[-1])[0] == UNAVAILABLE
        monkeypatch.setattr(limits, "MAX_HELD_BYTES", 0)
        assert peer.outcome(peer.call(framed(b""), end=True, path=CHECK)) == (0, "", b"\x08\1")
        assert ask(server, "/health")[0] == ask(server, "/metrics")[0] == 200
        gate.set()


def test_what_needs_no_key_takes_no_large_body(server):
    for path in ("/", "/health"):
        with HttpPeer(server.rest_address) as peer:
            peer.socket.sendall(
                f"GET {path} HTTP/1.1\r\nHost: x\r\nContent-Length: 5000\r\n\r\n".encode()
            )
            assert peer.outcome() == (413, {"error": "This request may have 4,096 bytes."})
    with GrpcPeer(server.address) as peer:
        zipped = b"\1" + framed(gzip.compress(b"\x10\1" * 5000))[1:]
        call = peer.call(zipped, end=True, path=CHECK, headers=[("grpc-encoding", "gzip")])
        assert peer.outcome(call)[:2] == (EXHAUSTED, "This request may have 4,096 bytes.")
        watch = peer.call(framed(b"") + b"more", path="/grpc.health.v1.Health/Watch")
        assert peer.outcome(watch)[0] == INVALID


def test_a_deadline_runs_from_the_headers(server):
    with GrpcPeer(server.address) as peer:
        call = peer.call(headers=[("grpc-timeout", "10m")])
        until(lambda: server._admission.transfers)
        time.sleep(0.02)
        peer.send(call, framed(PAIR), end=True)
        assert peer.outcome(call)[0] == 4


def test_an_unknown_compression_is_told_the_known_ones(server):
    with GrpcPeer(server.address) as peer:
        trailers = peer.trailers(peer.call(headers=[("grpc-encoding", "snappy")]))
    assert trailers[b"grpc-accept-encoding"] == b"identity,gzip,deflate"


def test_a_call_that_is_cancelled_or_late_stops_or_leaves_the_queue(server, gate):
    request = message(text_a=[b"a"] * 600, text_b=[b"b"] * 600)
    with (
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
        GrpcPeer(server.address) as peer,
    ):
        calls = [channel.unary_unary(PREDICT_METHOD).future(request) for _ in range(3)]
        until(lambda: server._admission.lanes.waiting() == 1 and len(gate.slices) == 2)
        late = peer.call(framed(request), end=True, headers=[("grpc-timeout", "10m")])
        assert peer.outcome(late)[:2] == (4, "It took too long.")
        for call in calls:
            call.cancel()
        until(lambda: not any(one.exchanges for one in list(server._admission.peers)))
        gate.set()
        until(lambda: server._admission.held_bytes == 0)
    assert len(gate.slices) == 2


def test_what_is_past_a_limit_is_refused_at_once_with_its_name(server, gate, monkeypatch):
    over = limits.MAX_REQUEST_BYTES + 1
    with GrpcPeer(server.address) as peer, HttpPeer(server.rest_address) as upload:
        assert upload.post("/rerank", b"", over).outcome()[0] == 413
        monkeypatch.setattr(limits, "MAX_REQUEST_VALUES", 10_000)
        for data, status, told in [
            (framed(b"", over), EXHAUSTED, "67,108,864 bytes"),
            (framed(message("embed", text=[b""] * 8193)), INVALID, "2,097,152 values"),
            (framed(message("embed", text=[b""] * 10_001)), INVALID, "10,000 values"),
            (framed(b"\xff"), INVALID, "not a PredictRequest"),
            (framed(PAIR)[:-1], INVALID, "ended before"),
            (b"", INVALID, "ended before"),
        ]:
            outcome = peer.outcome(peer.call(data, end=True))
            assert (outcome[0], told in outcome[1]) == (status, True), outcome
    monkeypatch.setattr(limits, "MAX_REPLY_TEXT_BYTES", 1000)
    for path, body, told in [
        ("/embed", {"inputs": [""] * 8193}, "at most 8,192 rows"),
        ("/rerank", {"other": [[]] * 5001}, "10,000 values"),
        ("/rerank", {"query": "", "texts": ["é" * 99] * 2, "return_text": True}, "1,000 bytes"),
    ]:
        status, answer = ask(server, path, body)
        assert (status, told in answer["error"]) == (400, True), answer
    assert gate.slices == []


def test_a_long_body_is_parsed_or_refused_as_a_short_one_is(monkeypatch):
    def outcome(body):
        try:
            return bodies.parse_json(bytearray(body))
        except StatusError as error:
            return error.details[:20]

    def text():
        return "".join(choose.choices('\\",:[{é😀\ud83d\n1', k=choose.randrange(9)))

    choose = random.Random(0)
    monkeypatch.setattr(limits, "MAX_REQUEST_VALUES", 999)
    for turn in range(600):
        document = {text(): [text(), 1.5, None, {text(): text()}], "": [text() * 2, [True]]}
        encoding = "utf-8" if turn % 5 else "utf-8-sig"
        body = json.dumps(document, ensure_ascii=turn % 3 == 0).encode(encoding, "surrogatepass")
        if turn % 2:
            cut = choose.randrange(len(body))
            body = body[:cut] + body[cut + 1 :]
        assert outcome(body.ljust(1000)) == outcome(body)
    assert outcome(json.dumps(",:[{" * 999).encode()) == ",:[{" * 999
    monkeypatch.setattr(limits, "MAX_JSON_TEXT_BYTES", 999)
    assert outcome(json.dumps("a" * 998).encode()) == "A text may have 999 "


def test_headers_may_be_long_padded_or_prioritised_and_wrong_frames_harm_nobody_else(server):
    with GrpcPeer(server.address) as peer:
        expected = peer.outcome(peer.call(framed(PAIR), end=True))
        long = [("cookie", random.Random(0).randbytes(7_000).hex())]
        assert peer.outcome(peer.call(framed(PAIR), end=True, headers=long)) == expected
        call = peer.call(priority=9)
        peer.socket.sendall(frame(0, 0x8, call, b"\3" + framed(PAIR) + bytes(3)))
        assert peer.outcome(call) == expected
        watch = "/grpc.health.v1.Health/Watch"
        watches = [peer.call(framed(b""), end=True, path=watch) for _ in range(17)]
        assert "16 health watches" in peer.outcome(watches[-1])[1]
    choose = random.Random(0)
    for _ in range(100):
        with GrpcPeer(server.address) as peer, suppress(ConnectionError):
            peer.call(framed(PAIR)[:9])
            for _ in range(5):
                payload = choose.randbytes(choose.choice([0, 1, 4, 6, 8, 30]))
                kind, flags, stream = map(choose.randrange, (11, 64, 4))
                peer.socket.sendall(frame(kind, flags, stream, payload))
            peer.socket.recv(1)
    assert_answers(server)


def test_a_message_may_be_compressed_or_come_a_byte_at_a_time(server):
    with GrpcPeer(server.address) as peer:
        expected, call = peer.outcome(peer.call(framed(PAIR), end=True)), peer.call()
        for byte in framed(PAIR):
            peer.send(call, bytes([byte]))
        assert peer.outcome(call) == expected
        zipped = b"\1" + framed(gzip.compress(PAIR))[1:]
        headers = [("grpc-encoding", "gzip")]
        assert peer.outcome(peer.call(zipped, end=True, headers=headers)) == expected
        assert peer.outcome(peer.call(zipped[:-1] + b"?", end=True, headers=headers))[0] == INVALID
    with HttpPeer(server.address) as wrong_port, pytest.raises((OSError, HTTPException)):
        wrong_port.post("/rerank", RERANK).outcome()
    with HttpPeer(server.rest_address) as curl:
        curl.post("/rerank", b"", len(RERANK), "Expect: 100-continue\r\n")
        assert curl.socket.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        curl.socket.sendall(RERANK)
        assert curl.outcome()[0] == 200


def test_the_quietest_connection_or_transfer_makes_room(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(limits, "MAX_TRANSFERS", 3)
    with HttpPeer(server.rest_address) as oldest:
        oldest.post("/rerank", b"{", 9)
        until(lambda: server._admission.held_bytes)
        with GrpcPeer(server.address) as _, GrpcPeer(server.address) as peer:
            status, answer = oldest.outcome()
            assert (status, "2 connections" in answer["error"]) == (503, True)
            calls = [peer.call() for _ in range(4)]
            assert "3 uploads and replies" in peer.outcome(calls[0])[1]
            assert_answers(server)


def test_an_idle_http_connection_is_closed(server, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.01)
    with HttpPeer(server.rest_address) as peer:
        peer.socket.sendall(b"GET /health HT")
        assert peer.socket.recv(1) == b""


def test_stopping_waits_for_a_slow_reader_and_for_nobody_who_is_idle(server, monkeypatch):
    monkeypatch.setattr(embedded, "_GRACE_SECONDS", 600)
    reflect = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    with (
        ThreadPoolExecutor(1) as pool,
        Client(server.address) as client,
        GrpcPeer(server.address) as idle,
        HttpPeer(server.rest_address),
        GrpcPeer(server.address, 2**24) as reader,
    ):
        client.embed([""] * 100)
        stream = idle.call(path=reflect)
        assert idle.outcome(idle.call(framed(PAIR), end=True))[0] == 0
        assert not server._admission.transfers
        reader.call(framed(message("embed", text=[b""] * 200)), end=True)
        reply = b""
        while len(reply) < 1000:
            reply += reader.socket.recv(1000)
        stopped = pool.submit(server.stop)
        assert idle.outcome(stream)[0] == UNAVAILABLE
        time.sleep(0.2)
        assert not stopped.done()
        while block := reader.socket.recv(2**14):
            reply += block
            reader.socket.sendall(frame(8, 0, 0, len(block).to_bytes(4)))
        assert len(reply) > 200 * 256 * 4
        reader.socket.close()
        stopped.result(60)


def test_uploads_that_have_begun_are_answered_though_the_server_is_stopping(server):
    release = threading.Event()

    def call_slowly():
        yield PAIR if release.wait(60) else b""

    with (
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
        HttpPeer(server.rest_address) as upload,
        HttpPeer(server.rest_address) as late,
        ThreadPoolExecutor(1) as pool,
    ):
        watch = HealthStub(channel).Watch(HealthCheckRequest())
        assert next(watch).status == 1
        call = channel.stream_unary(PREDICT_METHOD).future(call_slowly())
        upload.post("/rerank", RERANK[:5], len(RERANK))
        until(lambda: len(server._admission.transfers) == 2)
        stopped = pool.submit(server.stop)
        assert [one.status for one in watch] == [2]
        assert late.post("/rerank", RERANK).outcome()[0] == 503
        assert not stopped.done()
        release.set()
        upload.socket.sendall(RERANK[5:])
        assert upload.outcome()[0] == 200
        assert PredictResponse.FromString(call.result()).outputs
        stopped.result()
