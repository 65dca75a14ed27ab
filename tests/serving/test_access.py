"""Who is answered: the key on both ports, and what needs one."""

import logging
import pickle
import shutil
from urllib.request import urlopen

import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest

from re2_keras import Index, Matcher
from re2_keras.errors import ServerError, UsageError
from re2_serving import Client, cli
from re2_serving.server import access
from re2_serving.server.embedded import EmbeddedServer
from tests.search.models import FAQ, small_model
from tests.serving.peers import GrpcPeer, HttpPeer, framed
from tests.serving.test_engine_server import MODELS, ask

KEY = "s3cret-key"
WRONG = [None, "", "Bearer", "Bearer ", KEY, f"Basic {KEY}", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}"]
PAIR = {"instances": [{"text_a": "a", "text_b": "b"}]}


@pytest.fixture(scope="module")
def server():
    with EmbeddedServer(MODELS / "ranking", port=0, rest_port=0, api_key=f"{KEY}\n") as server:
        yield server


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index") / "index"
    Index.build(FAQ, model=Matcher(small_model(32))).save(folder)
    return folder


@pytest.mark.parametrize("header", WRONG)
def test_without_the_key_only_health_and_the_page_are_answered(server, header, caplog):
    caplog.set_level(logging.DEBUG)
    headers = {} if header is None else {"Authorization": header}
    gets = ["/info", "/metrics?", "/v1/models/re2", "/v1/models/re2/metadata", "/other", "/health/"]
    posts = ["/rerank", "/v2/rerank", "/embed", "/v1/embeddings", "/search", "/", "/health"]
    for path in gets:
        assert ask(server, path, **headers)[0] == 401
    for path in [*posts, "/v1/models/re2:predict"]:
        assert ask(server, path, PAIR, **headers)[0] == 401
    assert ask(server, "/health", **headers) == (200, {})
    with urlopen(f"http://{server.rest_address}/") as page:
        assert page.headers.get_content_type() == "text/html"

    with GrpcPeer(server.address) as peer:
        for path in [
            "/tensorflow.serving.PredictionService/Predict",
            "/tensorflow.serving.PredictionService/GetModelMetadata",
            "/tensorflow.serving.ModelService/GetModelStatus",
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
            "/grpc.health.v1.Health/Other",
        ]:
            # Before any of its message is sent.
            assert peer.outcome(peer.call(path=path, headers=headers.items()))[0] == 16
        check = framed(HealthCheckRequest().SerializeToString())
        assert peer.outcome(peer.call(check, end=True, path="/grpc.health.v1.Health/Check"))[0] == 0


def test_the_key_opens_both_ports_and_is_never_logged(server, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    assert ask(server, "/v1/models/re2:predict", PAIR, Authorization=f"bearer {KEY}")[0] == 200
    assert KEY.encode() not in ask(server, "/metrics", Authorization=f"Bearer {KEY}")[1]
    with HttpPeer(server.rest_address) as broken:
        broken.post("/rerank", b"", more=f"Authorization : Bearer {KEY}\r\n").socket.recv(9)
    with Client(server.address) as client, pytest.raises(ServerError, match="RE2_API_KEY"):
        client.wait_until_ready()
    with Client(server.address, api_key=KEY) as client:
        expected = client.predict([("a", "b")])
        assert KEY not in repr(client)
    monkeypatch.setenv("RE2_API_KEY", KEY)
    with pickle.loads(pickle.dumps(Client(server.address))) as client:
        assert client.predict([("a", "b")]) == expected
    with (
        Client(server.address, metadata={"Authorization": "Bearer other"}) as client,
        pytest.raises(ServerError, match="not this server's key"),
    ):
        client.predict([("a", "b")])
    assert KEY not in caplog.text


@pytest.mark.parametrize(
    ("variable", "options", "told"),
    [
        ("", {}, "is empty"),
        (None, {"api_key": "密码"}, "plain ASCII"),
        (None, {"api_key": KEY, "no_api_key": True}, "not both"),
        (None, {"api_key": KEY, "backend": cli.Backend.TENSORFLOW_SERVING}, "cannot ask for a key"),
        (KEY, {"backend": cli.Backend.TENSORFLOW_SERVING}, "cannot ask for a key"),
    ],
)
def test_a_key_that_would_protect_nothing_is_refused(monkeypatch, variable, options, told):
    if variable is not None:
        monkeypatch.setenv("RE2_API_KEY", variable)
    with pytest.raises(UsageError, match=told) as refusal:
        cli.serve("nothing", **options)
    assert KEY not in str(refusal.value)


def test_an_index_on_the_network_needs_a_key_or_a_choice(index, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match=r"Anyone who can reach 0\.0\.0\.0.*--no-api-key"):
        EmbeddedServer(index, host="0.0.0.0", port=0)
    monkeypatch.setattr(access, "is_loopback", lambda host: False)
    for options in ({"api_key": KEY}, {"is_open": True}):
        server = EmbeddedServer(index, port=0, **options)
        with server, Client(server.address, api_key=KEY) as client:
            assert client.search("card").hits

    shutil.copytree(MODELS / "ranking", tmp_path / "1")
    with EmbeddedServer(tmp_path, port=0, on_engine=True, poll_seconds=0.01) as server:
        shutil.copytree(index, tmp_path / "draft").rename(tmp_path / "2")
        with Client(server.address, version=2) as client:
            client.wait_until_ready()
            with pytest.raises(ServerError, match="could read this index's entries"):
                client.search("card")


@pytest.mark.parametrize("options", [{}, {"is_open": True}])
def test_on_the_network_only_the_servers_own_page_is_answered(monkeypatch, options):
    monkeypatch.setattr(access, "is_loopback", lambda host: False)
    with EmbeddedServer(MODELS / "ranking", port=0, rest_port=0, **options) as server:
        for page, host, status in [
            ("192.0.2.1:8501", "192.0.2.1:8501", 200),
            ("[2001:db8::1]", "[2001:db8::1]", 200),
            ("localhost:3000", "localhost:8501", 200),
            ("192.0.2.2:8501", "192.0.2.1:8501", 403),
            ("site.example", "192.0.2.1:8501", 403),
            ("rebound.example:8501", "rebound.example:8501", 403),
        ]:
            told = ask(server, "/v1/models/re2:predict", PAIR, Origin=f"http://{page}", Host=host)
            assert told[0] == (200 if options else status)


def test_without_a_key_a_page_from_elsewhere_cannot_read_an_index(index):
    with EmbeddedServer(index, port=0, rest_port=0) as server:
        for origin, status in [
            ("http://localhost:8501", 200),
            ("http://[::1]", 200),
            ("http://localhost.example.com", 403),
            ("null", 403),
        ]:
            assert ask(server, "/search", {"query": "card"}, Origin=origin)[0] == status
