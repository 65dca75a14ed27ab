"""Which near neighbours in the vocabulary contradict each other, and which mean the same.

Opposites lie as close together as synonyms do. An entailment model tells them apart, from a short
text against itself with the one word put for the other.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from re2_keras.data.pair import Texts
from re2_keras.model_folder.stored_model import StoredModel

_WORD = re.compile(r"(?<= )[a-z]{3,}(?=[ .?])")
_HOST_LENGTHS = range(22, 60)
_NEIGHBOURS, _STEM = 3, 4
_CONTRADICTION, _ENTAILMENT, _SURE = 0, 1, 0.9


def word_swaps(
    start: StoredModel,
    texts: Sequence[str],
    count: int,
    judge: Callable[[Sequence[Texts]], np.ndarray],
) -> tuple[list[Texts], list[Texts]]:
    """The pairs of words that contradict and those that agree, among about `count` tried.

    Args:
        judge: Gives the logits of contradiction, entailment and neither.
    """
    row_of = {word: row for row, word in enumerate(start.vocabulary)}
    short = sorted((text for text in texts if len(text) in _HOST_LENGTHS), key=len, reverse=True)
    met = [(word, text) for text in short for word in _WORD.findall(text) if word in row_of]
    hosts, counts = dict(met), Counter(word for word, _ in met if word not in ENGLISH_STOP_WORDS)
    words = [word for word, _ in counts.most_common(count)]
    vectors = start.weights["embedding/embeddings"][[row_of[word] for word in words]]
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    swaps: dict[frozenset[str], Texts] = {}
    for word, vector in zip(words, vectors, strict=True):
        if len(swaps) >= count:
            break
        near = (words[row] for row in np.argsort(-vectors @ vector)[: 5 * _NEIGHBOURS])
        for other in [one for one in near if _is_a_swap(word, one)][:_NEIGHBOURS]:
            swaps.setdefault(frozenset((word, other)), (word, other))
    tried = list(swaps.values())
    read = [(hosts[a], re.sub(rf"(?<= ){a}\b", b, hosts[a], count=1)) for a, b in tried]
    is_sure = softmax(judge(read).astype(np.float32), axis=1) > _SURE
    contradicting, agreeing = (
        [tried[row] for row in np.flatnonzero(is_sure[:, label])]
        for label in (_CONTRADICTION, _ENTAILMENT)
    )
    return contradicting, agreeing


def _is_a_swap(word: str, other: str) -> bool:
    """Another word, in the same form."""
    has_one_stem = word.startswith(other[:_STEM]) or other.startswith(word[:_STEM])
    endings = ("ing", "ed", "ly", "s")
    return not has_one_stem and all(word.endswith(one) == other.endswith(one) for one in endings)
