"""Our client against our server, and how the server follows its folder."""

import queue
import shutil

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub

from re2_keras.errors import ModelError, ServerError
from re2_keras.export.messages import PredictionLog, encode_request
from re2_keras.results import Match
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from re2_serving.server.versions import VersionedModel


def test_every_field_of_a_match_arrives(toy_server):
    with Client(toy_server.address) as client:
        client.wait_until_ready()
        assert client.predict([("abc", "")]) == [Match(3, "是", 0.75, {"no": 0.25, "是": 0.75})]


def test_a_wrong_name_is_told_the_right_one(toy_server):
    with (
        Client(toy_server.address, name="other") as client,
        pytest.raises(ServerError, match="served here is 're2'"),
    ):
        client.predict([("a", "b")])


def test_a_port_in_use_is_not_shared(toy_export, taken_port):
    with pytest.raises(ServerError, match=f"127.0.0.1:{taken_port}.*in use.*--port"):
        EmbeddedServer(toy_export.parent, port=taken_port)


def test_a_running_server_takes_up_a_new_version(add_version, tmp_path, monkeypatch):
    said = queue.Queue()
    monkeypatch.setattr("re2_serving.server.embedded.say", said.put)
    add_version("1")
    (tmp_path / "3").mkdir()

    with (
        EmbeddedServer(tmp_path, name="faq", port=0, poll_seconds=0.02) as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        assert said.get_nowait() == f"Serving faq version 1 at {server.address}"
        add_version("2")
        assert said.get(timeout=60) == f"Serving faq version 2 at {server.address}"
        request = GetModelStatusRequest(model_spec={"name": "faq"})
        statuses = ModelServiceStub(channel).GetModelStatus(request).model_version_status

    assert [
        (status.version, ModelVersionStatus.State.Name(status.state), status.status.error_code != 0)
        for status in statuses
    ] == [(3, "END", True), (2, "AVAILABLE", False), (1, "END", False)]


@pytest.mark.parametrize("part", ["saved_model.pb", "variables/variables.data-00000-of-00001"])
def test_a_half_copied_version_waits_until_it_is_whole(add_version, tmp_path, caplog, part):
    add_version("1")
    model = VersionedModel(tmp_path)
    file = add_version("2") / part
    whole = file.read_bytes()
    file.write_bytes(whole[:2])

    assert not model.refresh()
    assert not model.refresh()
    assert model.current.version == 1
    assert caplog.text.count(f"Skipping {tmp_path / '2'}") == 1

    file.write_bytes(whole)
    assert model.refresh()
    assert model.history() == (2, {1: None})


def test_a_version_that_fails_its_warm_up_is_not_swapped_in(add_version, tmp_path):
    add_version("1")
    model, extra = VersionedModel(tmp_path), add_version("2") / "assets.extra"
    extra.mkdir()
    request = encode_request({"text_a": [b"a"], "text_b": []}, name="re2", signature="")
    with tf.io.TFRecordWriter(str(extra / "tf_serving_warmup_requests")) as records:
        records.write(PredictionLog(predict_log={"request": request}).SerializeToString())

    assert not model.refresh()
    assert "assertion failed" in model.history()[1][2]


def test_removing_the_newest_version_rolls_back(add_version, tmp_path):
    add_version("1")
    newest = add_version("2")
    model = VersionedModel(tmp_path)

    shutil.rmtree(newest)

    assert model.refresh()
    assert model.current.version == 1


def test_the_model_outlasts_its_folder(add_version, tmp_path):
    add_version("1")
    model = VersionedModel(tmp_path)

    shutil.rmtree(tmp_path)

    assert not model.refresh()


def test_no_version_loads(unopened_base_dir):
    with pytest.raises(ModelError, match=r"No version .* can be loaded"):
        VersionedModel(unopened_base_dir)


def test_a_model_without_explain_is_served_and_says_so(toy_server):
    with (
        Client(toy_server.address) as client,
        pytest.raises(ServerError, match=r"no `explain` signature.*`Alignment`"),
    ):
        client.explain("a", "b")


@pytest.mark.parametrize(
    ("signature", "kind", "output", "told"),
    [
        ("classify", tf.string, "score", r"lacks the signature 'serving_default'.*'classify'"),
        ("serving_default", tf.int32, "score", "from the strings text_a and text_b.*'int32'"),
        ("serving_default", tf.string, "logits", r"to a score or a label.*gives \['logits'\]"),
    ],
)
def test_a_foreign_model_is_not_served(tmp_path, signature, kind, output, told):
    @tf.function(input_signature=[tf.TensorSpec([None], kind)] * 2, autograph=False)
    def answer(text_a, text_b):
        return {output: text_a == text_b}

    tf.saved_model.save(tf.Module(), str(tmp_path / "1"), {signature: answer})
    with pytest.raises(ModelError, match=told):
        EmbeddedServer(tmp_path, port=0)
