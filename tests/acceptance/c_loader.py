"""Answers with a SavedModel through TensorFlow's C API, and none of its Python.

`TF_LoadSessionFromSavedModel` is the C++ loader that TF Serving calls. Standard input has a list
of runs, each with its `feeds` of texts and its `fetches` of floats, by tensor name.
"""

import json
import sys
from ctypes import (
    CDLL,
    RTLD_GLOBAL,
    Structure,
    c_char_p,
    c_float,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from importlib.util import find_spec
from pathlib import Path

TF_STRING, STRING_BYTES = 7, 24
TEXT_OPS = ("_fast_bert_normalizer.so", "_fast_wordpiece_tokenizer.so")


class Output(Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def folder_of(package):
    return Path(find_spec(package).origin).parent


CDLL(folder_of("tensorflow") / "libtensorflow_framework.so.2", RTLD_GLOBAL)
library = CDLL(folder_of("tensorflow") / "libtensorflow_cc.so.2", RTLD_GLOBAL)


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, f"TF_{name}")
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def checked(name, *arguments):
    status = call("NewStatus")
    result = call(name, *arguments, status)
    if call("GetCode", status, returns=c_int):
        sys.exit(call("Message", status, returns=c_char_p).decode())
    return result


def outputs_named(graph, names):
    parts = (name.encode().split(b":") for name in names)
    found = [Output(call("GraphOperationByName", graph, op), int(index)) for op, index in parts]
    return (Output * len(found))(*found)


def strings(texts):
    shape, size = (c_int64 * 1)(len(texts)), c_size_t(STRING_BYTES * len(texts))
    tensor = call("AllocateTensor", TF_STRING, shape, 1, size)
    for row, text in enumerate(map(str.encode, texts)):
        place = c_void_p(call("TensorData", tensor).value + STRING_BYTES * row)
        call("StringInit", place)
        call("StringCopy", place, text, c_size_t(len(text)))
    return tensor


def floats(tensor):
    count = call("TensorElementCount", tensor, returns=c_int64)
    return list((c_float * count).from_address(call("TensorData", tensor).value))


def run(session, graph, feeds, fetches):
    inputs = (c_void_p * len(feeds))(*map(strings, feeds.values()))
    results = (c_void_p * len(fetches))()
    fed = outputs_named(graph, feeds), inputs, len(feeds)
    fetched = outputs_named(graph, fetches), results, len(fetches)
    checked("SessionRun", session, None, *fed, *fetched, None, 0, None)
    return [floats(c_void_p(tensor)) for tensor in results]


def main(export):
    for name in TEXT_OPS:
        checked("LoadLibrary", bytes(folder_of("tensorflow_text") / "python/ops" / name))
    graph, tags, options = call("NewGraph"), (c_char_p * 1)(b"serve"), call("NewSessionOptions")
    session = checked(
        "LoadSessionFromSavedModel", options, None, export.encode(), tags, 1, graph, None
    )
    json.dump([run(session, graph, **one) for one in json.load(sys.stdin)], sys.stdout)
    assert "tensorflow" not in sys.modules


if __name__ == "__main__":
    main(sys.argv[1])
