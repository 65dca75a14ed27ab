"""Chooses what answers for a model: the engine where it can, and else TensorFlow.

TensorFlow and Keras are imported only by the methods that need them.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from re2_keras.engine.engine import Engine, instruction_sets, obstacle
from re2_keras.model_folder.stored_model import Manifest, StoredModel, write_model
from re2_keras.results import Explanation
from re2_keras.text.counts import say_what_is_lost
from re2_keras.utils.console import say, warn
from re2_keras.utils.files import PathLike
from re2_keras.utils.install import may_need_full_install
from re2_keras.utils.processes import check_not_forked

if TYPE_CHECKING:
    from re2_keras.inference.predictor import Predictor
    from re2_keras.inference.trained_model import TrainedModel

    AnyPredictor = Engine | Predictor


class Runtime:
    """One model as plain data, as Keras objects, or both. Each is made from the other on demand.

    Attributes:
        is_shared: Whether the user may hold the Keras model. Its weights are then compared with
            the engine's before each answer, since Keras does not tell when they change.
    """

    def __init__(self, stored: StoredModel | None) -> None:
        self.is_shared = False
        self._stored = stored  # a model with layers of the user's has none
        self._trained: TrainedModel | None = None
        self._pickled = b""
        self._predictor: AnyPredictor | None = None

    @classmethod
    def from_keras(cls, trained: "TrainedModel") -> Self:
        from re2_keras.inference.trained_model import as_stored
        from re2_keras.models.pair_model import is_stock

        runtime = cls(as_stored(trained) if is_stock(trained.model) else None)
        runtime._trained = trained
        return runtime

    def __getstate__(self) -> dict[str, Any]:
        stored, pickled = self.current(), self._pickled
        if stored is None and not pickled:
            from re2_keras.inference.pickling import pickle_model

            pickled = pickle_model(self.trained)
        return vars(Runtime(stored)) | {"_pickled": pickled}

    @property
    def details(self) -> "Manifest | TrainedModel":
        """For the model's `config`, `task`, `columns` and `dev_metrics`."""
        return self._stored.manifest if self._stored else self.trained

    @property
    @may_need_full_install()
    def trained(self) -> "TrainedModel":
        check_not_forked()
        # Only at first use: a pool whose worker fails while unpickling its task waits for ever.
        if self._trained is None:
            from re2_keras.inference.pickling import unpickle_model
            from re2_keras.inference.trained_model import from_stored

            self._trained = (
                from_stored(self._stored) if self._stored else unpickle_model(self._pickled)
            )
            self._pickled = b""
        return self._trained

    @property
    def predictor(self) -> "AnyPredictor":
        if isinstance(self._predictor, Engine):
            if self._predictor.stored is self.current():
                return self._predictor
        elif self._predictor:
            check_not_forked()
            return self._predictor
        self._predictor = self._new_predictor()
        return self._predictor

    def prepare(self) -> None:
        """Does now what the first answer would wait for, so that forks can share it."""
        self._predictor = self.predictor

    def save(self, folder: PathLike) -> None:
        if stored := self.current():
            write_model(stored, folder)
        else:
            from re2_keras.inference.trained_model import save_trained_model

            save_trained_model(self.trained, folder)

    def _new_predictor(self) -> "AnyPredictor":
        if not (stored := self.current()):
            _say_why("the engine runs no layer of your own")
        elif reason := obstacle(stored):
            _say_why(reason)
        else:
            return Engine(stored)
        trained = self.trained
        from re2_keras.inference.predictor import Predictor

        return Predictor(trained)

    def current(self) -> StoredModel | None:
        if self.is_shared and self._stored:
            from re2_keras.inference.trained_model import as_stored

            trained, before = self.trained, self._stored.weights
            now = as_stored(trained).weights
            if not all(np.array_equal(before[name], now[name]) for name in before):
                # It has been trained since, on texts that we never saw.
                trained.base_model = trained.name or trained.base_model
                trained.name, trained.card, trained.languages = None, None, ()
                self._stored = as_stored(trained)
        return self._stored


def explain_pair(predictor: "AnyPredictor", text_a: str, text_b: str) -> Explanation:
    """Also says what of the two texts could not be read."""
    explanation = predictor.explain(text_a, text_b)
    counts = predictor.count_tokens([text_a], predictor.query_length) + predictor.count_tokens(
        [text_b]
    )
    say_what_is_lost(counts, predictor.max_length, predictor.query_length)
    return explanation


@cache
def _say_why(reason: str) -> None:
    (say if instruction_sets() else warn)(f"TensorFlow answers, which is slower, since {reason}.")
