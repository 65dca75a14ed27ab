"""Keeps the newest version that loads in service."""

import ctypes
import gc
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

from re2_keras.errors import ModelError
from re2_keras.model_folder import find_versions
from re2_keras.utils.console import warn
from re2_serving.server.servable import Servable, cause_of
from re2_serving.startup import check_base_dir

_Fingerprint = frozenset[tuple[Path, int, int]]


@dataclass(frozen=True)
class _Failure:
    fingerprint: _Fingerprint
    reason: str


class VersionedModel:
    """The versions in one folder. One thread refreshes it while any number read."""

    def __init__(self, base_dir: Path) -> None:
        check_base_dir(base_dir)
        self._base_dir = base_dir
        self._lock = threading.Lock()
        self._failures: dict[int, _Failure] = {}
        self._retired: set[int] = set()
        self._leaving: weakref.WeakSet[Servable] = weakref.WeakSet()
        self._has_garbage = True
        servable = self._load_newest(current=None)
        if servable is None:
            newest = self._failures[max(self._failures)].reason if self._failures else ""
            cause = newest and f" The newest fails with: {newest.rstrip('.')}."
            raise ModelError(
                f"No version in {base_dir} can be loaded.{cause} "
                "Write a new one with `re2 export`, or copy the last one again."
            )
        self.current = servable

    def refresh(self) -> bool:
        """Swaps in the newest version that loads, and returns whether that changed anything."""
        if self._has_garbage:
            self._has_garbage = bool(self._leaving)  # requests may still be using one
            _release_memory()
        servable = self._load_newest(current=self.current.version)
        if servable is None:
            return False
        with self._lock:
            self._leaving.add(self.current)
            self._retired.add(self.current.version)
            self._failures.pop(servable.version, None)
            self.current = servable
        return True

    def history(self) -> tuple[int, dict[int, str | None]]:
        """Returns the version in service, and the others seen, with why each failed if it did."""
        with self._lock:
            ended: dict[int, str | None] = dict.fromkeys(self._retired)
            ended |= {version: failure.reason for version, failure in self._failures.items()}
            ended.pop(self.current.version, None)
            return self.current.version, ended

    def _load_newest(self, *, current: int | None) -> Servable | None:
        try:
            versions = find_versions(self._base_dir)
        except OSError:  # a volume that is away for a moment must not end the service
            return None
        for version, folder in versions.items():
            if version == current:
                break
            if servable := self._try_to_load(version, folder):
                return servable
        return None

    def _try_to_load(self, version: int, folder: Path) -> Servable | None:
        try:
            fingerprint = _fingerprint(folder)
        except OSError:  # files are being moved; the next poll will see the outcome
            return None
        # A folder that failed may have been half copied, so it gets another try once it changes.
        if version in self._failures and self._failures[version].fingerprint == fingerprint:
            return None
        self._has_garbage = True
        try:
            return Servable(version, folder)
        except Exception as error:  # the loader raises many kinds, and none may end the service
            reason = cause_of(error).splitlines()[0]
            with self._lock:
                self._failures[version] = _Failure(fingerprint, reason)
            warn(f"Skipping {folder}, which cannot be loaded: {reason}")
            return None


def _fingerprint(folder: Path) -> _Fingerprint:
    stats = {path: path.stat() for path in folder.rglob("*")}
    return frozenset((path, stat.st_size, stat.st_ctime_ns) for path, stat in stats.items())


def _release_memory() -> None:
    gc.collect()  # a graph is full of cycles
    # glibc keeps what is freed, and the next version rarely fits in the holes.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
