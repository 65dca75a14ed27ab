"""A trained model as plain data, which can be pickled and unpickled without running an op."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import keras

from re2_keras.inference.trained_model import TrainedModel, load_trained_model, save_trained_model
from re2_keras.models.pair_model import is_stock


@dataclass(frozen=True)
class PickledModel:
    """Our own models travel as the files of their folder, and any other as Keras pickles it."""

    files: dict[str, bytes] | None = None
    from_keras: bytes = b""
    layer_classes: tuple[type, ...] = ()

    @classmethod
    def of(cls, trained: TrainedModel) -> Self:
        if not is_stock(trained.model):
            # Keras finds a user's layer only if it was registered; pickle finds it by its module.
            classes = {type(layer) for layer in trained.model._flatten_layers()}
            return cls(from_keras=pickle.dumps(trained), layer_classes=tuple(classes))
        with TemporaryDirectory() as scratch:
            save_trained_model(trained, folder := Path(scratch, "model"))
            return cls({file.name: file.read_bytes() for file in folder.iterdir()})

    def restore(self) -> TrainedModel:
        if self.files is None:
            with keras.saving.custom_object_scope({c.__name__: c for c in self.layer_classes}):
                return pickle.loads(self.from_keras)
        with TemporaryDirectory() as folder:
            for name, contents in self.files.items():
                Path(folder, name).write_bytes(contents)
            return load_trained_model(folder)
