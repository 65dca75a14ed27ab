"""Keeps a run's latest state in a folder, which may be a URI, and knows it from other runs'."""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import tensorflow as tf
from pydantic import BaseModel
from safetensors.numpy import load, save

from re2_keras.config import Rules
from re2_keras.errors import UsageError
from re2_keras.model_folder.history import CurvePoint
from re2_keras.pretrained.names import newest_version
from re2_keras.tasks.task import Objective
from re2_keras.training.batches import Blocks
from re2_keras.utils.console import say, warn
from re2_keras.utils.files import PathLike
from re2_keras.utils.processes import cleaning_up

_LISTS = ("variables", "average", "best")
_NAME = "training.checkpoint"
_ASIDE, _DRAFT = "stopped-", ".partial"
_DIGEST_BYTES = 32


class Position(BaseModel):
    """How far a run has come. `losses` are those since the last check on dev.

    `pretrained_version` is the newest that the run could have started from. A run of an earlier
    release `keeps_shared` pairs: it trains on those that are held out too.
    """

    epoch: int = 0
    steps_in_epoch: int = 0
    steps: int = 0
    seen: int = 0
    losses: list[float] = []
    history: list[CurvePoint] = []
    tokenizer_rules: Rules = 1
    pretrained_version: int = 1
    keeps_shared: bool = True


@dataclass
class State:
    """`variables` are the step's, and `best` the trainable weights that did best on dev."""

    position: Position
    variables: list[np.ndarray]
    average: list[np.ndarray]
    best: list[np.ndarray]

    def to_bytes(self) -> bytes:
        position = np.frombuffer(self.position.model_dump_json().encode(), np.uint8)
        arrays = {
            f"{name}/{number:06}": np.asarray(array)
            for name in _LISTS
            for number, array in enumerate(getattr(self, name))
        }
        return save(arrays | {"position": position})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(data)
        lists = ([arrays[key] for key in sorted(arrays) if key.startswith(name)] for name in _LISTS)
        return cls(Position.model_validate_json(arrays["position"].tobytes()), *lists)


class Checkpoints:
    """One file: the fingerprint of the run's data and settings, a checksum, and the state.

    Another run's file is never replaced or removed. It is set aside under its fingerprint, where
    that run finds it again.
    """

    def __init__(self, folder: PathLike, every_seconds: float = 60, name: str = _NAME) -> None:
        self._folder = os.fspath(folder)
        self._path = os.path.join(self._folder, name)
        self._every_seconds = every_seconds
        self._saved_at = time.monotonic()
        self._own = set[str]()  # the paths of this run and its stages

    def for_stage(self, stage: str) -> "Checkpoints":
        """Its file counts as this run's, even if another process wrote it."""
        kept = Checkpoints(self._folder, self._every_seconds, f"{_NAME}.{stage}")
        kept._own = self._own
        self._own.add(kept._path)
        return kept

    def load(self, fingerprint: bytes, earlier: Callable[[], bytes]) -> bytes:
        """Returns nothing unless a whole checkpoint of this very run is there.

        `earlier` computes the fingerprint that earlier releases gave this run.
        """
        make_folder(self._folder)
        self._saved_at, earlier = time.monotonic(), cache(earlier)
        self._own.add(self._path)
        if tf.io.gfile.exists(self._path):
            owner, state = _read(self._path)
            if not state:
                warn(f"The checkpoint in {self._folder} is damaged, so training starts anew.")
            elif owner == fingerprint or owner == earlier():
                return state
            else:
                self._set_aside(self._path, owner)
        for path in self._paths(_ASIDE):
            if path == self._aside(fingerprint) or path == self._aside(earlier()):
                tf.io.gfile.rename(path, self._path, overwrite=True)
                return self.load(fingerprint, earlier)
        return b""

    def _paths(self, prefix: str) -> list[str]:
        names = tf.io.gfile.listdir(self._folder) if tf.io.gfile.isdir(self._folder) else []
        return [os.path.join(self._folder, name) for name in names if name.startswith(prefix)]

    def _aside(self, owner: bytes) -> str:
        return os.path.join(self._folder, f"{_ASIDE}{owner.hex()[:16]}.checkpoint")

    def _set_aside(self, path: str, owner: bytes) -> None:
        tf.io.gfile.rename(path, self._aside(owner), overwrite=True)
        say(
            f"A checkpoint of other data or settings is kept as {self._aside(owner)}. The command "
            "that made it still resumes from it; if you will not run that again, delete it."
        )

    def stopped_runs(self) -> list[Position]:
        """Of the runs and stages that have a checkpoint here."""
        states = (State.from_bytes(state) for _, state in map(_read, self._paths(_NAME)) if state)
        return [state.position for state in states]

    def pretrained_version(self) -> int:
        """The newest to start from. A run that was stopped here keeps to those that it knew."""
        versions = (run.pretrained_version for run in self.stopped_runs())
        return min(versions, default=newest_version())

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._every_seconds

    def save(self, fingerprint: bytes, state: bytes) -> None:
        try:
            replace_file(self._path, fingerprint + hashlib.sha256(state).digest(), state)
        except tf.errors.OpError as error:
            say(f"Warning: cannot write a checkpoint ({error.message}). Training goes on.")
        self._saved_at = time.monotonic()

    def clear(self) -> None:
        """Call this once the model is safe. The folder goes too, if nothing else is in it."""
        with suppress(tf.errors.NotFoundError):
            for path in self._paths(_NAME):
                is_spent = path in self._own or path.endswith(_DRAFT)
                owner, state = (b"", b"") if is_spent else _read(path)
                if state:
                    self._set_aside(path, owner)
                else:
                    tf.io.gfile.remove(path)
        with suppress(OSError):
            os.rmdir(self._folder)


def survey(settings: str, objective: Objective, train: Blocks, dev: Blocks) -> tuple[int, bytes]:
    """Reads the data once, for the number of training pairs and a digest of data and settings."""
    sizes, digest = [], f"{len(train)}{settings}".encode()
    for blocks in (train, dev):
        for block in blocks:
            sizes.append(len(block))
            ids = [(side.values, side.lengths) for side in (block.ids_a, block.ids_b)]
            gold = objective.targets(block.gold.labels), objective.lists(block.gold)
            digest = extended(digest, [*ids[0], *ids[1], *gold])
    return sum(sizes[: len(train)]), digest


def extended(digest: bytes, arrays: Iterable[np.ndarray]) -> bytes:
    hashed = hashlib.sha256(digest)
    for array in arrays:
        hashed.update(str(array.shape).encode())
        hashed.update(array.tobytes())
    return hashed.digest()


def _read(path: str) -> tuple[bytes, bytes]:
    """The fingerprint and the state, which is empty if it is damaged."""
    with tf.io.gfile.GFile(path, "rb") as file:
        owner, checksum, state = file.read(_DIGEST_BYTES), file.read(_DIGEST_BYTES), file.read()
    return owner, state if checksum == hashlib.sha256(state).digest() else b""


def replace_file(path: str, *parts: bytes) -> None:
    """As `atomic_file` does, for a path that may be a URI."""
    draft = f"{path}.{secrets.token_hex(4)}{_DRAFT}"

    def remove_draft() -> None:
        with suppress(tf.errors.OpError):
            tf.io.gfile.remove(draft)

    with cleaning_up(remove_draft):
        tf.io.gfile.makedirs(os.path.dirname(path))
        with tf.io.gfile.GFile(draft, "wb") as file:
            for part in parts:
                file.write(part)
        tf.io.gfile.rename(draft, path, overwrite=True)


def make_folder(folder: str) -> None:
    with suppress(tf.errors.OpError):
        tf.io.gfile.makedirs(folder)
        if tf.io.gfile.isdir(folder):
            return
    raise UsageError(f"Cannot make the folder {folder}. Name another place.")
