import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from re2_keras.doctor import Targets
from re2_keras.pretrained.names import pretrained_names
from re2_pipeline.doctor import _kubeflow, _tfx, attempt
from re2_pipeline.environment import managed
from re2_pipeline.runners.submit import TOKEN_VARIABLE
from re2_serving.doctor import serving_findings


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = self.headers["Authorization"] == "Bearer t0ken"
        self.send_response(200 if is_known and self.path == "/apis/v2beta1/healthz" else 403)
        self.end_headers()
        self.wfile.write(self.server.answer.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def kubeflow(monkeypatch):
    """A stand-in for its health page."""
    monkeypatch.setenv(TOKEN_VARIABLE, "t0ken")
    with HTTPServer(("127.0.0.1", 0), Health) as server:
        server.url, server.answer = f"http://127.0.0.1:{server.server_port}", "{}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


@pytest.mark.slow
def test_what_is_missing_is_explained_and_fails_only_if_it_was_asked_for(fork_re2, tmp_path):
    env = {"RE2_CACHE": str(tmp_path / "cache"), "CUDA_VISIBLE_DEVICES": ""}
    plain = fork_re2("doctor", env=env)
    assert (plain.returncode, plain.stderr) == (0, "")
    answers = dict(line.split()[:2] for line in plain.stdout.splitlines())
    assert answers.pop("pretrained") == ("yes" if pretrained_names() else "no")
    missing = {name for name, answer in answers.items() if answer == "no"}
    assert missing == {"GPU", "TPU", "embeddings"}
    assert answers.keys() > {"engine", "serving", "cache", "TensorFlow", "TFX"}

    (tmp_path / "cache").touch()
    asked = fork_re2("doctor", "--strategy", "mirrored", "--json", env=env)
    findings = json.loads(asked.stdout)
    assert asked.returncode == 1
    assert "CUDA_VISIBLE_DEVICES hides" in findings["strategy"]["detail"]
    assert not findings["cache"]["works"]


@pytest.mark.slow
def test_a_server_is_queried(export_dir, closed_port):
    from re2_serving.server.embedded import EmbeddedServer

    with EmbeddedServer(export_dir.parent, port=0) as server:
        asked = [(server.address, "re2"), (server.address, "other"), (closed_port, "re2")]
        findings = [finding for one in asked for finding in serving_findings(Targets(*one))]
    assert [finding.works for finding in findings] == [True, False, False]
    assert "other" in findings[1].detail


@pytest.mark.parametrize(
    ("answer", "works", "words"),
    [
        ('{"tag_name": "2.17.0"}', True, "2.17.0"),
        ('{"apiServerTagName": "2.5.0", "apiServerReady": true}', True, "2.5.0"),
        ('{"tag_name": "unknown"}', True, "names no release"),
        ('{"tag_name": "2.4.1"}', False, "Upgrade it to 2.5"),
        ('{"apiServerReady": false}', False, "cannot reach the API"),
        ("<html>Log in</html>", False, "login page"),
        ("1", False, "login page"),
    ],
)
def test_kubeflows_release_is_held_against_the_oldest_that_works(kubeflow, answer, works, words):
    kubeflow.answer = answer
    finding = attempt("Kubeflow", _kubeflow, kubeflow.url)
    assert (finding.works, words in finding.detail) == (works, True), finding


def test_a_kubeflow_that_refuses_or_is_away(kubeflow, closed_port, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE)
    assert "403" in attempt("Kubeflow", _kubeflow, kubeflow.url).detail
    assert "Cannot reach" in attempt("Kubeflow", _kubeflow, f"http://{closed_port}").detail


def test_without_tfx_the_next_step_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(managed, "has_tfx", lambda: False)
    monkeypatch.setenv("RE2_CACHE", str(tmp_path))
    assert "re2 pipeline setup" in attempt("TFX", _tfx).detail
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install g++" in attempt("TFX", _tfx).detail
