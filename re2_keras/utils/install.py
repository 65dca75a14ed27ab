"""The same code is installed as re2-keras, or as re2-keras-lite, which has no TensorFlow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from re2_keras.errors import MissingPackageError

if TYPE_CHECKING:
    from importlib.metadata import Distribution

FULL, LITE = "re2-keras", "re2-keras-lite"

_ON_REQUEST = {"pyarrow": "A Parquet file", "huggingface_hub": "A model on Hugging Face"}
_ONLY_IN_FULL = {"keras", "ml_dtypes", "scipy", "sklearn", "tensorflow", "tensorflow_text"}


def distribution() -> "Distribution":
    from importlib.metadata import Distribution, distributions

    return next(iter(distributions(name=LITE)), None) or Distribution.from_name(FULL)


@contextmanager
def may_need_full_install() -> Iterator[None]:
    """Turns the import of a package that re2-keras-lite lacks into an error with the way out."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if use := _ON_REQUEST.get(package):
            raise MissingPackageError(f"{use} needs {package}: pip install {package}") from None
        if package in _ONLY_IN_FULL:
            raise _needs_full_install(package) from None
        raise


def require_full_install() -> None:
    if distribution().name == LITE:
        raise _needs_full_install(FULL)


def _needs_full_install(package: str) -> MissingPackageError:
    return MissingPackageError(
        f"This needs the full install, which has TensorFlow ({package} is missing). "
        f"In a clone, run `pip uninstall {LITE}` and then `pip install .`"
    )
