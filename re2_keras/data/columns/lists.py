"""A cell that holds several texts."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from re2_keras.data.formats.rows import as_text, plain
from re2_keras.data.pair import joined

_LIST = re.compile(r"""\s*\[\s*(["'{].*)?\]\s*""", re.DOTALL)
_JOINTS = {"\n": "a line break", "\t": "a tab"} | {
    joint: f"'{joint}'" for joint in ("\\n", "[SEP]", "<sep>", "</s>", "||", "###", " | ")
}


def list_in(value: Any) -> list[object] | None:
    """A list itself, or a text that spells one as JSON does, or as pandas does in a CSV file."""
    value = value.tolist() if hasattr(value, "tolist") else plain(value)
    if isinstance(value, list | tuple):
        return list(value)
    if not (isinstance(value, str) and _LIST.fullmatch(value)):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(value))
    # NumPy puts no commas between texts, which Python would then read as one.
    spaced = re.sub(r"""(?<=["'])\s*\n\s*(?=["'])|(?<=[^,\\]["']) (?=["'])""", ", ", value.strip())
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return list(ast.literal_eval(spaced))
    return None


def texts_in(value: Any) -> list[str]:
    """A cell's text, or those of its list. A passage may be an object with `title` and `text`."""
    items = list_in(value)
    texts = map(_text, [plain(value)] if items is None else items)
    return [text for text in texts if text and text.strip()]


def _text(item: object) -> str | None:
    if isinstance(item, dict):
        return joined([as_text(item.get(key)) for key in ("title", "text")])
    return as_text(item)


def joint_of_two_texts(cells: Sequence[str]) -> str | None:
    """Names what stands in the middle of nearly every cell, if it is a usual way to join texts."""
    for joint, name in _JOINTS.items():
        if sum(cell.strip().count(joint) == 1 for cell in cells) > 0.9 * len(cells):
            return name
    return None
