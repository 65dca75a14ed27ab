"""How a request ends other than with an answer: an error, its deadline, or a cancellation."""

import threading
import time

import grpc


class StatusError(Exception):
    """Fails a request with the status code that TF Serving gives for the same fault."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code
        # Escaped, this many characters still fit the 8 KiB that gRPC clients allow a status.
        self.details = message[:600]


def invalid_argument(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.INVALID_ARGUMENT, message)


def not_found(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.NOT_FOUND, message)


def queue_is_full() -> StatusError:
    return StatusError(grpc.StatusCode.UNAVAILABLE, "The request queue is full.")


class Caller:
    """Whoever waits for an answer, for at most `seconds` or until they cancel.

    Attributes:
        woken: Is set when the request's turn comes, or when it is cancelled.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self.woken = threading.Event()
        self._end = None if seconds is None else time.monotonic() + seconds
        self._has_cancelled = False

    def cancel(self) -> None:
        self._has_cancelled = True
        self.woken.set()

    def seconds_left(self) -> float | None:
        """Raises once nobody is waiting."""
        left = None if self._end is None else self._end - time.monotonic()
        if left is not None and left <= 0:
            raise StatusError(grpc.StatusCode.DEADLINE_EXCEEDED, "It took too long.")
        if self._has_cancelled:
            raise StatusError(grpc.StatusCode.CANCELLED, "The caller has cancelled.")
        return left
