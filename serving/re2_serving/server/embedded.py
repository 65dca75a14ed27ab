"""Starts and stops the embedded server."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from re2_keras.errors import UsageError
from re2_keras.utils.console import say
from re2_keras.utils.cpus import usable_cpus
from re2_keras.utils.files import PathLike
from re2_serving import limits
from re2_serving.server.access import Access
from re2_serving.server.admission import Admission
from re2_serving.server.grpc_api import GrpcApi
from re2_serving.server.lanes import Lanes
from re2_serving.server.metrics import Metrics
from re2_serving.server.rest_api import RestApi
from re2_serving.server.services import Services
from re2_serving.server.versions import SingleModel, VersionedModel
from re2_serving.startup import cannot_listen, find_free_port, is_one_model, join_host_port

_WORKERS = max(2, min(8, usable_cpus()))
_GRACE_SECONDS = 10.0
_SWEEP_SECONDS = 1.0
_BACKLOG = 512
# The event loop gives up the GIL at each read and write, and waits this long to get it back from
# a busy thread. With Python's 5 ms, a turn with a few hundred connections could take a second.
_SWITCH_SECONDS = 0.0002


class EmbeddedServer:
    """Serves from background threads, until it is stopped.

    Args:
        base_dir: A model folder, an index or a pretrained model's name, which the engine answers
            for; or a folder of numbered versions, of which the newest is served.
        on_engine: Whether the engine answers for a folder of versions too, and not TensorFlow.
        api_key: What every request but a health check must send, as `Authorization: Bearer KEY`.
        is_open: Whether to serve an index to other machines even though there is no key.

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
        queue: int = limits.QUEUE,
        poll_seconds: float = 1.0,
        on_engine: bool = False,
        api_key: str | None = None,
        is_open: bool = False,
    ) -> None:
        self._name, access = name, Access(host, api_key, is_open=is_open)
        self._model = (
            SingleModel(base_dir)
            if is_one_model(base_dir)
            else VersionedModel(Path(base_dir), on_engine=on_engine)
        )
        if objection := access.objection_to(self._model.current):
            raise UsageError(objection)
        lanes, model = Lanes(_WORKERS, queue), self._model
        metrics = Metrics(version=lambda: model.current.version, waiting=lanes.waiting)
        services, self._admission = (
            Services(name, model, access, metrics),
            Admission(lanes, metrics),
        )
        self._stopping: Future[None] = Future()
        addresses: Future[tuple[str, str | None]] = Future()
        serving = self._serve(services, host, port, rest_port, addresses)
        self._loop_thread = threading.Thread(target=asyncio.run, args=[serving], daemon=True)
        self._loop_thread.start()
        self.address, self.rest_address = addresses.result()
        self._poller = threading.Thread(target=self._poll, args=[poll_seconds], daemon=True)
        self._announce()
        self._poller.start()

    def stop(self) -> None:
        """Refuses new requests, and lets those under way finish, uploads too."""
        with suppress(InvalidStateError):
            self._stopping.set_result(None)
        self._loop_thread.join()
        self._poller.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    async def _serve(
        self, services: Services, host: str, port: int, rest_port: int | None, addresses: Future
    ) -> None:
        """One event loop reads and writes every connection of both ports."""
        admission = self._admission
        with ExitStack() as listeners:
            try:
                grpc_api, rest_address = GrpcApi(services, admission), None
                address = await _listen(listeners, grpc_api.connect, host, port, "--port")
                if rest_port is not None:
                    rest_api = RestApi(services, admission)
                    rest_address = await _listen(
                        listeners, rest_api, host, rest_port, "--rest-port"
                    )
            except Exception as error:
                listeners.close()
                addresses.set_exception(error)
                return
            addresses.set_result((address, rest_address))
            stopping = asyncio.wrap_future(self._stopping)
            while not (await asyncio.wait([stopping], timeout=_SWEEP_SECONDS))[0]:
                admission.sweep()
        grpc_api.begin_to_stop()
        await admission.drain(_GRACE_SECONDS)
        await asyncio.to_thread(admission.lanes.close)

    def _poll(self, seconds: float) -> None:
        while not wait([self._stopping], seconds).done:
            if self._model.refresh():
                self._announce()

    def _announce(self) -> None:
        rest = f", and REST at http://{self.rest_address}" if self.rest_address else ""
        say(f"Serving {self._name} version {self._model.current.version} at {self.address}{rest}")


async def _listen(
    listeners: ExitStack, connect: Callable[[], Any], host: str, port: int, flag: str
) -> str:
    """Returns the address. A name may have several, which then share one port."""
    port, bare = find_free_port(host, port, flag), host.strip("[]")
    try:
        listener = await asyncio.get_running_loop().create_server(
            connect, "" if bare == "::" else bare, port, backlog=_BACKLOG
        )
    except OSError as error:
        raise cannot_listen(host, port, os.strerror(error.errno or 0), flag) from None
    listeners.callback(listener.close)
    return join_host_port(host, port)


def _allow_open_files() -> None:
    """A shell often allows 1,024, which the connections alone could take."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # the system allows no more
            wanted = max(soft, 4 * limits.MAX_CONNECTIONS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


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

    _allow_open_files()
    sys.setswitchinterval(_SWITCH_SECONDS)
    earlier_handlers = {number: signal.signal(number, note_signal) for number in stop_signals}
    try:
        with EmbeddedServer(base_dir, **options):
            while not signalled:
                time.sleep(0.1)
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
