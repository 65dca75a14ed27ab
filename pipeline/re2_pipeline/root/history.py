"""Which pairs each of a root's models was trained on, so that the gate can leave them out.

Only hashes are kept, and only in the root: whoever has them can test a guess at a pair.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import ValidationError, field_validator

from re2_keras.config import Settings
from re2_keras.data.layouts.holding_out import phrasing
from re2_keras.data.pair import Pair
from re2_keras.data.task_choice import pair_hash
from re2_keras.errors import UsageError
from re2_keras.pretrained.names import HEADS, pretrained_folder, versions, versions_of
from re2_keras.utils.files import atomic_file
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import digest_of_start, recorded_releases

_HASH = np.dtype("<u8")


class TrainedPairs(Settings):
    """What one model adds to the history of the model that it started from.

    Attributes:
        parent: That model's digest.
        is_known: Whether `hashes` lacks none of its pairs that a run would hold back for the gate.
        hashes: Of each pair and, for mined pairs, of each query: eight bytes, little-endian.
    """

    model_config = Settings.model_config | {"ser_json_bytes": "base64", "val_json_bytes": "base64"}

    format_version: Literal[1] = 1
    parent: str | None
    is_known: bool = True
    hashes: bytes

    @field_validator("hashes")
    @classmethod
    def _are_whole(cls, hashes: bytes) -> bytes:
        np.frombuffer(hashes, _HASH)
        return hashes


class Seen(NamedTuple):
    """What some models and all their ancestors were trained on. `hashes` is sorted."""

    hashes: np.ndarray
    is_known: bool

    def has(self, hashes: Iterable[int]) -> np.ndarray:
        asked = np.fromiter(hashes, _HASH)
        return self.hashes.searchsorted(asked) < self.hashes.searchsorted(asked, "right")


def query_hash(query: str) -> int:
    return pair_hash(Pair(phrasing(query), "\0"))


def hashes_of(pairs: Iterable[Pair], *, are_mined: bool) -> np.ndarray:
    """A mined query gets other negatives each night, so it is known by its own hash too."""

    def each() -> Iterator[int]:
        query = None
        for pair in pairs:
            yield pair_hash(pair)
            if are_mined and pair.text_a != query:
                yield query_hash(query := pair.text_a)

    return np.unique(np.fromiter(each(), _HASH))


class History:
    """A file for each model, named by its digest. Pruning leaves them all."""

    def __init__(self, root: Root) -> None:
        self._root, self._read = root, dict[str, TrainedPairs]()

    def knows(self, digest: str) -> bool:
        return self._file(digest).exists()

    def is_stranger(self, digest: str) -> bool:
        """Whether the model will be unknown to `seen_by` even after `recover_history`."""
        pushed = (release.digest for release in recorded_releases(self._root))
        return not (self.seen_by(digest).is_known or digest in pushed)

    def seen_by(self, *digests: str | None, besides: Iterable[np.ndarray] = ()) -> Seen:
        """A model that no record tells of is unknown, unless it is one of our pretrained ones."""
        parts, is_known, visited = [np.empty(0, _HASH), *besides], True, set[str]()
        for digest in digests:
            while digest and digest not in visited:
                visited.add(digest)
                if not self.knows(digest):
                    is_known &= is_pretrained(digest)
                    break
                record = self._record(digest)
                parts.append(np.frombuffer(record.hashes, _HASH))
                is_known, digest = is_known and record.is_known, record.parent
        return Seen(np.sort(np.concatenate(parts)), is_known)

    def addition(
        self, parent: str | None, hashes: np.ndarray, *, is_known: bool = True
    ) -> TrainedPairs:
        new = np.setdiff1d(hashes, self.seen_by(parent).hashes).astype(_HASH)
        return TrainedPairs(parent=parent, is_known=is_known, hashes=new.tobytes())

    def add(self, digest: str, record: TrainedPairs) -> None:
        if not self.knows(digest):
            with atomic_file(self._file(digest)) as draft:
                draft.write_text(record.model_dump_json(), "utf-8")

    def _record(self, digest: str) -> TrainedPairs:
        if digest not in self._read:
            try:
                content = self._file(digest).read_bytes()
                self._read[digest] = TrainedPairs.model_validate_json(content)
            except (OSError, ValidationError):
                raise UsageError(
                    f"{self._file(digest)} is damaged, or a newer release wrote it. Restore it, or "
                    "delete it: it is then made again from the spans that are still there."
                ) from None
        return self._read[digest]

    def _file(self, digest: str) -> Path:
        return self._root.history / f"{digest}.json"


def is_pretrained(digest: str) -> bool:
    """Those that come with the package were trained on none of the user's pairs."""
    return any(
        digest == digest_of_start(pretrained_folder(f"{head}-{language}@{version}"))
        for language in versions()
        for head in HEADS
        for version in versions_of(head, language)
    )


def unknown_history(model: str) -> UsageError:
    return UsageError(
        f"This root does not know which pairs {model} was trained on, so those that it would hold "
        "back for the gate may be among them. Pass --gate a file of pairs that it never saw."
    )
