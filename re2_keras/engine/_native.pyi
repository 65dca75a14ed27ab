# The compiled module; its sources are in `native/`. A wrong size or id raises `ValueError`.
from typing import Any

# A text, or else its ids. Each bytearray holds a `float32` matrix.
_Texts = list[str] | list[list[int]]
# Tokens, unknown tokens, and truncated texts.
_Counts = tuple[int, int, int]
# The values, the counts, and five `int32` for each row: those of `Reading` in `native/batch.h`.
_Answer = tuple[bytearray, _Counts, bytearray]

def instruction_sets() -> list[str]: ...

class Model:
    def __init__(
        self, network: dict[str, Any], tokenizer: dict[str, Any], kernels: str, /
    ) -> None: ...
    def ids(self, text: str, /) -> list[int]: ...
    def logits(self, a: _Texts, b: _Texts, threads: int, /) -> _Answer: ...
    def vectors(self, texts: _Texts, threads: int, /) -> _Answer: ...
    def attention(
        self, ids_a: list[int], ids_b: list[int], /
    ) -> tuple[_Answer, bytearray, bytearray]: ...
