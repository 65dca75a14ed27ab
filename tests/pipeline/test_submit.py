"""`re2 pipeline submit`, through KFP's real client, against a stand-in for its API on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit

import pytest
from kfp import compiler, dsl, kubernetes
from typer.testing import CliRunner

from re2_keras.__main__ import app
from re2_keras.errors import ServerError, UsageError
from re2_pipeline.runners.submit import TOKEN_VARIABLE


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        # A schedule a page, as Kubeflow gives many.
        at = int(parse_qs(urlsplit(self.path).query).get("page_token", ["0"])[0])
        page = list(self.server.schedules.values())[at : at + 1]
        self.answer({"recurringRuns": page, "next_page_token": str(at + 1) if page else ""})

    def do_DELETE(self):
        del self.server.schedules[self.path.rpartition("/")[2]]
        self.answer({})

    def do_POST(self):
        kind = self.path.rpartition("/")[2]
        self.server.posted[kind] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        ids = {"experiment_id": "e1", "run_id": "r1"}
        if kind == "recurringruns":
            ids["recurring_run_id"] = new = f"s{next(self.server.numbers)}"
            self.server.schedules[new] = self.server.posted[kind] | ids
        self.answer(ids)

    def answer(self, body):
        is_known = self.headers["Authorization"] == "Bearer t0ken"
        self.send_response(200 if is_known else 401)
        self.end_headers()
        text = json.dumps(body if is_known else {"message": "Who are you?"})
        self.wfile.write((self.server.page or text).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "t0ken")
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.posted, server.page, server.schedules, server.numbers = {}, None, {}, count(1)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def file(tmp_path):
    @dsl.container_component
    def step(root: str):
        return dsl.ContainerSpec("re2:1", ["true"])

    @dsl.pipeline
    def pipeline(data: str = "/mnt/re2/spans", epochs: str = "", slice_tolerance: str = ""):
        kubernetes.mount_pvc(
            step(root="/mnt/re2/root").set_caching_options(False), "re2", "/mnt/re2"
        )

    compiler.Compiler().compile(pipeline, str(tmp_path / "pipeline.yaml"))
    return tmp_path / "pipeline.yaml"


def submit(file, host, *options):
    command = ["pipeline", "submit", str(file), "--host", host, "--json", *options]
    return json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)


def test_a_run_is_sent_with_its_volume_and_parameters_and_no_cache(api, file):
    changes = ["--set", "data=/mnt/re2/a=b.tsv", "--set", "slice-tolerance=0.2"]
    sent = submit(file, f"{api.url}/", *changes, "--namespace", "team")
    assert sent == {"id": "r1", "url": f"{api.url}/#/runs/details/r1"}
    assert api.posted["experiments"] == {"display_name": "re2", "namespace": "team"}
    run = api.posted["runs"]
    parameters = {"data": "/mnt/re2/a=b.tsv", "slice_tolerance": "0.2"}
    assert (run["experiment_id"], run["runtime_config"]["parameters"]) == ("e1", parameters)
    assert "pvcMount" in json.dumps(run["pipeline_spec"]["platform_spec"])
    assert "enableCache" not in json.dumps(run)


def test_a_schedule_gains_kubeflows_field_for_seconds_and_never_overlaps(api, file):
    assert submit(file, api.url, "--cron", "30 3 * * *")["id"] == "s1"
    assert "runs" not in api.posted
    job = api.posted["recurringruns"]
    assert job["trigger"] == {"cron_schedule": {"cron": "0 30 3 * * *"}}
    assert (job["mode"], job["max_concurrency"], job["no_catchup"]) == ("ENABLE", 1, True)


def test_a_schedule_replaces_the_one_with_its_name_and_root(api, file):
    submit(file, api.url, "--cron", "0 1 * * 0", "--name", "weekly")
    other = file.with_name("other.yaml")
    other.write_text(file.read_text().replace("/mnt/re2/root", "/mnt/re2/another"))
    for which, hour in ((other, 2), (file, 3), (file, 4)):
        submit(which, api.url, "--cron", f"0 {hour} * * *")
    crons = [job["trigger"]["cron_schedule"]["cron"] for job in api.schedules.values()]
    assert crons == ["0 0 1 * * 0", "0 0 2 * * *", "0 0 4 * * *"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "epoch=3"], "no run parameter 'epoch'"),
        (["--set", "epochs=many"], "training.epochs"),
        (["--set", "epochs"], "NAME=VALUE"),
        (["--set", "data=pairs.tsv"], "full path"),
        (["--set", "data="], "is empty"),
        (["--cron", "nightly"], "minute, hour"),
    ],
)
def test_a_mistake_is_found_before_anything_is_sent(options, cause, api, file):
    with pytest.raises(UsageError, match=cause):
        submit(file, api.url, *options)
    assert api.posted == {}


def test_the_host_must_be_a_url_without_a_password(api, file):
    for host in (api.url.removeprefix("http://"), api.url.replace("//", "//me:hunter2@")):
        with pytest.raises(UsageError, match="--host must be") as caught:
            submit(file, host)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "not a pipeline"), ("a: [", "not a pipeline"), ("sdkVersion: tfx-1", "for Vertex")],
)
def test_another_kind_of_file_is_refused(text, cause, api, file):
    file.write_text(text)
    with pytest.raises(UsageError, match=cause):
        submit(file, api.url)


@pytest.mark.parametrize("options", [[], ["--namespace", "team"]])
def test_a_refused_token_is_explained(options, api, file, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "stale")
    with pytest.raises(ServerError, match=f"401: Who are you.*{TOKEN_VARIABLE}"):
        submit(file, api.url, *options)


def test_a_login_page_is_not_taken_for_a_run(api, file):
    api.page = "<html>Sign in</html>"
    with pytest.raises(ServerError, match="login page"):
        submit(file, api.url)


def test_a_closed_port_is_explained(file):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ServerError, match="Cannot reach"):
            submit(file, f"http://127.0.0.1:{ours.getsockname()[1]}")
