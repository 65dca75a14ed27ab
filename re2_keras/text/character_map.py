"""Replaces characters by a table of ours, with an op that TF Serving links.

`FastBertNormalize` looks each character up in a table that the graph holds. tensorflow-text builds
only its own table, so this writes the same format: a flatbuffer with a darts-clone trie over
UTF-8 bytes, whose values point into a pool of replacements. Every SavedModel that uses the op
holds that format, so it cannot change under us.
"""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as text

from re2_keras.text.shared_constant import SharedConstant

# A unit of the trie is a value, or else an edge: its byte, `_HAS_VALUE`, and an offset. Each node
# has a block of units to itself, with the edge for byte `b` at `b` and its value at `_BYTES + b`.
_BYTES = 256
_BLOCK = 2 * _BYTES
_IS_VALUE, _HAS_VALUE, _OFFSET_SHIFT = 1 << 31, 1 << 8, 10
_IS_REPLACED, _LENGTH_BITS = 1 << 30, 6


class CharacterMap:
    """With a `default`, every other character becomes that, and so do bytes that are not UTF-8."""

    def __init__(self, replacements: Mapping[str, str], default: str | None = None) -> None:
        root: dict[int, Any] = {}
        for character, replacement in replacements.items():
            *path, last = character.encode()
            node = root
            for byte in path:
                node = node.setdefault(byte, {})
            node[last] = None if replacement == character else replacement
        self._model = SharedConstant(np.frombuffer(_Trie(root, default).flatbuffer(), np.uint8))

    def __call__(self, texts: tf.Tensor, offsets: list[tf.RaggedTensor] | None = None) -> tf.Tensor:
        return normalize(self._model, texts, offsets)


def normalize(
    model: SharedConstant, texts: tf.Tensor, offsets: list[tf.RaggedTensor] | None = None
) -> tf.Tensor:
    """Appends to `offsets`, if given, the place in its text that each new byte comes from."""
    normalizer = text.FastBertNormalizer(model_buffer=model())
    if offsets is None:
        return normalizer.normalize(texts)
    normalized, sources = normalizer.normalize_with_offsets(texts)
    offsets.append(sources)
    return normalized


class _Trie:
    def __init__(self, root: dict[int, Any], default: str | None) -> None:
        self._pool = bytearray()
        self._default = self._value(default)
        # The first block holds only the edge to the root. The second is where bytes with no entry
        # lead, and it leads to itself.
        self._blocks = [np.zeros(_BLOCK, np.uint32)]
        self._elsewhere = _BLOCK
        self._add({})
        self._blocks[0][0] = self._add(root) << _OFFSET_SHIFT
        self._null = int(self._blocks[2][_BYTES]) & ~_IS_VALUE

    def _add(self, node: dict[int, Any]) -> int:
        start, block = len(self._blocks) * _BLOCK, np.full(_BLOCK, self._default, np.uint32)
        self._blocks.append(block)
        targets = np.full(_BYTES, self._elsewhere)
        for byte, child in node.items():
            if isinstance(child, dict):
                targets[byte] = self._add(child)
            else:
                targets[byte] = start + _BYTES + byte
                block[_BYTES + byte] = self._value(child)
        # A node's own value is where its edge for byte 0 would be, so U+0000 is kept apart.
        edges = np.arange(1, _BYTES)
        block[edges] = ((start + edges) ^ targets[edges]) << _OFFSET_SHIFT | _HAS_VALUE | edges
        return start

    def _value(self, replacement: str | None) -> int:
        if replacement is None:
            return _IS_VALUE
        offset, encoded = len(self._pool), replacement.encode()
        self._pool += encoded
        return _IS_VALUE | _IS_REPLACED | offset << _LENGTH_BITS | len(encoded)

    def flatbuffer(self) -> bytes:
        units = np.concatenate(self._blocks).astype("<u4")
        # The table's place; its layout; then its fields, without the first, an unused flag: the
        # trie's place, the value of U+0000, and the pool's place.
        layout = struct.pack("<I6H", 16, 12, 16, 0, 4, 8, 12)
        header = layout + struct.pack("<4I", 12, 12, self._null, 8 + units.nbytes)
        vectors = (struct.pack("<I", len(units)), units, struct.pack("<I", len(self._pool)))
        return b"".join([header, *map(bytes, vectors), self._pool])
