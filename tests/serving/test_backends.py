"""The server's own messages against the stock ones, and the engine against a SavedModel."""

import numpy as np
import pytest
from tensorflow.core.example.example_pb2 import Example
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, prediction_log_pb2
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from re2_serving.server import protocol
from re2_serving.server.engine import EngineServable
from re2_serving.server.saved_model import SavedModelServable
from re2_serving.server.status import Caller
from tests.toy import HARD_PAIRS


def assert_part_of(ours, stock):
    for field in ours.fields:
        theirs = stock.fields_by_name[field.name]
        for detail in ("number", "type", "is_repeated"):
            assert getattr(field, detail) == getattr(theirs, detail), field.full_name
        if field.message_type:
            assert_part_of(field.message_type, theirs.message_type)
        for value in field.enum_type.values if field.enum_type else ():
            assert theirs.enum_type.values_by_name[value.name].number == value.number


@pytest.mark.parametrize(
    "stock",
    [
        Example,
        PredictResponse,
        prediction_log_pb2.PredictionLog,
        get_model_metadata_pb2.GetModelMetadataRequest,
        get_model_metadata_pb2.GetModelMetadataResponse,
        get_model_metadata_pb2.SignatureDefMap,
        get_model_status_pb2.GetModelStatusRequest,
        get_model_status_pb2.GetModelStatusResponse,
    ],
)
def test_each_field_is_tf_servings(stock):
    assert_part_of(getattr(protocol, stock.__name__).DESCRIPTOR, stock.DESCRIPTOR)


@pytest.mark.slow
def test_the_engine_has_the_exports_signatures_and_outputs(model_dir, export_dir):
    engine, export = EngineServable(1, model_dir), SavedModelServable(1, export_dir)
    assert engine.score_range == export.score_range
    assert {*engine.signatures} == {name for name in export.signatures if "__" not in name}
    for name, signature in engine.signatures.items():
        for side in ("inputs", "outputs"):
            ours, theirs = (
                {key: (one.dtype, len(one.tensor_shape.dim)) for key, one in tensors.items()}
                for tensors in (getattr(signature, side), getattr(export.signature(name), side))
            )
            assert ours == theirs

    encoded = [(a.encode(), b.encode()) for a, b in HARD_PAIRS]
    for pairs in (encoded, [(b"", b"")], [(b"my \xff card", b"\xe5\xaf parcel")]):
        inputs = dict(zip(("text_a", "text_b"), np.array(pairs, object).T, strict=True))
        ours, theirs = (one.answer("explain", inputs, (), Caller()) for one in (engine, export))
        for name, values in theirs.items():
            if values.dtype == object:
                assert ours[name].tolist() == values.tolist()
            else:
                np.testing.assert_allclose(ours[name], values, atol=1e-5, strict=True)
