"""Keeps a teacher's scores, so that no pair is scored twice and a killed run loses little."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Protocol

import numpy as np

from re2_core.cache import cache_folder
from re2_core.console import say
from re2_core.errors import UsageError
from re2_core.pairs.pair import Texts

_VERSION = 1
_PAIRS_PER_SAVE = 4096
_SECONDS_BETWEEN_NOTES = 30


class Teacher(Protocol):
    labels: list[str]
    identity: str

    def logits(self, pairs: Sequence[Texts]) -> np.ndarray: ...


def cached_logits(teacher: Teacher, pairs: Sequence[Texts]) -> np.ndarray:
    """The cache has a digest of each pair, and none of the texts."""
    name = hashlib.sha256(teacher.identity.encode()).hexdigest()[:16]
    path = cache_folder() / "teachers" / f"{name}-v{_VERSION}.sqlite"
    keys = [hashlib.sha256(json.dumps(pair).encode()).digest()[:16] for pair in pairs]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        cache = sqlite3.connect(path, timeout=60)
        cache.execute("CREATE TABLE IF NOT EXISTS scores (pair PRIMARY KEY, logits) WITHOUT ROWID")
    except (OSError, sqlite3.Error) as error:
        raise UsageError(f"Cannot keep scores in {path}: {error}. Set RE2_CACHE.") from None
    with closing(cache):
        query = "SELECT pair, logits FROM scores WHERE pair = ?"
        known = dict(found for key in keys for found in cache.execute(query, [key]))
        missing = [row for row, key in enumerate(keys) if key not in known]
        say(f"Scoring {len(missing):,} pairs; {len(pairs) - len(missing):,} more are cached.")
        noted = time.monotonic()
        for start in range(0, len(missing), _PAIRS_PER_SAVE):
            rows = missing[start : start + _PAIRS_PER_SAVE]
            logits = teacher.logits([pairs[row] for row in rows]).astype("<f4")
            new = {keys[row]: values.tobytes() for row, values in zip(rows, logits, strict=True)}
            with cache:
                cache.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", new.items())
            known |= new
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                say(f"Scored {start + len(rows):,} of {len(missing):,}.")
    return np.frombuffer(b"".join(map(known.__getitem__, keys)), "<f4").reshape(len(pairs), -1)
