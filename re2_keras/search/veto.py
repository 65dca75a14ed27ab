"""Lets the pretrained model that training started from turn a query away.

Training on an FAQ shows a model only queries that have an answer, so it learns to draw every query
on the subject towards some intent. It chooses the intent better, but it is no better judge of
whether there is one. So a match also needs the evidence that an untrained index would ask for.
"""

from functools import cache, lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from re2_keras.config import Settings
from re2_keras.model_folder.stored_model import read_model
from re2_keras.pretrained.names import pretrained_folder
from re2_keras.search.comparer import Comparer
from re2_keras.search.searcher import Share

_MOST_REMEMBERED = 32_768


class Veto(Settings):
    """Under an evidence of `bar`, the best score is at most `ceiling * evidence / bar`.

    The evidence is the best label's prior, with the vectors of the pretrained `model`.
    """

    model: Annotated[str, Field(pattern=r"^similarity-[a-z]+@\d+$")]
    bar: PositiveFloat
    ceiling: Share

    def vector_of_query(self, query: str) -> np.ndarray:
        return pretrained(self.model).vectors_if_read([query])[0][0]

    def vector_of_entry(self, text: str) -> np.ndarray:
        return _vector_of_entry(self.model, text)

    def capped(self, scores: np.ndarray, evidence: float) -> np.ndarray:
        """Their order stays."""
        most = self.ceiling * max(0, evidence) / self.bar
        return scores if evidence >= self.bar or scores[0] <= most else scores * (most / scores[0])


@cache
def pretrained(name: str) -> Comparer:
    return Comparer(read_model(pretrained_folder(name)), threads=1)


@lru_cache(_MOST_REMEMBERED)
def _vector_of_entry(name: str, text: str) -> np.ndarray:
    return pretrained(name).vectors_if_read([text])[0][0]
