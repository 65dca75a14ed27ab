"""Fills a template so that users' text stays text, and recognises the pages that result."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_GENERATOR_TAG = Markup('<meta name="generator" content="re2-keras">')
_HEAD_BYTES = 512
# Controls and lone surrogates cannot be written as HTML, and a bidi override disguises a text.
_UNSHOWABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(generator_tag=_GENERATOR_TAG, **values)


def is_our_page(path: Path) -> bool:
    """Whether `render` wrote this file, so that replacing it loses nobody's work."""
    try:
        # Opening a named pipe would wait for ever.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return _GENERATOR_TAG.encode() in file.read(_HEAD_BYTES)
    except OSError:
        return False


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("re2_keras.report"),
        autoescape=True,
        finalize=_showable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _showable(value: Any) -> Any:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], value)
