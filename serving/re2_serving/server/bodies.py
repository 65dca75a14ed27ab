"""Reads and writes bodies, without holding the GIL for long or taking many times their size."""

import codecs
import json
import re
import zlib
from json import scanner
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from grpc import StatusCode

from re2_serving import limits
from re2_serving.server.lanes import HEAVY_WEIGHT
from re2_serving.server.status import Caller, StatusError, invalid_argument, too_large

ENCODINGS = ("identity", "gzip", "deflate")

_BLOCK_BYTES = 2**20
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"', re.DOTALL)
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_VARINT, _LENGTH_DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        advice = " Send it in parts." if max_bytes == limits.MAX_REQUEST_BYTES else ""
        raise too_large(f"This request may have {max_bytes:,} bytes.{advice}")


def check_encoding(encoding: str, code: StatusCode) -> None:
    if encoding not in ENCODINGS:
        raise StatusError(code, "Compress the request with gzip, or not at all.")


def wrongly_encoded() -> StatusError:
    return invalid_argument("The body is not encoded as its headers say.")


def inflated(body: bytearray, max_bytes: int, caller: Caller) -> bytearray:
    inflater, plain, rest = zlib.decompressobj(_GZIP_OR_ZLIB), bytearray(), bytes(body)
    try:
        while block := inflater.decompress(rest, min(_BLOCK_BYTES, max_bytes + 1)):
            plain += block
            rest = inflater.unconsumed_tail
            check_size(len(plain), max_bytes)
            caller.weigh(len(plain))
        if not inflater.eof or inflater.unused_data:
            raise zlib.error
    except zlib.error:
        raise wrongly_encoded() from None
    return plain


def parse_json(body: bytearray) -> Any:
    try:
        # A value takes a byte at least.
        return _parse_whole(body) if len(body) <= limits.MAX_REQUEST_VALUES else _parse_long(body)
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


def _parse_whole(data: bytes | bytearray) -> Any:
    # TF Serving passes bytes that are not UTF-8 on to the model.
    return json.loads(data.decode(errors="surrogateescape").removeprefix("\ufeff"))


def _parse_long(body: bytearray) -> Any:
    """Parses each string alone, and then the rest, in which a string's number stands for it.

    Taken whole, a body with one emoji in it would need eight times its size, and would keep the
    GIL for a second.
    """
    strings: list[str] = []
    rest, end = bytearray(), 0
    while (start := body.find(b'"', end)) >= 0:
        if not (found := _STRING.match(body, start, start + limits.MAX_JSON_TEXT_BYTES)):
            if len(body) - start <= limits.MAX_JSON_TEXT_BYTES:
                raise ValueError("a string has no end")
            raise too_large(f"A text may have {limits.MAX_JSON_TEXT_BYTES:,} bytes. Shorten it.")
        rest += body[end:start] + b'"%d"' % len(strings)
        strings.append(_parse_whole(found[0]))
        _check_values(len(strings))
        end = found.end()
    rest += body[end:]
    _empty_if_heavy(body)
    _check_values(sum(map(rest.count, b",:[{")))  # each but the first follows one of these

    def string_at(text: str, start: int, _: bool) -> tuple[str, int]:
        end = text.index('"', start)
        return strings[int(text[start:end])], end + 1

    decoder: Any = json.JSONDecoder(
        object_pairs_hook=lambda pairs: {strings[int(key)]: value for key, value in pairs}
    )
    decoder.parse_string = string_at
    decoder.scan_once = scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return decoder.decode(rest.removeprefix(codecs.BOM_UTF8).decode("ascii"))
    finally:
        strings.clear()  # the decoder is in a cycle, and would keep them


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
