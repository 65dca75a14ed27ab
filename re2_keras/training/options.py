"""What a user asks of one training run. Nothing here needs TensorFlow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from re2_keras.config import Config, Devices, resolve_config, validated
from re2_keras.data.pair import DEV, ReadOptions, Reference, Source, TextReference
from re2_keras.data.training_data import TrainingData, read_training_data
from re2_keras.model_folder.manifest import config_of
from re2_keras.training.tuning_options import TuningOptions, tuning_options
from re2_keras.utils.files import PathLike

if TYPE_CHECKING:
    import keras

Column = Reference | None
TextColumns = TextReference | None


@dataclass(frozen=True)
class TrainingOptions:
    """The arguments of `Matcher.train`, which are also flags and Kubeflow's run parameters.

    `None` leaves the choice to `config`, then to the preset, and then to the data.
    """

    data: Source
    validation: Source | None = None
    init: PathLike | None = None

    preset: str | None = None
    config: PathLike | Mapping[str, Any] | None = None
    task: str | None = None
    symmetric: bool = False
    embeddings: PathLike | None = None
    positive_label: str | None = None
    epochs: int | None = None
    max_steps: int | None = None
    seed: int | None = None
    metric: str | None = None
    layout: str | None = None
    tune: int | None = None
    space: PathLike | Mapping[str, Any] | None = None

    text_a: TextColumns = None
    text_b: TextColumns = None
    label: Column = None
    group: Column = None
    encoding: str | None = None
    header: bool | None = None
    split: str | None = None
    sheet: str | None = None
    minus_one: str | None = None

    strategy: str = "auto"
    tpu: str | None = None
    checkpoints: PathLike | None = None
    tensorboard: PathLike | None = None
    callbacks: Sequence["keras.callbacks.Callback"] = ()

    def resolved_config(self) -> Config:
        return resolve_config(
            self.config,
            init=config_of(self.init),
            preset=self.preset,
            task=self.task,
            symmetric=self.symmetric,
            embeddings=None if self.embeddings is None else str(self.embeddings),
            positive_label=self.positive_label,
            epochs=self.epochs,
            max_steps=self.max_steps,
            seed=self.seed,
            metric=self.metric,
            layout=self.layout,
        )

    def tuning(self) -> TuningOptions | None:
        return tuning_options(self.tune, self.space)

    def devices(self) -> Devices:
        return validated(Devices, {"strategy": self.strategy, "tpu": self.tpu})

    def reading(self) -> ReadOptions:
        columns = self.text_a, self.text_b, self.label, self.group
        return ReadOptions(
            *columns,
            self.encoding,
            self.header,
            self.split,
            sheet=self.sheet,
            minus_one=self.minus_one,
        )

    @cached_property
    def training_data(self) -> TrainingData:
        """Read once, so that a command can refuse bad data before it imports TensorFlow."""
        return self.read_data()

    def read_data(self, *, keep_shared: bool = False) -> TrainingData:
        given = self.resolved_config(), self.data, self.reading(), {DEV: self.validation}
        return read_training_data(*given, keep_shared=keep_shared)
