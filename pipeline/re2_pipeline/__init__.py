"""The TFX pipeline. Importing this package does not import TFX; using `create_pipeline` does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from re2_keras.training.tuning_options import TuningOptions
    from re2_pipeline.definition import create_pipeline
    from re2_pipeline.root.folder import Root
    from re2_pipeline.runners.local import run_pipeline
    from re2_pipeline.settings import Data, Gate, PipelineSettings

__all__ = [
    "Data",
    "Gate",
    "PipelineSettings",
    "Root",
    "TuningOptions",
    "create_pipeline",
    "run_pipeline",
]

_MODULES = {"Root": "root.folder", "create_pipeline": "definition", "run_pipeline": "runners.local"}


def __getattr__(name: str) -> Any:
    # Late, because `make setup` runs `re2_pipeline.environment` before anything is installed.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'settings')}"), name)
