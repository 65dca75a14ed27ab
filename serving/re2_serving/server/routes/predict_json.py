"""The JSON of TF Serving's `:predict` route, in rows (`instances`) or in columns (`inputs`)."""

import base64
from typing import Any

import numpy as np

from re2_keras.export.messages import DT_INT32
from re2_serving.server.servable import DEFAULT_SIGNATURE
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, invalid_argument


def predict(services: Services, spec: Any, document: Any, caller: Caller) -> dict[str, Any]:
    if not isinstance(document, dict) or ("instances" in document) == ("inputs" in document):
        raise invalid_argument("The body must be an object with either `instances` or `inputs`.")
    if not isinstance(name := document.get("signature_name", ""), str) or not name.isascii():
        raise invalid_argument("`signature_name` must be a signature's name.")
    name = name or DEFAULT_SIGNATURE
    servable = services.find_servable(spec)
    inputs = _inputs(document, servable.ports(name).inputs)
    columns = dict(servable.answer(name, inputs, (), caller))
    services.metrics.count_rows(max(map(len, inputs.values())))
    # The protocol gives a lone output as bare numbers, which is what its callers read.
    is_lone = len(columns.keys() - set(servable.remarks)) == 1
    beside = {name: columns.pop(name) for name in servable.remarks if is_lone and name in columns}
    return _response_document(columns, in_rows="instances" in document) | beside


def _inputs(document: dict[str, Any], dtypes: dict[str, int]) -> dict[str, np.ndarray]:
    names = list(dtypes)
    if "instances" in document:
        columns = _columns_of(document["instances"], names)
    else:
        columns = _named(document["inputs"], names)
    return {name: _array(name, columns.get(name), dtypes[name]) for name in names}


def _array(name: str, values: Any, dtype: int) -> np.ndarray:
    if dtype == DT_INT32:
        if isinstance(values, list) and all(type(n) is int and abs(n) < 2**31 for n in values):
            return np.array(values, np.int32)
        raise invalid_argument(f"The input {name!r} must be a list of 32-bit integers.")
    if not isinstance(values, list):
        raise invalid_argument(f"The input {name!r} must be a list of strings.")
    return np.array(list(map(_as_bytes, values)), object)


def _response_document(columns: dict[str, Any], *, in_rows: bool) -> dict[str, Any]:
    if len(columns) == 1:
        return {"predictions" if in_rows else "outputs": next(iter(columns.values()))}
    if not in_rows:
        return {"outputs": columns}
    lists = (values.tolist() if values.ndim == 1 else values for values in columns.values())
    rows = zip(*lists, strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _columns_of(instances: Any, names: list[str]) -> dict[str, list[Any]]:
    if not (isinstance(instances, list) and instances):
        raise invalid_argument("`instances` must be a list, and not an empty one.")
    rows = [_named(instance, names) for instance in instances]
    if any(row.keys() != set(names) for row in rows):
        raise invalid_argument(f"Each instance must have exactly the keys {sorted(names)}.")
    return {name: [row[name] for row in rows] for name in names}


def _named(value: Any, names: list[str]) -> dict[str, Any]:
    """A signature's only input needs no name."""
    return value if isinstance(value, dict) and value.keys() != {"b64"} else {names[0]: value}


def _as_bytes(value: Any) -> bytes:
    try:
        if isinstance(value, dict):
            return base64.b64decode(value["b64"], validate=True)
        return value.encode(errors="surrogateescape")
    except (AttributeError, KeyError, TypeError, ValueError):
        raise invalid_argument(f'{value!a:.60} is neither a string nor {{"b64": ...}}.') from None
