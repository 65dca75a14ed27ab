"""What is in service: one model, or the newest version in a folder that loads."""

import gc
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

from re2_keras.errors import ModelError
from re2_keras.model_folder.files import find_versions, is_index
from re2_keras.utils.console import warn
from re2_keras.utils.files import PathLike
from re2_serving.server.engine import EngineServable
from re2_serving.server.lanes import return_free_memory
from re2_serving.server.servable import Servable
from re2_serving.startup import check_base_dir, model_folder_of, versions_in_service

_Fingerprint = frozenset[tuple[Path, int, int]]


@dataclass(frozen=True)
class _Failure:
    fingerprint: _Fingerprint
    reason: str


class SingleModel:
    """A model or an index on the engine, as version 1. An index that is saved anew is the next."""

    def __init__(self, model: PathLike) -> None:
        self._folder = Path(model) if is_index(model) else None
        self._seen = self._state()
        self.current: Servable = EngineServable(1, model)

    def refresh(self) -> bool:
        if self._folder is None or (state := self._state()) in (None, self._seen):
            return False
        self._seen = state
        try:
            self.current = EngineServable(self.current.version + 1, self._folder)
        except Exception as error:  # none may end the service
            warn(f"Keeping the earlier index, since the new one cannot be loaded: {error}")
            return False
        _release_memory()
        return True

    def _state(self) -> _Fingerprint | None:
        try:
            return _fingerprint(self._folder) if self._folder else None
        except OSError:  # files are being moved; the next poll will see the outcome
            return None

    def history(self) -> tuple[int, dict[int, str | None]]:
        return self.current.version, {}


class VersionedModel:
    """The versions in one folder. One thread refreshes it while any number read."""

    def __init__(self, base_dir: Path, *, on_engine: bool = False) -> None:
        check_base_dir(base_dir, on_engine=on_engine)
        self._base_dir = versions_in_service(base_dir) if on_engine else base_dir
        self._on_engine = on_engine
        self._lock = threading.Lock()
        self._failures: dict[int, _Failure] = {}
        self._retired: set[int] = set()
        self._leaving: weakref.WeakSet[Servable] = weakref.WeakSet()
        self._has_garbage = True
        servable = self._load_newest(current=None)
        if servable is None:
            newest = self._failures[max(self._failures)].reason if self._failures else ""
            cause = newest and f" The newest fails with: {newest.rstrip('.')}."
            writer = "re2 train" if on_engine else "re2 export"
            raise ModelError(
                f"No version in {base_dir} can be loaded.{cause} "
                f"Write a new one with `{writer}`, or copy the last one again."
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
            source = model_folder_of(folder) if self._on_engine else folder
            if servable := self._try_to_load(version, source):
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
            return self._load(version, folder)
        except Exception as error:  # the loader raises many kinds, and none may end the service
            reason = (str(error).strip() or repr(error)).splitlines()[0]
            with self._lock:
                self._failures[version] = _Failure(fingerprint, reason)
            warn(f"Skipping {folder}, which cannot be loaded: {reason}")
            return None

    def _load(self, version: int, folder: Path) -> Servable:
        if self._on_engine:
            return EngineServable(version, folder)
        from re2_serving.server.saved_model import SavedModelServable

        return SavedModelServable(version, folder)


def _fingerprint(folder: Path) -> _Fingerprint:
    stats = {path: path.stat() for path in folder.rglob("*")}
    return frozenset((path, stat.st_size, stat.st_ctime_ns) for path, stat in stats.items())


def _release_memory() -> None:
    gc.collect()  # a graph is full of cycles
    return_free_memory()
