"""RE2 for Keras 3.

Importing this package is quick: Keras and TensorFlow load with the first name that needs them.
It is enough for `keras.saving.load_model` to find the layers, before or after `import keras`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from re2_keras.errors import RE2Error
from re2_keras.registration import register_with_keras
from re2_keras.utils.cuda import load_solver_with_tensorflow
from re2_keras.utils.install import may_need_full_install

if TYPE_CHECKING:
    from re2_keras import layers, losses
    from re2_keras.index import Index
    from re2_keras.matcher import Matcher
    from re2_keras.models.re2 import RE2
    from re2_keras.records.dedupe import dedupe
    from re2_keras.results import Explanation, Hit, Match, Ranked, Result
    from re2_keras.text.embeddings import load_embeddings
    from re2_keras.text.tokenizer import Tokenizer

__all__ = [
    "RE2",
    "Explanation",
    "Hit",
    "Index",
    "Match",
    "Matcher",
    "RE2Error",
    "Ranked",
    "Result",
    "Tokenizer",
    "dedupe",
    "layers",
    "load_embeddings",
    "losses",
]

_MODULES = {
    "RE2": "models.re2",
    "Explanation": "results",
    "Hit": "results",
    "Index": "index",
    "Match": "results",
    "Matcher": "matcher",
    "Ranked": "results",
    "Result": "results",
    "Tokenizer": "text.tokenizer",
    "dedupe": "records.dedupe",
    "load_embeddings": "text.embeddings",
}


@may_need_full_install()
def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_with_keras()
load_solver_with_tensorflow()
