"""The few messages of TF Serving's protocol that the client and an export's warm-up need.

The stock stubs import TensorFlow. Only field numbers and types cross the wire, so these stand in
for them. They have their own package and descriptor pool, so one process can hold both.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PREDICT_METHOD = "/tensorflow.serving.PredictionService/Predict"
MODEL_STATUS_METHOD = "/tensorflow.serving.ModelService/GetModelStatus"

AVAILABLE = 30  # of ModelVersionStatus.state
DT_INT32, DT_STRING = 3, 7

_PACKAGE = "re2_serving.wire"

# On the wire an enum is an int32, and a map is a list of entries with a key and a value.
_FIELDS = {
    "Dimension": ["int64 size 1"],
    "Shape": ["repeated Dimension dim 2"],
    "Tensor": [
        "int32 dtype 1",
        "Shape tensor_shape 2",
        "bytes tensor_content 4",
        "repeated float float_val 5",
        "repeated int32 int_val 7",
        "repeated bytes string_val 8",
        "repeated int64 int64_val 10",
        "repeated bool bool_val 11",
    ],
    "NamedTensor": ["string key 1", "Tensor value 2"],
    "Version": ["int64 value 1"],
    "ModelSpec": [
        "string name 1",
        "Version version 2",
        "string signature_name 3",
        "string version_label 4",
    ],
    "PredictRequest": ["ModelSpec model_spec 1", "repeated NamedTensor inputs 2"],
    "PredictResponse": ["repeated NamedTensor outputs 1", "ModelSpec model_spec 2"],
    "PredictLog": ["PredictRequest request 1"],
    "PredictionLog": ["PredictLog predict_log 6"],
    "ModelStatusRequest": ["ModelSpec model_spec 1"],
    "VersionStatus": ["int64 version 1", "int32 state 2"],
    "ModelStatusResponse": ["repeated VersionStatus model_version_status 1"],
}


def declare_messages(fields: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Returns a class for each message of `describe_messages`."""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(describe_messages(_PACKAGE, fields))
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
        for name in fields
    }


def describe_messages(
    package: str, fields: Mapping[str, Sequence[str]]
) -> descriptor_pb2.FileDescriptorProto:
    """Each field is given as `[repeated|map] TYPE NAME NUMBER`. A map's keys are strings."""
    file = descriptor_pb2.FileDescriptorProto(name="wire.proto", package=package, syntax="proto3")
    for name, declarations in fields.items():
        message = file.message_type.add(name=name)
        for declaration in declarations:
            _add_field(message, declaration)
    return file


def _add_field(message: descriptor_pb2.DescriptorProto, declaration: str) -> None:
    *many, kind, name, number = declaration.split()
    if many == ["map"]:
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, "string key 1")
        _add_field(entry, f"{kind} value 2")
        kind = entry.name
    field = message.field.add(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if many else field.LABEL_OPTIONAL
    if kind.islower():
        field.type = field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type_name = kind


_classes = declare_messages(_FIELDS)
PredictRequest = _classes["PredictRequest"]
PredictResponse = _classes["PredictResponse"]
ModelStatusRequest = _classes["ModelStatusRequest"]
ModelStatusResponse = _classes["ModelStatusResponse"]
PredictionLog = _classes["PredictionLog"]


def model_spec(name: str, version: int | None = None, label: str | None = None) -> dict[str, Any]:
    if version is not None:
        return {"name": name, "version": {"value": version}}
    return {"name": name, "version_label": label}


def encode_request(
    inputs: Mapping[str, Sequence[bytes | int]],
    *,
    name: str,
    signature: str,
    version: int | None = None,
    label: str | None = None,
) -> Any:
    spec = model_spec(name, version, label) | {"signature_name": signature}
    request = PredictRequest(model_spec=spec)
    for key, values in inputs.items():
        are_numbers = any(isinstance(value, int) for value in values[:1])
        dtype, field = (DT_INT32, "int_val") if are_numbers else (DT_STRING, "string_val")
        shape = {"dim": [{"size": len(values)}]}
        request.inputs.add(key=key, value={"dtype": dtype, "tensor_shape": shape, field: values})
    return request
