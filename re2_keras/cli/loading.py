"""Opens a model for a command."""

from typing import TYPE_CHECKING

from re2_keras.utils.files import PathLike
from re2_keras.utils.imports import import_tensorflow

if TYPE_CHECKING:
    from re2_keras.runtime import Runtime


def load_runtime(model: PathLike) -> "Runtime":
    """Imports TensorFlow, quietly, only for a model that the engine cannot run."""
    from re2_keras.engine.engine import obstacle
    from re2_keras.model_folder.stored_model import read_model
    from re2_keras.runtime import Runtime

    stored = read_model(model)
    if obstacle(stored):
        import_tensorflow()
    return Runtime(stored)
