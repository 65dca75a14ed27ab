"""Reads and writes bodies, without holding the GIL for long or taking many times their size."""

import json
import time
import zlib
from json import scanner
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from re2_serving import limits
from re2_serving.server.lanes import HEAVY_WEIGHT
from re2_serving.server.status import Caller, StatusError, invalid_argument, too_large

_BLOCK_BYTES = 2**20
# Decoding and parsing the longest text each hold the GIL for tenths of a second. A pause after
# each lets others be answered, who would otherwise wait for all of the steps together.
_PAUSE_SECONDS = 0.02
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_VARINT, _LENGTH_DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}


def request_too_large() -> StatusError:
    return too_large(f"A request may have {limits.MAX_REQUEST_BYTES:,} bytes. Send it in parts.")


def inflated(body: bytearray, caller: Caller) -> bytearray:
    inflater, plain, rest = zlib.decompressobj(_GZIP_OR_ZLIB), bytearray(), bytes(body)
    try:
        while block := inflater.decompress(rest, _BLOCK_BYTES):
            plain += block
            rest = inflater.unconsumed_tail
            caller.weigh(len(plain))
            if len(plain) > limits.MAX_REQUEST_BYTES:
                raise request_too_large()
        if not inflater.eof or inflater.unused_data:
            raise zlib.error
    except zlib.error:
        raise invalid_argument("The body is not encoded as its headers say.") from None
    return plain


def parse_json(body: bytearray) -> Any:
    # A value takes a byte at least.
    if is_long := len(body) > limits.MAX_REQUEST_VALUES:
        _check_values(_count_json_values(body))
    try:
        # TF Serving passes bytes that are not UTF-8 on to the model.
        text = body.decode(errors="surrogateescape").removeprefix("\ufeff")
        if not is_long:
            return json.loads(text)
        _empty_if_heavy(body)
        time.sleep(_PAUSE_SECONDS)
        # The parser in C keeps the GIL to the end, and the one in Python only for each string.
        decoder: Any = json.JSONDecoder()
        decoder.scan_once = scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
        document = decoder.decode(text)
        time.sleep(_PAUSE_SECONDS)
        return document
    except (ValueError, RecursionError) as error:
        raise invalid_argument(f"The body is not JSON: {error}.") from None


def parse_message(kind: Any, body: bytearray) -> Any:
    try:
        if len(body) > limits.MAX_REQUEST_VALUES:
            _check_values(_count_fields(kind.DESCRIPTOR, body, 0, len(body)))
        data = bytes(body)
        _empty_if_heavy(body)
        return kind.FromString(data)
    except (DecodeError, LookupError):
        raise invalid_argument(f"The message is not a {kind.DESCRIPTOR.name}.") from None


def dump_json(document: Any) -> bytes:
    """Arrays may stand for lists."""
    return _encode_json(document).encode()


def _rows_or_values(value: Any) -> Any:
    """Other threads get the GIL at each call, which they would not within one long list."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return list(value)
    return value.tolist()


_encode_json = json.JSONEncoder(default=_rows_or_values, check_circular=False).encode


def _empty_if_heavy(body: bytearray) -> None:
    """A lighter request may have to start again in another lane."""
    if len(body) > HEAVY_WEIGHT:
        body.clear()


def _check_values(count: int) -> None:
    if count > limits.MAX_REQUEST_VALUES:
        raise invalid_argument(
            f"A request may hold {limits.MAX_REQUEST_VALUES:,} values. Send it in parts."
        )


def _count_json_values(body: bytearray) -> int:
    """Each but the first follows a comma, a colon or an opening bracket that is in no string."""
    count, in_string, start = 0, 0, 0
    while start < len(body) and count <= limits.MAX_REQUEST_VALUES:
        block = bytes(body[start : start + _BLOCK_BYTES]).replace(b"\\\\", b"")
        start += _BLOCK_BYTES + block.endswith(b"\\")  # and past what that escapes
        parts = block.replace(b'\\"', b"").split(b'"')
        outside = b"".join(parts[in_string::2])
        count += sum(map(outside.count, b",:[{"))
        in_string = (in_string + len(parts) - 1) % 2
    return count


def _count_fields(descriptor: Any, data: bytearray, at: int, end: int) -> int:
    """Those of a serialised message and of all within it. It stops counting past the limit."""
    count = 0
    while at < end and count <= limits.MAX_REQUEST_VALUES:
        tag, at = _varint(data, at)
        count += 1
        if tag & 7 == _VARINT:
            _, at = _varint(data, at)
        elif tag & 7 == _LENGTH_DELIMITED:
            size, at = _varint(data, at)
            field = descriptor.fields_by_number.get(tag >> 3)
            if field and field.message_type:
                count += _count_fields(field.message_type, data, at, at + size)
            elif field and field.cpp_type != field.CPPTYPE_STRING:
                count += size  # packed numbers, of a byte or more
            at += size
        else:
            at += _FIXED_BYTES[tag & 7]
    return count


def _varint(data: bytearray, at: int) -> tuple[int, int]:
    value = 0
    for length in range(10):
        value |= (data[at + length] & 0x7F) << 7 * length
        if data[at + length] < 0x80:
            return value, at + length + 1
    raise DecodeError
