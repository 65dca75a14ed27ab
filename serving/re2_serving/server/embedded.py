"""Starts and stops the embedded server."""

import os
import signal
import threading
import time
from pathlib import Path
from typing import Any, Self

from re2_keras.errors import ServerError
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike
from re2_serving.server.grpc_api import GrpcApi
from re2_serving.server.rest_api import RestApi
from re2_serving.server.services import Admission, Services
from re2_serving.server.versions import SingleModel, VersionedModel
from re2_serving.startup import QUEUE, is_one_model

# One request's chunks already spread over the cores; a second fills the gaps between them.
_WORKERS = max(2, min(8, os.cpu_count() or 2))
# For health checks and refusals, while every other thread holds a prediction.
_SPARE_THREADS = 32
_GRACE_SECONDS = 10.0


class EmbeddedServer:
    """Serves from background threads, until it is stopped.

    Args:
        base_dir: A model folder, an index or a pretrained model's name, which the engine answers
            for; or a folder of numbered versions, of which the newest is served.
        on_engine: Whether the engine answers for a folder of versions too, and not TensorFlow.

    Example:
        ```python
        with EmbeddedServer(Path("serving/re2"), port=0) as server:
            Client(server.address).predict(pairs)
        ```
    """

    def __init__(
        self,
        base_dir: PathLike,
        *,
        name: str = "re2",
        host: str = "127.0.0.1",
        port: int = 8500,
        rest_port: int | None = None,
        queue: int = QUEUE,
        poll_seconds: float = 1.0,
        on_engine: bool = False,
    ) -> None:
        self._name = name
        self._model = (
            SingleModel(base_dir)
            if is_one_model(base_dir)
            else VersionedModel(Path(base_dir), on_engine=on_engine)
        )
        services = Services(name, self._model, Admission(_WORKERS, queue))
        threads = _WORKERS + queue + _SPARE_THREADS
        self._rest = None if rest_port is None else RestApi(services, host, rest_port, threads)
        try:
            self._grpc = GrpcApi(services, host, port, threads)
        except ServerError:
            if self._rest:
                self._rest.stop(0)
            raise
        self.address = self._grpc.address
        self.rest_address = self._rest.address if self._rest else None
        self._stopping = threading.Event()
        self._poller = threading.Thread(target=self._poll, args=[poll_seconds], daemon=True)
        self._announce()
        self._poller.start()

    def stop(self) -> None:
        """Refuses new requests and lets those under way finish."""
        self._stopping.set()
        stopped = self._grpc.begin_to_stop(_GRACE_SECONDS)
        if self._rest:
            self._rest.stop(_GRACE_SECONDS)
        stopped.wait()
        self._poller.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _poll(self, seconds: float) -> None:
        while not self._stopping.wait(seconds):
            if self._model.refresh():
                self._announce()

    def _announce(self) -> None:
        rest = f", and REST at http://{self.rest_address}" if self._rest else ""
        say(f"Serving {self._name} version {self._model.current.version} at {self.address}{rest}")


def serve_until_signalled(base_dir: PathLike, **options: Any) -> None:
    """Returns after SIGINT or SIGTERM. A second signal ends the process at once."""
    signalled = False
    stop_signals = (signal.SIGINT, signal.SIGTERM)

    # Only a flag: raising could tear the start-up in two, and a lock could already be held.
    def note_signal(*_: object) -> None:
        nonlocal signalled
        signalled = True
        for number in stop_signals:
            signal.signal(number, signal.SIG_DFL)

    earlier_handlers = {number: signal.signal(number, note_signal) for number in stop_signals}
    try:
        with EmbeddedServer(base_dir, **options):
            while not signalled:
                time.sleep(0.1)
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
