"""Messages go to the logger `re2_keras`. Commands and `verbose=True` show them, with progress."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

logger = logging.getLogger("re2_keras")

_Items = TypeVar("_Items", bound="Sequence[Any] | Any")
_CHUNK = 2048
_SECONDS_BETWEEN_LINES = 5
_LEVELS = {"Warning": logging.WARNING, "Error": logging.ERROR}


def say(message: str) -> None:
    """Logs at the level that the message opens with, as in "Warning: ...", or else at INFO."""
    level = _LEVELS.get(message.partition(" ")[0].rstrip(":,"), logging.INFO)
    logger.log(level, printable(message), stacklevel=2)


def warn(message: str) -> None:
    logger.warning(printable(message), stacklevel=2)


class _ConsoleHandler(logging.Handler):
    """Takes the place of the root logger's handlers, which would repeat each line.

    It counts its users, whose blocks may overlap on several threads.
    """

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.users, self._counting = 0, threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        from re2_keras.utils.terminal import console

        console.print(record.getMessage())

    def attach(self) -> None:
        with self._counting:
            if not self.users:
                self._before = logger.level, logger.propagate
                logger.setLevel(logging.INFO)
                logger.propagate = False
                logger.addHandler(self)
            self.users += 1

    def detach(self) -> None:
        with self._counting:
            self.users -= 1
            if not self.users:
                logger.removeHandler(self)
                level, logger.propagate = self._before
                logger.setLevel(level)


_handler = _ConsoleHandler()


@contextmanager
def shown() -> Iterator[None]:
    """Shows messages and progress on standard error."""
    _handler.attach()
    try:
        yield
    finally:
        _handler.detach()


@contextmanager
def muted() -> Iterator[None]:
    """Leaves even warnings to the program's handlers. Without any, Python would print them."""
    handler = logging.NullHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def without_repeats(level: int = logging.INFO) -> Iterator[None]:
    """Logs each of this thread's messages only once, from that level up."""
    said, thread = set[str](), threading.get_ident()

    def is_new(record: logging.LogRecord) -> bool:
        if record.thread != thread or record.levelno < level:
            return True
        count = len(said)
        said.add(record.getMessage())
        return len(said) > count

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def shows_progress() -> bool:
    from re2_keras.utils.terminal import console

    return bool(_handler.users) and console.is_terminal


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that moves the bar to so many of `total`."""
    from rich import progress

    from re2_keras.utils.terminal import console

    with progress.Progress(
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not shows_progress(),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)


def in_chunks(title: str, items: _Items, size: int = _CHUNK) -> Iterator[_Items]:
    """Slices of `items`, with a bar if there are several; in a log, a line now and then."""
    if len(items) <= size:
        yield from [items] if len(items) else []
        return
    with progress_bar(title, len(items)) as move_to:
        told = time.monotonic()
        for start in range(0, len(items), size):
            if not shows_progress() and time.monotonic() > told + _SECONDS_BETWEEN_LINES:
                say(f"{title}: {start:,} of {len(items):,}")
                told = time.monotonic()
            move_to(start)
            yield items[start : start + size]  # type: ignore[misc]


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
    from rich.cells import cell_len, set_cell_size

    line = printable(" ".join(text.split()))
    return line if cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"
