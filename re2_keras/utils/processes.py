"""What happens when this process is terminated, is forked, or starts another."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from re2_keras.errors import UsageError

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_clean_ups: set[Callable[[], object]] = set()
_inherited_tensorflow = False


@contextmanager
def cleaning_up(clean_up: Callable[[], object]) -> Iterator[None]:
    """Calls `clean_up` after the block, or before SIGTERM or SIGHUP ends the process inside it.

    A signal that the program handles or ignores is left to it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    signals = _ENDING_SIGNALS if is_main else ()
    unhandled = [number for number in signals if signal.getsignal(number) == signal.SIG_DFL]
    _clean_ups.add(clean_up)
    for number in unhandled:
        signal.signal(number, _clean_up_and_end)
    try:
        yield
    finally:
        clean_up()
        _clean_ups.discard(clean_up)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _clean_up_and_end(number: int, _: object) -> None:
    for clean_up in list(_clean_ups):
        clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives the signal


def same_imports() -> dict[str, str]:
    """The environment in which a child `python -P` imports from where this process does."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def check_not_forked() -> None:
    """A fork has none of TensorFlow's threads, and would wait for them for ever."""
    if _inherited_tensorflow:
        raise UsageError(
            "This process was forked after TensorFlow had started, and TensorFlow cannot run in "
            'such a fork. Start workers with `multiprocessing.get_context("spawn")`, or load the '
            "model only in the workers (in gunicorn, leave out --preload)."
        )


def _after_fork() -> None:
    global _inherited_tensorflow
    _clean_ups.clear()  # they are the parent's
    # Importing TensorFlow starts no threads; its first op does. No public function tells which.
    eager = sys.modules.get("tensorflow.python.eager.context")
    _inherited_tensorflow = bool(eager and getattr(eager.context_safe(), "_initialized", False))


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_after_fork)
