"""TF Serving's services and messages, as far as the server reads and writes them.

The stock stubs import TensorFlow. These have the same field names and numbers, which a test
checks, so both the wire and the JSON that a caller gets by reflection are the same.
"""

from typing import Any

from google.protobuf import any_pb2, descriptor_pool, wrappers_pb2
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2

from re2_keras.export.messages import describe_messages

DATA_TYPES = {
    0: "DT_INVALID",
    1: "DT_FLOAT",
    2: "DT_DOUBLE",
    3: "DT_INT32",
    7: "DT_STRING",
    9: "DT_INT64",
    10: "DT_BOOL",
}
VALUE_FIELDS = {
    1: "float_val",
    2: "double_val",
    3: "int_val",
    7: "string_val",
    9: "int64_val",
    10: "bool_val",
}

_PACKAGE = "tensorflow.serving"
_METHODS = {
    "PredictionService": ["Predict", "GetModelMetadata"],
    "ModelService": ["GetModelStatus"],
}
_FIELDS = {
    "Dim": ["int64 size 1", "string name 2"],
    "TensorShapeProto": ["repeated Dim dim 2", "bool unknown_rank 3"],
    "TensorProto": [
        "TensorProto.DataType dtype 1",
        "TensorShapeProto tensor_shape 2",
        "int32 version_number 3",
        "bytes tensor_content 4",
        "repeated float float_val 5",
        "repeated double double_val 6",
        "repeated int32 int_val 7",
        "repeated bytes string_val 8",
        "repeated int64 int64_val 10",
        "repeated bool bool_val 11",
    ],
    "TensorInfo": [
        "string name 1",
        "TensorProto.DataType dtype 2",
        "TensorShapeProto tensor_shape 3",
    ],
    "SignatureDef": ["map TensorInfo inputs 1", "map TensorInfo outputs 2", "string method_name 3"],
    "SignatureDefMap": ["map SignatureDef signature_def 1"],
    "ModelSpec": [
        "string name 1",
        ".google.protobuf.Int64Value version 2",
        "string signature_name 3",
        "string version_label 4",
    ],
    "PredictRequest": [
        "ModelSpec model_spec 1",
        "map TensorProto inputs 2",
        "repeated string output_filter 3",
    ],
    "PredictResponse": ["map TensorProto outputs 1", "ModelSpec model_spec 2"],
    "PredictLog": ["PredictRequest request 1"],
    "PredictionLog": ["PredictLog predict_log 6"],
    "GetModelMetadataRequest": ["ModelSpec model_spec 1", "repeated string metadata_field 2"],
    "GetModelMetadataResponse": ["ModelSpec model_spec 1", "map .google.protobuf.Any metadata 2"],
    "StatusProto": ["Code error_code 1", "string error_message 2"],
    "ModelVersionStatus": ["int64 version 1", "State state 2", "StatusProto status 3"],
    "GetModelStatusRequest": ["ModelSpec model_spec 1"],
    "GetModelStatusResponse": ["repeated ModelVersionStatus model_version_status 1"],
    "BytesList": ["repeated bytes value 1"],
    "Feature": ["BytesList bytes_list 1"],
    "Features": ["map Feature feature 1"],
    "Example": ["Features features 1"],
}
_ENUMS = {
    "TensorProto": ("DataType", DATA_TYPES),
    "StatusProto": ("Code", {0: "OK", 2: "UNKNOWN"}),
    "ModelVersionStatus": ("State", {0: "UNKNOWN", 30: "AVAILABLE", 50: "END"}),
}


def _declare() -> descriptor_pool.DescriptorPool:
    pool, file = descriptor_pool.DescriptorPool(), describe_messages(_PACKAGE, _FIELDS)
    for module in (any_pb2, wrappers_pb2, health_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    file.dependency.extend([any_pb2.DESCRIPTOR.name, wrappers_pb2.DESCRIPTOR.name])
    for message in file.message_type:
        if message.name in _ENUMS:
            name, values = _ENUMS[message.name]
            enum = message.enum_type.add(name=name)
            for number, value in values.items():
                enum.value.add(name=value, number=number)
    for name, methods in _METHODS.items():
        service = file.service.add(name=name)
        for method in methods:
            stem = f".{_PACKAGE}.{method}"
            service.method.add(
                name=method, input_type=f"{stem}Request", output_type=f"{stem}Response"
            )
    pool.Add(file)
    return pool


def _message(name: str) -> Any:
    return GetMessageClass(POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}"))


POOL = _declare()
SERVICES = [POOL.FindServiceByName(f"{_PACKAGE}.{name}") for name in _METHODS]

Example = _message("Example")
GetModelMetadataRequest = _message("GetModelMetadataRequest")
GetModelMetadataResponse = _message("GetModelMetadataResponse")
GetModelStatusRequest = _message("GetModelStatusRequest")
GetModelStatusResponse = _message("GetModelStatusResponse")
ModelSpec = _message("ModelSpec")
PredictionLog = _message("PredictionLog")
PredictRequest = _message("PredictRequest")
PredictResponse = _message("PredictResponse")
SignatureDef = _message("SignatureDef")
SignatureDefMap = _message("SignatureDefMap")
