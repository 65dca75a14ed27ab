"""`re2 serve`, `re2 query` and the client, each in a fresh process."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest

from re2_keras.cli.output import Delivery
from re2_keras.errors import UsageError
from re2_serving import Client
from re2_serving.cli import _are_files, query
from tests.forks import forked_python
from tests.toy import write_tsv

pytestmark = pytest.mark.slow

RE2 = "from re2_keras.__main__ import main; main()"
HEAVY = ("tensorflow", "keras")


def run_python(code, *args, without=HEAVY, **options):
    """Runs code in a process where importing any module in `without` fails."""
    prelude = f"import sys; sys.modules.update(dict.fromkeys({without!r}))\n"
    command = [sys.executable, "-c", prelude + code, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def assert_fails(result, status, expected):
    assert result.returncode == status, result.stderr
    assert expected in result.stderr
    assert "Traceback" not in result.stderr


def test_the_client_needs_no_tensorflow(toy_server):
    code = (
        "import re2_serving; assert not {'grpc', 'numpy'} & set(sys.modules)\n"
        "print(re2_serving.Client(sys.argv[1]).predict([('abc', '')])[0].score)"
    )

    result = run_python(code, toy_server.address)

    assert result.stdout == "3.0\n", result.stderr


def test_query_needs_no_tensorflow(toy_server):
    result = run_python(RE2, "query", "abc", "", "--address", toy_server.address, "--json")

    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {
        "text_a": "abc",
        "text_b": "",
        "score": 3,
        "label": "是",
        "confidence": 0.75,
        "probabilities": {"no": 0.25, "是": 0.75},
    }


def test_query_takes_a_file(toy_server, tmp_path):
    rows = [("x" * (number % 7) + " long enough", "the other text") for number in range(300)]
    file = write_tsv(tmp_path / "pairs.tsv", rows, ("text_a", "text_b"))

    result = run_python(RE2, "query", file, "--address", toy_server.address, "--json")

    scores = [json.loads(line)["score"] for line in result.stdout.splitlines()]
    assert scores == [len(text) for text, _ in rows]
    assert_fails(run_python(RE2, "query", "missing.tsv"), 2, "There is no file")


def test_query_keeps_a_files_ids(toy_server, tmp_path):
    rows = [("007", "the first text", "another"), ("", "one more text", "another")]
    file = write_tsv(tmp_path / "pairs.tsv", rows, ("ticket", "text_a", "text_b"))
    address = ("--address", toy_server.address)

    run_python(RE2, "query", file, *address, "--id", "ticket", "-o", tmp_path / "out.tsv")

    lines = (tmp_path / "out.tsv").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines] == ["id", "007", ""]
    assert_fails(run_python(RE2, "query", file, *address, "--id", "case"), 2, "--id")


@pytest.mark.parametrize(
    "names", [("in.csv", "out.csv"), ("my pairs.csv", "out"), ("typo.csv", "out.tsv")]
)
def test_query_does_not_score_the_names_of_files(names, tmp_path, monkeypatch, dead_address):
    monkeypatch.chdir(tmp_path)
    for name in ("in.csv", "my pairs.csv", "README"):
        Path(name).touch()
    with pytest.raises(UsageError, match=f"re2 query '?{names[0]}'? -o {names[1]}"):
        query.__wrapped__(*names, address=dead_address, delivery=Delivery())
    assert not _are_files("README", "license")
    assert not _are_files("How do I open a.csv", "Opening b.csv")


def test_query_without_a_server(dead_address):
    result = run_python(RE2, "query", "a", "b", "--address", dead_address)

    assert_fails(result, 1, f"Cannot reach a server at {dead_address}")


@pytest.mark.parametrize("module", ["grpc", "google"])
def test_query_without_the_extra(dead_address, module):
    result = run_python(RE2, "query", "a", "b", "--address", dead_address, without=[module])

    assert_fails(result, 2, ".[serving]")


def test_serve_without_the_extra(unopened_base_dir):
    without = [*HEAVY, "aiohttp"]

    result = run_python(RE2, "serve", unopened_base_dir, "--port", 0, without=without)

    assert_fails(result, 2, ".[serving]")


def test_importing_the_server_without_the_extra():
    result = run_python("import re2_serving.server.embedded", without=[*HEAVY, "grpc_health"])

    assert "Serving needs grpcio-health-checking" in result.stderr


def test_a_wrong_folder_is_found_before_tensorflow_starts(tmp_path):
    assert_fails(run_python(RE2, "serve", tmp_path, "--port", 0), 2, "no numbered versions")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_port_in_use_is_found_before_tensorflow_starts(unopened_base_dir, taken_port, host):
    result = run_python(RE2, "serve", unopened_base_dir, "--host", host, "--port", taken_port)

    assert_fails(result, 1, f"{host}:{taken_port}: the port is in use")


@pytest.mark.parametrize(("stop_signal", "fork"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_serve_answers_until_it_is_signalled(export_dir, stop_signal, fork):
    python = forked_python() if fork else sys.executable  # which must start without noise too
    command = [python, "-m", "re2_keras", "serve", export_dir.parent, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        watchdog = threading.Timer(180, server.kill)
        watchdog.start()
        try:
            line = server.stderr.readline()
            ready = re.fullmatch(r"Serving re2 version 1 at (127\.0\.0\.1:\d+)\n", line)
            assert ready, line
            with Client(ready[1]) as client:
                assert len(client.predict([("a", "b")])) == 1
            server.send_signal(stop_signal)
            assert server.stderr.read() == ""
            assert server.wait() == 0
        finally:
            watchdog.cancel()
            server.kill()


@pytest.fixture
def stand_in(tmp_path):
    """A `tensorflow_model_server` that prints its flags and exits with status 7."""
    program = tmp_path / "tensorflow_model_server"
    program.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\nexit 7\n")
    program.chmod(0o755)


def serve_with_tensorflow_serving(base_dir, *flags):
    arguments = ["serve", base_dir.name, "--backend", "tensorflow-serving", "--port", 0, *flags]
    environment = os.environ | {"PATH": str(base_dir.parent)}
    return run_python(RE2, *arguments, cwd=base_dir.parent, env=environment)


@pytest.mark.usefixtures("stand_in")
def test_tensorflow_serving_takes_over_the_process(unopened_base_dir):
    result = serve_with_tensorflow_serving(unopened_base_dir, "--host", "0.0.0.0", "--name", "faq")

    assert result.returncode == 7, result.stderr
    port, *flags = result.stdout.splitlines()
    assert re.fullmatch(r"--port=[1-9]\d*", port)
    assert flags == [
        "--model_name=faq",
        f"--model_base_path={unopened_base_dir}",
        "--tensorflow_intra_op_parallelism=1",
    ]


@pytest.mark.usefixtures("stand_in")
def test_tensorflow_serving_is_not_opened_to_the_network_unasked(unopened_base_dir):
    assert_fails(serve_with_tensorflow_serving(unopened_base_dir), 2, "--host 0.0.0.0")


@pytest.mark.usefixtures("stand_in")
def test_tensorflow_serving_does_not_publish_an_index_unasked(unopened_base_dir):
    (unopened_base_dir / "1/saved_model.pb").write_bytes(b"\n\x0csearch_top_k")
    serve = partial(serve_with_tensorflow_serving, unopened_base_dir, "--host", "0.0.0.0")
    assert_fails(serve(), 2, "could read this index's entries")
    assert serve("--no-api-key").returncode == 7


def test_tensorflow_serving_is_not_installed(unopened_base_dir):
    assert_fails(serve_with_tensorflow_serving(unopened_base_dir), 2, "not on the PATH")
