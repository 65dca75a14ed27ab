"""What Prometheus reads at `/metrics`. No label holds anything that a caller wrote."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, *, version: Callable[[], int], waiting: Callable[[], int]) -> None:
        # Its own, since one process may hold several servers.
        self.registry = registry = CollectorRegistry()
        seconds = Histogram(
            "re2_request_duration_seconds",
            "Requests, by how long they took, with their time in the queue.",
            ["protocol", "method", "code"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._seconds_of = cache(seconds.labels)
        self.count_rows = Counter("re2_rows", "Pairs or texts answered.", registry=registry).inc
        Gauge("re2_model_version", "The one in service.", registry=registry).set_function(version)
        Gauge("re2_queued_requests", "Those that wait.", registry=registry).set_function(waiting)
        ProcessCollector(registry=registry)

    def count_request(self, protocol: str, method: str, code: str, seconds: float) -> None:
        self._seconds_of(protocol, method, code).observe(seconds)
