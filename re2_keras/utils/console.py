"""Messages and progress for the person watching, always on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.cells import cell_len, set_cell_size
from rich.console import Console

_muted = ContextVar("muted", default=False)

# Users' text passes through here, so nothing in it may be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    if not _muted.get():
        console.print(printable(message))


def shows_progress() -> bool:
    return not _muted.get() and console.is_terminal


@contextmanager
def muted(mute: bool = True) -> Iterator[None]:
    token = _muted.set(mute)
    try:
        yield
    finally:
        _muted.reset(token)


def printable(text: str) -> str:
    """Spells out control characters, with which a text could otherwise drive the terminal."""
    return "".join(
        character if character.isprintable() or character == "\n" else ascii(character)[1:-1]
        for character in text
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def fitted(text: str, width: int) -> str:
    """The text on one line, its control characters spelt out, and cut short if it is wider."""
    line = printable(" ".join(text.split()))
    return line if cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"
