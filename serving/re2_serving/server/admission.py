"""A request's way through the server, and what its callers may hold. Both ports share all of it.

An exchange is admitted, receives its body, waits in a lane, runs, and sends its reply. Its bytes
count towards one budget throughout. When something runs short, it is taken from peers that have
stalled, before anyone else is refused. All of this happens on the event loop's thread.
"""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

import grpc

from re2_serving import limits
from re2_serving.server.bodies import check_size, inflated
from re2_serving.server.lanes import INLINE_WEIGHT, Lanes
from re2_serving.server.metrics import Metrics
from re2_serving.server.status import (
    Caller,
    StatusError,
    TooHeavy,
    invalid_argument,
    stopping,
    too_late,
    unavailable,
)

# From a request's body to its reply's. It may empty the body, and may be started more than once.
Work = Callable[[bytearray, Caller], bytes]

# Exchanges of up to this many bytes have the last eighth of the budget to themselves.
_SMALL_BYTES = 128 * 2**10
# After this long without a byte, a transfer gives way to whoever needs its memory.
_PATIENCE_SECONDS = 2.0

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Endpoint:
    """What answers the requests to one path, on either port.

    Attributes:
        name: Its name in the metrics, if it is counted.
        max_bytes: The most that a request may have, both as it is sent and once it is inflated.
        is_probe: Whether it tells how the server is, and so is answered however busy that is.
    """

    work: Work
    name: str | None = None
    max_bytes: int = field(default=limits.MAX_BARE_REQUEST_BYTES, kw_only=True)
    is_probe: bool = field(default=False, kw_only=True)


@dataclass(eq=False)
class Peer:
    """A connection.

    Attributes:
        hang_up: Closes it, and gives the reason if its protocol has a way to.
        wind_down: Is told that no reply will follow, and says whether one is still on its way.
    """

    hang_up: Callable[[str], None]
    wind_down: Callable[[], bool]
    idle_seconds: float
    active_at: float = field(default_factory=time.monotonic)
    exchanges: set["Exchange"] = field(default_factory=set)


class Admission:
    def __init__(self, lanes: Lanes, metrics: Metrics) -> None:
        self.lanes, self.metrics = lanes, metrics
        self.peers: set[Peer] = set()
        # Those that are uploading or replying, with the one that moved longest ago first.
        self.transfers: dict[Exchange, None] = {}
        self.held_bytes = 0
        self.is_stopping = False

    def connect(self, peer: Peer) -> None:
        if len(self.peers) >= limits.MAX_CONNECTIONS:
            self._drop(
                min(self.peers, key=lambda one: (self._awaits_us(one), one.active_at)),
                f"The server takes {limits.MAX_CONNECTIONS:,} connections, and this was the "
                "quietest.",
            )
        self.peers.add(peer)

    def disconnect(self, peer: Peer) -> None:
        self.peers.discard(peer)
        for exchange in list(peer.exchanges):
            exchange.close()

    def hold(self, exchange: "Exchange", size: int) -> None:
        """Makes `size` the bytes that the exchange holds, or raises if there is no room."""
        is_small = size <= _SMALL_BYTES
        room = limits.MAX_HELD_BYTES if is_small else limits.MAX_HELD_BYTES * 7 // 8
        room -= size - exchange.held_bytes
        if size > exchange.held_bytes and self.held_bytes > room and not exchange.endpoint.is_probe:
            refusal = unavailable(
                f"The request queue is full: uploads and replies may hold "
                f"{limits.MAX_HELD_BYTES:,} bytes together."
            )
            stalled_at = time.monotonic() - _PATIENCE_SECONDS
            for other in sorted(self.transfers, key=lambda one: -one.held_bytes):
                if self.held_bytes <= room or not other.held_bytes:
                    break
                gives_way = other.moved_at < stalled_at or (is_small and other.held_bytes > size)
                if gives_way and other is not exchange:
                    other.fail(refusal)
            if self.held_bytes > room:
                raise refusal
        self.held_bytes += size - exchange.held_bytes
        exchange.held_bytes = size

    def move_up(self, exchange: "Exchange") -> None:
        self.transfers.pop(exchange, None)
        if len(self.transfers) >= limits.MAX_TRANSFERS:
            next(iter(self.transfers)).fail(
                unavailable(
                    f"The server takes {limits.MAX_TRANSFERS:,} uploads and replies at once, and "
                    "this one had stood still longest."
                )
            )
        self.transfers[exchange] = None

    def sweep(self) -> None:
        """Ends what is overdue. It is called about once a second."""
        now = time.monotonic()
        for peer in list(self.peers):
            for exchange in list(peer.exchanges):
                exchange.check_time(now)
            if not peer.exchanges and now - peer.active_at > peer.idle_seconds:
                self._drop(peer, f"The connection was idle for {peer.idle_seconds:g} seconds.")

    async def drain(self, seconds: float) -> None:
        """Refuses new exchanges, and gives those that have begun some time to end and arrive."""
        self.is_stopping, end = True, time.monotonic() + seconds
        while time.monotonic() < end:
            if not [peer for peer in self.peers if peer.exchanges or peer.wind_down()]:
                break
            # Also the time in which the last reply leaves, before its socket is closed.
            await asyncio.sleep(0.1)
        for peer in list(self.peers):
            self._drop(peer, stopping().details)
        await asyncio.sleep(0.005)  # in which their sockets close

    def _awaits_us(self, peer: Peer) -> bool:
        return any(exchange not in self.transfers for exchange in peer.exchanges)

    def _drop(self, peer: Peer, reason: str) -> None:
        for exchange in list(peer.exchanges):
            exchange.fail(unavailable(reason))
        self.peers.discard(peer)
        peer.hang_up(reason)


class Exchange(ABC):
    """One request, from its first byte to its reply's last.

    A port calls `begin`, `receive` for each block, and `answer`; all three may raise `StatusError`.
    It is then given the reply or a failure, reports what it has `moved`, and calls `close`.
    """

    protocol: str

    def __init__(self, admission: Admission, peer: Peer, endpoint: Endpoint) -> None:
        self._admission, self._peer, self.endpoint = admission, peer, endpoint
        self._method = endpoint.name
        self._started = self.moved_at = time.monotonic()
        self._due = self._started + limits.STALL_SECONDS
        self._body, self.held_bytes = bytearray(), 0
        self._caller: Caller | None = None
        self._future: Future | None = None
        self.is_closed = False

    @abstractmethod
    def send_reply(self, reply: bytes) -> None: ...

    @abstractmethod
    def send_failure(self, error: StatusError) -> None:
        """It may come at any time, even when a part of the reply has gone."""

    def begin(self) -> None:
        if self._admission.is_stopping:
            raise stopping()
        self._peer.exchanges.add(self)
        self.moved(0)

    def receive(self, block: bytes) -> None:
        size = len(self._body) + len(block)
        check_size(size, self.endpoint.max_bytes)
        self._admission.hold(self, size)
        self._body += block
        self.moved(len(block))

    def answer(self, seconds: float, *, is_compressed: bool = False) -> None:
        self._admission.transfers.pop(self, None)
        self._caller = caller = Caller(seconds)
        endpoint, body, weight = self.endpoint, self._body, len(self._body)

        def run() -> bytes:
            caller.seconds_left()
            plain = inflated(body, endpoint.max_bytes, caller) if is_compressed else body
            return endpoint.work(plain, caller)

        if endpoint.is_probe:
            self._conclude(run, run)
        elif self._admission.lanes.may_run_inline(weight):
            caller.allowance = INLINE_WEIGHT
            self._conclude(run, run)
        else:
            self._queue(run, weight)

    def moved(self, size: int) -> None:
        self._peer.active_at = self.moved_at = time.monotonic()
        self._due += size / limits.MIN_BYTES_A_SECOND
        self._admission.move_up(self)

    def check_time(self, now: float) -> None:
        if self not in self._admission.transfers:
            if self._caller and now > self._caller.deadline:
                self.fail(too_late())
        elif now > min(self._due, self.moved_at + limits.STALL_SECONDS):
            self.fail(
                invalid_argument(
                    f"The body stopped for {limits.STALL_SECONDS} seconds, or moved at under "
                    f"{limits.MIN_BYTES_A_SECOND:,} bytes a second."
                )
            )

    def fail(self, error: StatusError) -> None:
        if not self.is_closed:
            self._count(error.code.name)
            self.close()
            self.send_failure(error)

    def close(self) -> None:
        """Cancels whatever is left of it."""
        self._count("CANCELLED")
        self.is_closed = True
        self._peer.exchanges.discard(self)
        self._peer.active_at = time.monotonic()
        self._admission.transfers.pop(self, None)
        if self._future and self._caller:
            # Its bytes count until its thread has let go of them.
            self._caller.cancel()
            self._future.cancel()
        else:
            self._release()

    def _queue(self, run: Callable[[], bytes], weight: int) -> None:
        assert self._caller is not None
        lane = self._admission.lanes.lane_for(weight)
        self._caller.allowance = lane.allowance
        self._future = lane.submit(run, partial(self._leave_lane, run))

    def _leave_lane(self, run: Callable[[], bytes], future: Future) -> None:
        self._future = None
        if self.is_closed:
            self._release()
        else:
            self._conclude(run, future.result)

    def _conclude(self, run: Callable[[], bytes], outcome: Callable[[], bytes]) -> None:
        try:
            try:
                reply = outcome()
            except TooHeavy as heavy:
                self._queue(run, heavy.weight)
                return
            self._release()
            self._admission.hold(self, len(reply))
        except Exception as error:
            self.fail(_as_status(error))
            _forget_frames(error)
            return
        self._count("OK")
        self._due = time.monotonic() + limits.STALL_SECONDS
        self.moved(0)
        self.send_reply(reply)

    def _release(self) -> None:
        self._body.clear()  # a cancelled request stays in its lane's queue, and refers to it
        self._admission.hold(self, 0)

    def _count(self, code: str) -> None:
        if self._method:
            seconds = time.monotonic() - self._started
            self._admission.metrics.count_request(self.protocol, self._method, code, seconds)
            self._method = None


def _as_status(error: Exception) -> StatusError:
    if isinstance(error, StatusError):
        return error
    _logger.error("A request failed.", exc_info=error)
    return StatusError(grpc.StatusCode.INTERNAL, "The server failed. Its log has the cause.")


def _forget_frames(error: BaseException) -> None:
    """They hold the parsed request, in a cycle that could wait long for the collector."""
    error.__traceback__ = error.__context__ = error.__cause__ = None
