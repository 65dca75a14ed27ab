"""`re2 serve` beside callers that are as large and as slow as its limits allow."""

import json
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing import get_context
from pathlib import Path

import grpc
import psutil
import pytest

from benchmarks.load import served
from re2_keras.export.messages import PREDICT_METHOD
from re2_serving import Client, limits
from tests.serving.peers import GrpcPeer, HttpPeer, framed, message

pytestmark = [
    pytest.mark.acceptance,
    pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc"),
]

PAIR = ("How do I reset my PIN?", "I forgot my PIN")
ROOM = limits.MAX_REQUEST_BYTES - 200
VECTORS = limits.MAX_REPLY_VALUES // 256


def as_json(document):
    return json.dumps(document, ensure_ascii=False).encode()


def largest_requests():
    """Each is at some limit: of bytes, rows, values, or the size of its reply."""
    rows, words = limits.MAX_ROWS, "where is my card "
    # One emoji makes Python take four bytes for each character.
    longest = "😀\n" + words * (ROOM // 4 // len(words))
    yield "/rerank", as_json({"query": "card", "texts": [longest] * 4})
    yield "/rerank", as_json({"query": "a", "texts": ["😀" + " " * (ROOM // rows - 8)] * rows})
    yield "/rerank", as_json({"query": "a", "texts": [], "x": [[]] * (2**19 - 9)})
    yield "/embed", as_json({"inputs": ["card"] * VECTORS})
    long = {"text_a": [words * 64] * 16, "text_b": [words * 64] * 16}
    yield "/v1/models/re2:predict", as_json({"signature_name": "explain", "inputs": long})
    yield None, message(text_a=[b"card"], text_b=["😀".encode().ljust(ROOM)])
    yield None, message(text_a=[b"a"] * rows, text_b=[b"b".ljust(ROOM // rows - 6)] * rows)
    yield None, message("embed", text=[b"card"] * VECTORS)


def stalls(grpc_address, http_address):
    """Fifty of each kind. Together they would take several gigabytes."""
    vectors = as_json({"inputs": [""] * 1024}), framed(message("embed", text=[b""] * 2048))
    for number in range(50):
        start = bytes(ROOM if number % 10 == 0 else 2**22 if number % 2 else 2**16)
        yield HttpPeer(http_address), lambda one, part=start: one.post("/rerank", part, ROOM + 1)
        yield GrpcPeer(grpc_address), lambda one, part=start: one.call(framed(part, ROOM + 1))
        yield HttpPeer(http_address), lambda one: one.post("/embed", vectors[0])
        yield GrpcPeer(grpc_address), lambda one: one.call(vectors[1], end=True)


def time_pairs(server_id, address, rest, until_this_exists):
    """Each one's seconds, and the server's CPU seconds meanwhile. It has a process of its own."""
    server, times = psutil.Process(server_id), []

    def over_grpc():
        with Client(address) as client:
            client.predict([PAIR])

    def over_http():
        with HttpPeer(rest) as peer:
            body = as_json({"query": PAIR[0], "texts": PAIR[1:]})
            assert peer.post("/rerank", body).outcome()[0] == 200

    over_grpc()
    until_this_exists.with_name("ready").touch()
    while not until_this_exists.exists():
        for ask in (over_grpc, over_http):
            started, spent = time.monotonic(), sum(server.cpu_times()[:2])
            ask()
            times.append((time.monotonic() - started, sum(server.cpu_times()[:2]) - spent))
        time.sleep(0.05)
    return times


def test_a_pair_is_answered_within_a_second_beside_the_largest_and_200_that_stall(tmp_path):
    def is_answered(path, body):
        """It may be told to come back, for as long as the others' bytes are fresh."""
        if path:
            with HttpPeer(rest) as peer:
                status, answer = peer.post(path, body).outcome()
            assert status in (200, 503), answer
            return status == 200
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        with grpc.insecure_channel(address, options) as channel:
            code = channel.unary_unary(PREDICT_METHOD).future(body, timeout=300).code()
        assert code.name in ("OK", "UNAVAILABLE")
        return code.name == "OK"

    with (
        served("similarity-en", "--rest-port", "0") as (server, (address, rest)),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ExitStack() as peers,
    ):
        timing = pool.submit(time_pairs, server.pid, address, rest, over := tmp_path / "over")
        peers.callback(over.touch)
        while not (timing.done() or (tmp_path / "ready").exists()):
            time.sleep(0.1)
        for path, body in largest_requests():
            if not peers_have_stalled(server):
                for peer, begin in stalls(address, rest):
                    with suppress(ConnectionError):
                        begin(peers.enter_context(peer))
            assert any(is_answered(path, body) or time.sleep(1) for _ in range(30))
        over.touch()
        times, status = timing.result(), Path(f"/proc/{server.pid}/status").read_text()
    megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    seconds, cpu_seconds = zip(*times, strict=True)
    print(f"The slowest of {len(seconds)} pairs took {max(seconds):.2f} s.")
    print(f"The server computed for at most {max(cpu_seconds):.2f} s during one.")
    print(f"Its memory peaked at {megabytes:.0f} MB.")
    assert megabytes < 1000
    assert max(seconds) < 1


def peers_have_stalled(server):
    """Those that were dropped for their time are replaced."""
    return len(psutil.Process(server.pid).net_connections()) > 100


def test_an_upload_outlasts_sigterm():
    body = as_json({"query": PAIR[0], "texts": PAIR[1:]})
    with served("similarity-en", "--rest-port", "0") as (server, (_, rest)), HttpPeer(rest) as peer:
        peer.post("/rerank", b"", len(body), "Expect: 100-continue\r\n").socket.recv(100)
        server.send_signal(signal.SIGTERM)
        time.sleep(2)
        peer.socket.sendall(body)
        assert (peer.outcome()[0], server.wait(60), server.stderr.read()) == (200, 0, "")
