"""Cuts a document at its headings and paragraphs."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from re2_keras.documents.blocks import Block

# In UTF-8, so that it is about 200 words of English or 400 characters of Chinese.
MOST_BYTES = 1200
_LONGEST_HEADING = 300
# Where a paragraph that is too long is cut: after a sentence, or else a line, or else a word.
_JOINTS = [re.compile(joint) for joint in (r"[.!?]\s+|[。！？]\s*", r"\n", r"\s|[，；、]")]


class Passage(NamedTuple):
    """`headings` are those that it stands under, the outermost first. `line` counts from 1."""

    text: str
    headings: tuple[str, ...]
    line: int


def passages_of(blocks: Iterable[Block]) -> Iterator[Passage]:
    """Every block's text is in one passage, or among the headings of one."""
    trail: list[Block] = []
    is_used = True

    def passage(text: str, line: int) -> Passage:
        return Passage(text, tuple(heading.text for heading in trail), line)

    for is_heading, run in groupby(_tidied(blocks), lambda block: block.level is not None):
        if not is_heading:
            yield from (passage(text, line) for text, line, _ in _packed(run))
            is_used = True
            continue
        for heading in run:
            above = [one for one in trail if (one.level or 0) < (heading.level or 0)]
            if len(above) < len(trail) and not is_used:
                yield passage(trail[-1].text, trail[-1].line)
            trail, is_used = [*above, heading], False
    if not is_used:
        yield passage(trail[-1].text, trail[-1].line)


def _tidied(blocks: Iterable[Block]) -> Iterator[Block]:
    """A paragraph over a line of dashes is a heading to Markdown, however long."""
    for text, line, level in blocks:
        if not (stripped := text.strip()):
            continue
        line += text.count("\n", 0, text.index(stripped[0]))
        if level is None or len(stripped) > _LONGEST_HEADING:
            yield Block(stripped, line)
        else:
            yield Block(" ".join(stripped.split()), line, level)


def _packed(section: Iterable[Block]) -> Iterator[Block]:
    """Neighbours are joined while they fit."""
    held, size = list[Block](), 0
    for piece in (piece for block in section for piece in _pieces(block)):
        more = len(piece.text.encode()) + 2
        if held and size + more > MOST_BYTES:
            yield Block("\n\n".join(one.text for one in held), held[0].line)
            held, size = [], 0
        held.append(piece)
        size += more
    yield Block("\n\n".join(one.text for one in held), held[0].line)


def _pieces(block: Block) -> Iterator[Block]:
    text, line, start = block.text, block.line, 0
    while start < len(text):
        piece = text[start : start + MOST_BYTES].encode()[:MOST_BYTES].decode(errors="ignore")
        if start + len(piece) < len(text):
            half = len(piece) // 2
            ends = ([found.end() for found in joint.finditer(piece, half)] for joint in _JOINTS)
            piece = piece[: next(filter(None, ends), [len(piece)])[-1]]
        yield from _tidied([Block(piece, line)])
        start, line = start + len(piece), line + piece.count("\n")
