"""The MiniLM-L6 architecture as a cross-encoder, in ONNX Runtime."""

import timeit

import numpy as np

from benchmarks.speed.cases import Request

PEER = "Xenova/all-MiniLM-L6-v2"
FILES = {"float32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}

_SUB_BATCH_SIZES = (1, 2, 4, 8, 16, 32, 128)


class Peer:
    def __init__(self, precision: str, threads: int) -> None:
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer

        options = SessionOptions()
        options.intra_op_num_threads = threads
        self._session = InferenceSession(hf_hub_download(PEER, FILES[precision]), options)
        tokenizer = Tokenizer.from_file(hf_hub_download(PEER, "tokenizer.json"))
        # Neither side cuts a text: none of these reaches our 256 tokens.
        tokenizer.padding = tokenizer.truncation = None
        self._encoder = tokenizer.compile()
        self._head = np.ones(384, np.float32)
        self.sub_batch = 1

    def __call__(self, pairs: Request) -> np.ndarray:
        encodings = self._encoder.encode_batch(pairs)
        order = np.argsort([len(encoding) for encoding in encodings])
        scores = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), self.sub_batch):
            rows = order[start : start + self.sub_batch]
            ids, types = np.zeros((2, len(rows), len(encodings[rows[-1]])), np.int64)
            for place, encoding in enumerate(encodings[row] for row in rows):
                ids[place, : len(encoding)] = encoding.ids
                types[place, : len(encoding)] = encoding.type_ids
            feeds = {"input_ids": ids, "token_type_ids": types, "attention_mask": np.sign(ids)}
            scores[rows] = self._session.run(None, feeds)[0][:, 0] @ self._head
        return scores

    def tune(self, pairs: Request) -> int:
        """Takes the sub-batch size that answers `pairs` fastest, in the best of five tries."""
        sizes = sorted({min(size, len(pairs)) for size in _SUB_BATCH_SIZES})
        tries = []
        # The sizes take turns, so that a slow spell of the machine cannot rule out the best.
        for size in sizes * 5:
            self.sub_batch = size
            tries.append((timeit.timeit(lambda: self(pairs), number=1), size))
        _, self.sub_batch = min(tries)
        return self.sub_batch
