"""Rasa's training data in YAML: a row for each example of each intent."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from re2_keras.data.formats.file import TextFile
from re2_keras.data.formats.rows import Row, Rows
from re2_keras.errors import DataError

# [Friday](day), [Friday]{"entity": "day"}, or a list of such objects.
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\])")
_ITEM = re.compile(r"^\s*- +(.*)", re.MULTILINE)


def rasa_rows(file: TextFile) -> Rows:
    try:
        # This loader makes nothing but texts, lists and dicts, so an intent `no` stays a word.
        blocks = yaml.load("".join(file), yaml.BaseLoader)["nlu"]
        examples = [
            (_ENTITY.sub(r"\1", text).strip(), block["intent"])
            for block in blocks
            if "intent" in block
            for text in _examples(block.get("examples", ""))
        ]
    except (yaml.YAMLError, RecursionError, TypeError, KeyError, AttributeError) as error:
        raise DataError(
            f"{file.name} is not valid as Rasa's YAML ({' '.join(str(error).split()):.200}). "
            "Under `nlu`, give each `intent` its `examples`."
        ) from None
    rows = [Row(number, values) for number, values in enumerate(examples, 1)]
    return Rows("Rasa's YAML", "example", lambda: iter(rows), ["text", "intent"])


def _examples(given: Any) -> Iterator[str]:
    if isinstance(given, str):
        return iter(_ITEM.findall(given) or given.splitlines())
    return (example if isinstance(example, str) else example["text"] for example in given)
