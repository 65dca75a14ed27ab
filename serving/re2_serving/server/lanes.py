"""Where a request runs: beside others of about its weight, so that none waits for a heavier one."""

import asyncio
import ctypes
import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from re2_serving.server.status import unavailable

# A pair or two take the engine less time than it takes to hand them to a thread and back.
INLINE_WEIGHT = 2**10
# Above this, a request can take hundreds of megabytes, so one runs at a time.
HEAVY_WEIGHT = 4 * 2**20

# Of CPU time, in each turn of the event loop. The rest goes to the threads, and so to other cores.
_INLINE_SECONDS = 0.004


class Lane:
    """Some threads, and the requests that wait for them in the order in which they came."""

    def __init__(self, allowance: float, workers: int, queue: int) -> None:
        self.allowance, self._workers, self._queue = allowance, workers, queue
        self._threads, self._requests = ThreadPoolExecutor(workers, "re2-lane"), 0

    @property
    def waiting(self) -> int:
        return max(0, self._requests - self._workers)

    def submit(self, work: Callable[[], bytes], finish: Callable[[Future], None]) -> Future:
        """`finish` is called on the event loop, once the work has ended or is cancelled."""
        if self._requests >= self._workers + self._queue:
            raise unavailable(f"The request queue is full: {self._queue:,} may wait (--queue).")
        loop = asyncio.get_running_loop()

        def leave(future: Future) -> None:
            self._requests -= 1
            finish(future)

        self._requests += 1
        future = self._threads.submit(work)
        future.add_done_callback(lambda done: loop.call_soon_threadsafe(leave, done))
        return future

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class _HeavyLane(Lane):
    def submit(self, work: Callable[[], bytes], finish: Callable[[Future], None]) -> Future:
        def with_room() -> bytes:
            return_free_memory()
            try:
                return work()
            finally:
                return_free_memory()

        return super().submit(with_room, finish)


class Lanes:
    """Only the event loop's thread may call these methods."""

    def __init__(self, workers: int, queue: int) -> None:
        self._lanes = [
            Lane(4 * 2**10, workers, queue),
            Lane(128 * 2**10, workers, queue),
            # One request's slices already spread over the cores; a second fills the gaps.
            Lane(HEAVY_WEIGHT, 2, queue),
            _HeavyLane(math.inf, 1, queue),
        ]
        self._inline_until: float | None = None

    def waiting(self) -> int:
        return sum(lane.waiting for lane in self._lanes)

    def lane_for(self, weight: int) -> Lane:
        return next(lane for lane in self._lanes if weight <= lane.allowance)

    def may_run_inline(self, weight: int) -> bool:
        if weight > INLINE_WEIGHT:
            return False
        if self._inline_until is None:
            self._inline_until = time.thread_time() + _INLINE_SECONDS
            asyncio.get_running_loop().call_soon(self._next_turn)
            return True
        return time.thread_time() < self._inline_until

    def close(self) -> None:
        """Waits for the slices that are running."""
        for lane in self._lanes:
            lane.close()

    def _next_turn(self) -> None:
        self._inline_until = None


def return_free_memory() -> None:
    """glibc keeps what is freed, and the next large thing rarely fits in the holes."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
