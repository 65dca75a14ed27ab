"""Small transformers as cross-encoders, on ONNX Runtime's fused kernels.

Like a user's deployment, `Peer` loads a finished model and imports nothing that made it.
"""

import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PEERS = {
    "TinyBERT-L2": "cross-encoder/ms-marco-TinyBERT-L2-v2",
    "MiniLM-L6": "cross-encoder/ms-marco-MiniLM-L6-v2",
}
PRECISIONS = ("float32", "int8")

_SUB_BATCH_SIZES = (1, 2, 4, 8, 16, 32)


class Plan(NamedTuple):
    """With `side_by_side`, each thread takes whole sub-batches; without, they share every op."""

    sub_batch: int = 1
    side_by_side: bool = False


def write_peer(folder: Path, name: str, precision: str) -> None:
    from pretraining.transformers import OnnxTransformer

    folder.mkdir()
    # It can read no more, so of the longest passages it reads less than we do.
    OnnxTransformer(PEERS[name], int8=precision == "int8", max_length=512, keep_in=folder)


class Peer:
    def __init__(self, folder: Path, threads: int) -> None:
        from tokenizers import Tokenizer

        self._encoder = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._session = cache(partial(_session, folder / "model.onnx"))
        self._threads, self._pool, self.plan = threads, ThreadPoolExecutor(threads), Plan()

    def __call__(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        encodings = self._encoder.encode_batch(pairs)
        size, side_by_side = self.plan
        session = self._session(1 if side_by_side else self._threads)
        lengths = np.array([len(encoding) for encoding in encodings], np.int32)
        order, scores = np.argsort(-lengths), np.empty(len(pairs), np.float32)

        def run(rows: np.ndarray) -> None:
            ids = np.zeros((2, len(rows), lengths[rows[0]]), np.int32)
            for place, row in enumerate(rows):
                ids[:, place, : lengths[row]] = encodings[row].ids, encodings[row].type_ids
            feed = {"ids": ids[0], "types": ids[1], "lengths": lengths[rows]}
            scores[rows] = session.run(None, feed)[0][:, 0]

        parts = [order[start : start + size] for start in range(0, len(pairs), size)]
        list((self._pool.map if side_by_side and len(parts) > 1 else map)(run, parts))
        return scores

    def tune(self, pairs: list[tuple[str, str]]) -> Plan:
        """Takes the plan that answers `pairs` fastest, in the best of five tries."""
        sizes = sorted({min(size, len(pairs)) for size in _SUB_BATCH_SIZES})
        tries = []
        # Side by side first: after a call, the other session's threads spin and would slow it.
        # The sizes take turns, so that a slow spell of the machine cannot rule out the best.
        for side_by_side, size in product((True, False), sizes * 5):
            self.plan = Plan(size, side_by_side)
            tries.append((timeit.timeit(lambda: self(pairs), number=1), self.plan))
        _, self.plan = min(tries)
        return self.plan


def _session(file: Path, threads: int) -> Any:
    from onnxruntime import InferenceSession, SessionOptions

    options = SessionOptions()
    options.intra_op_num_threads = threads
    return InferenceSession(file, options)
