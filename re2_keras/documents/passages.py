"""Cuts a document at its headings and paragraphs."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from re2_keras.documents.blocks import Block

# In UTF-8, so that a passage has about 200 words of English or 400 characters of Chinese.
USUAL_BYTES, LEAST_BYTES = 1200, 300
_BETWEEN = "\n\n"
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
    """Neighbours are joined while they fit, and a short rest joins what is before it.

    Alone, its headings would outweigh it, and it would win the queries for its whole section.
    """
    pieces = [piece for block in section for piece in _pieces(block)]
    sizes = [len(piece.text.encode()) + len(_BETWEEN) for piece in pieces]
    starts, held, rest = [0], 0, sum(sizes)
    for at, size in enumerate(sizes):
        if held >= LEAST_BYTES and rest >= LEAST_BYTES and held + size > USUAL_BYTES:
            starts.append(at)
            held = 0
        held, rest = held + size, rest - size
    for start, end in pairwise([*starts, len(pieces)]):
        yield Block(_BETWEEN.join(one.text for one in pieces[start:end]), pieces[start].line)


def _pieces(block: Block) -> Iterator[Block]:
    text, line, start = block.text, block.line, 0
    while start < len(text):
        piece = text[start : start + USUAL_BYTES].encode()[:USUAL_BYTES].decode(errors="ignore")
        if start + len(piece) < len(text):
            half = len(piece) // 2
            ends = ([found.end() for found in joint.finditer(piece, half)] for joint in _JOINTS)
            piece = piece[: next(filter(None, ends), [len(piece)])[-1]]
        yield from _tidied([Block(piece, line)])
        start, line = start + len(piece), line + piece.count("\n")
