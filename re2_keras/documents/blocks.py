"""Reads Markdown, HTML and plain text as headings and paragraphs, each with its line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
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
_SIX_HEADINGS = _HEADINGS.keys() - {"title"}
_UNREAD = {"script", "style", "template", "noscript", "svg"}
_BREAKING = {*_HEADINGS, "p", "div", "pre", "blockquote", "hr", "body", "main", "article"}
_BREAKING |= {"section", "aside", "header", "footer", "address", "details", "summary", "form"}
_BREAKING |= {"ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "tr", "figcaption", "option"}
_BREAKING |= {"figure", "fieldset", "dialog", "menu", "nav"}
_VOID = {"br", "hr", "img", "input", "meta", "link", "source", "wbr", "area", "base", "col"}
_VOID |= {"embed", "param", "track"}
_INLINE = {*_VOID, "a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "kbd", "mark"}
_INLINE |= {"q", "s", "samp", "small", "span", "strong", "sub", "sup", "tt", "u", "var", "td", "th"}
_TAG_NAME = re.compile(r"</?([a-z][\w-]*)")
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.I)
# Elements that end where the next of their kind starts, and those in which that is a nested one.
_SIBLINGS = (
    ({"li"}, {"ul", "ol", "menu"}),
    ({"dt", "dd"}, {"dl"}),
    ({"td", "th"}, {"table"}),
    ({"tr"}, {"table"}),
    ({"thead", "tbody", "tfoot"}, {"table"}),
    ({"option"}, {"select"}),
    (_SIX_HEADINGS, set[str]()),
)
_CONTENT = {"main", "article", "h1"}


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
    lower = source.lower()
    page = _Page(first_line, has_open_menu=lower.count("<nav") > lower.count("</nav"))
    page.feed(source)
    page.close()
    page.end_block()
    return page.blocks


class _OpenElements:
    """The elements around a place in a page, which end where a browser ends them."""

    def __init__(self) -> None:
        self._stack: list[tuple[str, bool]] = []
        self._depths: dict[str, list[int]] = defaultdict(list)

    def hide(self, tags: Iterable[str] = ()) -> bool:
        """Whether the innermost of `tags` is hidden, or if none is open, this place."""
        return bool(self._stack) and self._stack[self._innermost(tags)][1]

    def __contains__(self, tag: str) -> bool:
        return bool(self._depths[tag])

    def end_before(self, tag: str) -> None:
        """Ends those whose end tag may be left out before this start tag."""
        if tag in _BREAKING:
            self.end({"p"}, unless_in={"button", *_UNREAD})
        for kind, containers in _SIBLINGS:
            if tag in kind:
                self.end(kind, unless_in=containers | _UNREAD)

    def start(self, tag: str, is_hidden: bool) -> None:
        self._depths[tag].append(len(self._stack))
        self._stack.append((tag, is_hidden or self.hide()))

    def end(self, tags: Iterable[str], unless_in: Iterable[str] = ()) -> None:
        """Ends the innermost of `tags` with all that is in it, unless that has `unless_in`."""
        if (depth := self._innermost(tags)) > self._innermost(unless_in):
            while len(self._stack) > depth:
                self._depths[self._stack.pop()[0]].pop()

    def _innermost(self, tags: Iterable[str]) -> int:
        return max((self._depths[tag][-1] for tag in tags if tag in self), default=-1)


def _is_hidden(tag: str, attributes: dict[str, str | None]) -> bool:
    is_menu = tag == "nav" or attributes.get("role") == "navigation"
    # A browser's search finds and shows what is hidden "until-found".
    is_marked = attributes.get("hidden", "until-found") != "until-found"
    is_styled = _NOT_DISPLAYED.search(attributes.get("style") or "") is not None
    return tag in _UNREAD or is_menu or is_marked or is_styled


class _Page(HTMLParser):
    def __init__(self, first_line: int, *, has_open_menu: bool) -> None:
        super().__init__()
        self.blocks, self._pieces, self._open = list[Block](), list[str](), _OpenElements()
        self._first_line = self._line = first_line
        self._level: int | None = None
        self._has_open_menu = has_open_menu

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        # Or a menu that is never closed would take the page with it.
        if self._has_open_menu and tag in _CONTENT:
            self._open.end({"nav"})
        self._open.end_before(tag)
        is_hidden = _is_hidden(tag, dict(attrs))
        if not (is_hidden or self._open.hide()):
            if self._breaks(tag):
                self.end_block()
                self._level = _HEADINGS.get(tag)
            elif self._pieces and tag in ("td", "th", "br"):
                self._pieces.append(" " if tag == "br" else _BETWEEN_CELLS)
        if tag not in _VOID:
            self._open.start(tag, is_hidden)

    def handle_endtag(self, tag: str) -> None:
        tags = _SIX_HEADINGS if tag in _SIX_HEADINGS else {tag}
        if self._breaks(tag) and not self._open.hide(tags):
            self.end_block()
        self._open.end(tags)

    def _breaks(self, tag: str) -> bool:
        return tag in _BREAKING and (self._level is None or tag != "div")

    def handle_data(self, data: str) -> None:
        if self._open.hide() or not (self._pieces or data.strip()):
            return
        if not self._pieces:
            self._line = self._first_line + self.getpos()[0] - 1
        self._pieces.append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """As a browser does. Some releases of Python raise `AssertionError` at a stray `<![`."""
        return self.parse_bogus_comment(i)

    def end_block(self) -> None:
        if text := "".join(self._pieces):
            if "pre" not in self._open:
                text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
            # Generated manuals end each heading with a link to itself.
            text = text if self._level is None else text.strip().removesuffix("¶")
            self.blocks.append(Block(text, self._line, self._level))
        self._pieces, self._level = [], None
