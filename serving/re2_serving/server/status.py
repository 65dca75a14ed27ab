"""How a request ends other than with an answer: an error, its deadline, or a cancellation."""

import math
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


def not_for_this_model(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.FAILED_PRECONDITION, message)


def too_large(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.RESOURCE_EXHAUSTED, message)


def unavailable(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.UNAVAILABLE, message)


def stopping() -> StatusError:
    return unavailable("The server is stopping.")


def too_late() -> StatusError:
    return StatusError(grpc.StatusCode.DEADLINE_EXCEEDED, "It took too long.")


class TooHeavy(Exception):
    """The request is more work than its size suggested, and must start again among its like."""

    def __init__(self, weight: int) -> None:
        super().__init__(weight)
        self.weight = weight


class Caller:
    """Whoever waits for an answer, for at most `seconds` or until they cancel.

    Attributes:
        allowance: The most that the request may weigh where it now runs. A weight is about the
            bytes that go in or come out.
    """

    def __init__(self, seconds: float = math.inf) -> None:
        self.deadline = time.monotonic() + seconds
        self.allowance = math.inf
        self._has_cancelled = False

    def cancel(self) -> None:
        self._has_cancelled = True

    def weigh(self, weight: int) -> None:
        """Comes before the work that it announces, since it may raise `TooHeavy`."""
        if weight > self.allowance:
            raise TooHeavy(weight)

    def seconds_left(self) -> float:
        """Raises once nobody is waiting."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise too_late()
        if self._has_cancelled:
            raise StatusError(grpc.StatusCode.CANCELLED, "The caller has cancelled.")
        return left
