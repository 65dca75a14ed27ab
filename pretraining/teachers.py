"""A teacher whose outputs are kept on disk, so that no text is read twice."""

import hashlib
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from pretraining.transformers import OnnxTransformer
from re2_keras.utils.console import say

_ROWS_PER_COMMIT = 1024


class Teacher:
    def __init__(self, name: str, cache: Path, max_length: int = 96) -> None:
        self.name, self._max_length = name, max_length
        self._path = cache / f"{quote(name, safe='')}-{max_length}.sqlite"
        self._path.parent.mkdir(parents=True, exist_ok=True)

    def __call__(self, inputs: Sequence[Any]) -> np.ndarray:
        """Returns a row of `float16` for each text or pair: its vector, or its logits."""
        texts = (one if isinstance(one, str) else "\n".join(one) for one in inputs)
        keys = [hashlib.sha1(text.encode()).digest() for text in texts]
        with closing(sqlite3.connect(self._path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS outputs (input BLOB, row BLOB)")
            known = dict(cache.execute("SELECT input, row FROM outputs"))
            new = [
                one for one in dict(zip(keys, inputs, strict=True)).items() if one[0] not in known
            ]
            for start in range(0, len(new), _ROWS_PER_COMMIT):
                say(f"{self.name} has read {start:,} of {len(new):,}.")
                some = new[start : start + _ROWS_PER_COMMIT]
                rows = self._model([one for _, one in some]).astype(np.float16)
                read = {key: row.tobytes() for (key, _), row in zip(some, rows, strict=True)}
                with cache:
                    cache.executemany("INSERT INTO outputs VALUES (?, ?)", read.items())
                known |= read
        return np.frombuffer(b"".join(known[key] for key in keys), np.float16).reshape(
            len(keys), -1
        )

    @cached_property
    def _model(self) -> OnnxTransformer:
        threads = len(os.sched_getaffinity(0))
        return OnnxTransformer(self.name, max_length=self._max_length, threads=threads)
