"""Reads Markdown, HTML and plain text as headings and paragraphs, each with its line."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token


class Block(NamedTuple):
    """A paragraph, a list's item, a table's row, some code or a heading, without its markup.

    Attributes:
        line: Where the text starts, from 1. It keeps the source's line breaks.
        level: A heading's, from 1 to 6, or `TITLE` for the document's title. Else `None`.
    """

    text: str
    line: int
    level: int | None = None


TITLE = 0

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=(?:#.*\n|\n)*[\w-]+ *[:=])(?:.*\n)*?\1[ \t]*$", re.M
)
_FRONT_TITLE = re.compile(r"""^title *[:=] *["']?(.*?)["' ]*$""", re.M)
_ANCHOR = re.compile(r"\s\{#[\w-]+\}$")
_UNDERLINE = re.compile(r"([=~^*-])\1{2,}\s*")
_MARKED_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_BETWEEN_CELLS = " | "

_HEADINGS = {f"h{level}": level for level in range(1, 7)} | {"title": TITLE}
_UNREAD = {"script", "style", "template", "noscript", "svg", "nav"}
_BREAKING = {*_HEADINGS, "p", "div", "pre", "blockquote", "hr", "body", "main", "article"}
_BREAKING |= {"section", "aside", "header", "footer", "address", "details", "summary", "form"}
_BREAKING |= {"ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "tr", "figcaption", "option"}
_VOID = {"br", "hr", "img", "input", "meta", "link", "source", "wbr"}
_INLINE = {*_VOID, "a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "kbd", "mark"}
_INLINE |= {"q", "s", "samp", "small", "span", "strong", "sub", "sup", "tt", "u", "var", "td", "th"}
_TAG_NAME = re.compile(r"</?([a-z][\w-]*)")
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.I)
# These end where the next one starts, if not before.
_SELF_ENDING = {"p", "li", "dt", "dd", "tr", "td", "th", "option"}


def markdown_blocks(source: str) -> Iterator[Block]:
    if front := _FRONT_MATTER.match(source):
        if title := _FRONT_TITLE.search(front[0]):
            yield Block(title[1], 1, TITLE)
        source = "\n" * front[0].count("\n") + source[front.end() :]
    # The parser drops whatever is nested deeper, and a level of a list counts twice.
    parser = MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"])
    line, level, cells = 1, None, list[str]()
    for token in parser.parse(source):
        line = token.map[0] + 1 if token.map else line
        match token.type:
            case "heading_open":
                level = _HEADINGS[token.tag]
            case "inline":
                cells.append(_plain(token))
            case "heading_close" | "paragraph_close" | "tr_close":
                text = _BETWEEN_CELLS.join(cells)
                yield Block(_ANCHOR.sub("", text) if level else text, line, level)
                level, cells = None, []
            case "fence" | "code_block":
                yield Block(token.content, line + (token.type == "fence"))
            case "html_block":
                yield from html_blocks(token.content, line)


def _plain(token: Token) -> str:
    if token.children is not None:
        return "".join(map(_plain, token.children))
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    if token.type == "html_inline":
        tag = _TAG_NAME.match(token.content.lower())
        if tag and tag[1] not in _BREAKING | _INLINE | _UNREAD and "=" not in token.content:
            return token.content  # as in `List<String>`, it was not meant as markup
        return " " * token.content.lower().startswith("<br")
    return token.content


def text_blocks(source: str) -> Iterator[Block]:
    """Blank lines part the paragraphs. A heading is underlined, or starts with `#`."""
    levels: dict[str, int] = {}
    numbered = enumerate(map(str.rstrip, source.split("\n")), 1)
    for is_filled, run in groupby(numbered, lambda numbered: bool(numbered[1])):
        if not is_filled:
            continue
        numbers, lines = zip(*run, strict=True)
        start = int(len(lines) > 2 and bool(_UNDERLINE.fullmatch(lines[0])))
        if len(lines) > start + 1 and (underline := _UNDERLINE.fullmatch(lines[start + 1])):
            level = levels.setdefault(underline[1], len(levels) + 1)
            yield Block(lines[start], numbers[start], level)
            start += 2
        elif len(lines) == 1 and (marked := _MARKED_HEADING.fullmatch(lines[0])):
            yield Block(marked[2], numbers[0], len(marked[1]))
            continue
        else:
            start = 0
        if start < len(lines):
            yield Block("\n".join(lines[start:]), numbers[start])


def html_blocks(source: str, first_line: int = 1) -> list[Block]:
    """What a reader of the page sees, apart from its menus."""
    page = _Page(first_line)
    page.feed(source)
    page.close()
    page.end_block()
    return page.blocks


class _Page(HTMLParser):
    def __init__(self, first_line: int) -> None:
        super().__init__()
        self.blocks, self._pieces, self._unread = list[Block](), list[str](), list[str]()
        self._first_line = self._line = first_line
        self._level: int | None = None
        self._is_preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        is_menu = tag in ("div", "ul") and ("role", "navigation") in attrs
        given = dict(attrs)
        is_hidden = "hidden" in given or _NOT_DISPLAYED.search(given.get("style") or "")
        # Or a menu that is never closed would take the page with it.
        is_content = self._unread[:1] == ["nav"] and tag in ("main", "article", "h1")
        if is_content or (tag in _SELF_ENDING and self._unread == [tag]):
            self._unread.clear()
        if (
            tag in _UNREAD
            or is_menu
            or tag in self._unread
            or (is_hidden and not self._unread and tag not in _VOID)
        ):
            self._unread.append(tag)
        elif self._unread:
            return
        elif tag in _BREAKING and (self._level is None or tag != "div"):
            self.end_block()
            self._level = _HEADINGS.get(tag)
            self._is_preformatted |= tag == "pre"
        elif self._pieces and tag in ("td", "th", "br"):
            self._pieces.append(" " if tag == "br" else _BETWEEN_CELLS)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._unread:
            while self._unread.pop() != tag:
                pass
        elif self._unread and self._unread[0] in _SELF_ENDING and tag in _BREAKING - _SELF_ENDING:
            self._unread.clear()
        elif tag in _BREAKING and not self._unread and (self._level is None or tag != "div"):
            self.end_block()
            self._is_preformatted &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if self._unread or not (self._pieces or data.strip()):
            return
        if not self._pieces:
            self._line = self._first_line + self.getpos()[0] - 1
        self._pieces.append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """As a browser does. Some releases of Python raise `AssertionError` at a stray `<![`."""
        return self.parse_bogus_comment(i)

    def end_block(self) -> None:
        if text := "".join(self._pieces):
            if not self._is_preformatted:
                text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
            # Generated manuals end each heading with a link to itself.
            text = text if self._level is None else text.strip().removesuffix("¶")
            self.blocks.append(Block(text, self._line, self._level))
        self._pieces, self._level = [], None
