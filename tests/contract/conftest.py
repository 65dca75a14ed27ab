"""The server under test: the one that the options name, or else ours on each backend."""

from types import SimpleNamespace

import grpc
import pytest


def pytest_generate_tests(metafunc):
    ours = ["engine", pytest.param("tensorflow", marks=pytest.mark.slow)]
    backends = ["named"] if metafunc.config.getoption("--server") else ours
    metafunc.parametrize("server", backends, indirect=True, scope="module")


def pytest_runtest_setup(item):
    if item.get_closest_marker("no_rows") and item.config.getoption("--batching"):
        pytest.skip("TF Serving's batching never schedules a request without rows")


@pytest.fixture(scope="module")
def server(request):
    from re2_keras import Matcher
    from re2_serving.server.embedded import EmbeddedServer

    option = request.config.getoption
    common = {"name": option("--name"), "deadline": option("--deadline")}
    if option("--server"):
        if not option("--model"):
            pytest.exit("--server needs --model, the folder that the served model came from")
        matcher = Matcher.load(option("--model"))
        yield SimpleNamespace(
            grpc=option("--server"), rest=option("--rest"), matcher=matcher, **common
        )
        return
    fixture = request.getfixturevalue
    matcher = fixture("matcher")
    model = fixture("model_dir") if request.param == "engine" else fixture("export_dir").parent
    with EmbeddedServer(model, name=common["name"], port=0, rest_port=0) as ours:
        yield SimpleNamespace(grpc=ours.address, rest=ours.rest_address, matcher=matcher, **common)


@pytest.fixture(scope="module")
def channel(server):
    options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(server.grpc, options) as channel:
        yield channel


@pytest.fixture(scope="module")
def expected(server):
    """The scores that `Matcher` gives, within rounding."""
    return lambda pairs: pytest.approx([m.score for m in server.matcher.predict(pairs)], abs=1e-5)
