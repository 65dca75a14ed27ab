"""What any server must do with our export, asked with the stock stubs only."""

import random
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.toy import HARD_PAIRS, toy_rows

TEXTS = tf.make_tensor_proto(["where is my card", "card problem"])


def inputs_of(pairs):
    columns = ([pair[side] for pair in pairs] for side in (0, 1))
    tensors = (tf.make_tensor_proto(column, tf.string, [len(pairs)]) for column in columns)
    return dict(zip(("text_a", "text_b"), tensors, strict=True))


def examples_of(pairs):
    def example(*texts):
        features = ({"bytes_list": {"value": [text.encode()]}} for text in texts)
        named = dict(zip(("text_a", "text_b"), features, strict=True))
        return tf.train.Example(features={"feature": named}).SerializeToString()

    serialized = [example(*pair[:2]) for pair in pairs]
    return {"examples": tf.make_tensor_proto(serialized, tf.string, [len(pairs)])}


def shaped(size):
    shape = {"dim": [{"size": size}]}
    return type(TEXTS)(dtype="DT_STRING", tensor_shape=shape, string_val=[b"a"])


def both(tensor):
    return {"inputs": {"text_a": tensor, "text_b": tensor}}


def status_of(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    assert 'File "' not in raised.value.details()
    return raised.value.code()


@pytest.fixture
def predict(server, channel, expected):
    def call(spec=None, **fields):
        fields = both(TEXTS) | {"model_spec": {"name": server.name} | (spec or {})} | fields
        stub = PredictionServiceStub(channel)
        return stub.Predict(PredictRequest(**fields), timeout=server.deadline)

    yield call
    # Whatever the test sent did the server no harm.
    pairs = toy_rows(2)
    assert call(inputs=inputs_of(pairs)).outputs["score"].float_val == expected(pairs)


@pytest.mark.parametrize("count", [pytest.param(0, marks=pytest.mark.no_rows), 1, 7, 128])
@pytest.mark.parametrize("signature", ["serving_default", "examples", "explain"])
def test_each_signature_gives_a_row_for_each_pair(predict, expected, signature, count):
    pairs = [*HARD_PAIRS, *toy_rows(count)][:count]
    inputs = (examples_of if signature == "examples" else inputs_of)(pairs)
    outputs = predict({"signature_name": signature}, inputs=inputs).outputs
    assert list(outputs["score"].float_val) == expected(pairs)
    assert {tensor.tensor_shape.dim[0].size for tensor in outputs.values()} == {count}


def test_the_answer_names_its_version_which_can_be_asked_for_one_output(server, predict):
    spec = predict().model_spec
    assert (spec.name, spec.signature_name) == (server.name, "serving_default")
    again = predict({"version": {"value": spec.version.value}}, output_filter=["score"])
    assert (again.model_spec, list(again.outputs)) == (spec, ["score"])


def test_no_text_fails_a_batch_or_moves_its_neighbours_score(predict, expected):
    choose, ordinary = random.Random(0), toy_rows(1)[0][:2]
    odd = [b"\xff\xfe", b"\xed\xa0\x80", b"\xe5\xaf", b"\xf4\x90\x80\x80", b"\0", b"\xc0\x80 a"]
    odd += [text.encode() * 300 for text in ("\u0301", "\ufdfa", "\u200d", "##", "[PAD]", " ", "x")]
    odd += [choose.randbytes(choose.randrange(200)) for _ in range(100)]
    others = list(zip(odd, reversed(odd), strict=True))
    # An explanation of the longest texts may have 16 pairs.
    batches = [("explain", others[start : start + 15]) for start in range(0, len(others), 15)]
    for signature, neighbours in [("serving_default", others), *batches]:
        pairs = [ordinary, *neighbours]
        response = predict({"signature_name": signature}, inputs=inputs_of(pairs))
        scores = list(response.outputs["score"].float_val)
        assert scores[:1] == expected([ordinary])
        assert (len(scores), np.isfinite(scores).all()) == (len(pairs), True)


@pytest.mark.parametrize("text", ["card ", "x", "密", "\ufdfa"])
def test_a_megabyte_long_text(predict, expected, text):
    pairs = [(text * 2**20, "card problem")]
    assert list(predict(inputs=inputs_of(pairs)).outputs["score"].float_val) == expected(pairs)


def test_a_message_of_65_megabytes_is_answered_or_refused_for_its_size(predict, expected):
    pairs = [("card " * 13 * 2**20, "card problem")]
    try:
        outcome = list(predict(inputs=inputs_of(pairs)).outputs["score"].float_val)
    except grpc.RpcError as error:
        outcome = error.code()
    assert outcome in (StatusCode.RESOURCE_EXHAUSTED, expected(pairs))


def test_strangers_requests_at_once_each_get_their_own_answers(predict, expected):
    requests = [toy_rows(1 + number % 5, number) for number in range(32)]

    def ask(number):
        spec = {"signature_name": ("serving_default", "explain")[number % 2]}
        return list(predict(spec, inputs=inputs_of(requests[number])).outputs["score"].float_val)

    with ThreadPoolExecutor(16) as strangers:
        assert list(strangers.map(ask, range(32))) == list(map(expected, requests))


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ({"name": ""}, StatusCode.INVALID_ARGUMENT),
        ({"name": "other"}, StatusCode.NOT_FOUND),
        ({"version": {"value": 10**9}}, StatusCode.NOT_FOUND),
        ({"version_label": "other"}, StatusCode.INVALID_ARGUMENT),
        ({"signature_name": "other"}, StatusCode.FAILED_PRECONDITION),
    ],
)
def test_a_wrong_model_spec(predict, spec, code):
    assert status_of(predict, spec) == code


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"inputs": {"text_a": TEXTS}}, id="missing input"),
        pytest.param({"inputs": {"text_a": TEXTS, "other": TEXTS}}, id="unknown input"),
        pytest.param(both(tf.make_tensor_proto([1, 2])), id="type"),
        pytest.param(both(tf.make_tensor_proto([["a", "b"]])), id="matrix"),
        pytest.param(both(tf.make_tensor_proto("a")), id="scalar"),
        pytest.param({"inputs": {"text_a": TEXTS, "text_b": shaped(1)}}, id="unequal lengths"),
        pytest.param(both(shaped(-1)), id="unknown size"),
        pytest.param(both(shaped(100_000)), id="more pairs than the limit"),
        pytest.param({"output_filter": ["other"]}, id="unknown output"),
        pytest.param({"output_filter": ["score", "score"]}, id="repeated output"),
    ],
)
def test_wrong_inputs_and_outputs(predict, fields):
    assert status_of(predict, **fields) == StatusCode.INVALID_ARGUMENT


def test_metadata(server, channel):
    def metadata(name=server.name, fields=("signature_def",)):
        request = GetModelMetadataRequest(model_spec={"name": name}, metadata_field=fields)
        return PredictionServiceStub(channel).GetModelMetadata(request, timeout=server.deadline)

    signatures = SignatureDefMap()
    assert metadata().metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["serving_default"].inputs) == {"text_a", "text_b"}
    assert status_of(metadata, name="other") == StatusCode.NOT_FOUND
    for fields in ([], ["other"]):
        assert status_of(metadata, fields=fields) == StatusCode.INVALID_ARGUMENT


def test_status(server, channel, predict):
    def status(spec):
        request = GetModelStatusRequest(model_spec=spec)
        return ModelServiceStub(channel).GetModelStatus(request, timeout=server.deadline)

    serving = ModelVersionStatus(
        version=predict().model_spec.version.value, state="AVAILABLE", status={}
    )
    assert serving in status({"name": server.name}).model_version_status
    assert status_of(status, None) == StatusCode.INVALID_ARGUMENT
    assert status_of(status, {"name": "other"}) == StatusCode.NOT_FOUND
    unknown = {"name": server.name, "version": {"value": 10**9}}
    assert status_of(status, unknown) == StatusCode.NOT_FOUND


@pytest.mark.parametrize("service", ["", "PredictionService", "ModelService"])
def test_health(server, channel, service):
    health = HealthStub(channel).Check(HealthCheckRequest(service=service), timeout=server.deadline)
    assert health.status == HealthCheckResponse.SERVING
