"""All that a model needs to answer, as Keras objects, to and from its folder's plain data."""

import random
from dataclasses import dataclass, field

import keras
import numpy as np

from re2_keras.audit.evidence import Evidence
from re2_keras.config import Config
from re2_keras.data.pair import Columns
from re2_keras.errors import UsageError
from re2_keras.model_folder.history import CurvePoint
from re2_keras.model_folder.stored_model import (
    Manifest,
    StoredModel,
    read_model,
    write_model,
)
from re2_keras.model_folder.training_digest import TrainingDigest
from re2_keras.model_folder.trials import Tuning
from re2_keras.models.esim import ESIM
from re2_keras.models.pair_model import PairModel, is_stock
from re2_keras.models.re2 import RE2
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import Task
from re2_keras.text.tokenizer import Tokenizer
from re2_keras.utils.files import PathLike

_FAMILIES = {"re2": RE2, "esim": ESIM}


@dataclass
class TrainedModel:
    config: Config
    task: AnyTask
    tokenizer: Tokenizer
    model: keras.Model
    columns: Columns | None = None
    history: list[CurvePoint] = field(default_factory=list)
    dev_metrics: dict[str, float] = field(default_factory=dict)
    name: str | None = None
    base_model: str | None = None
    card: str | None = None
    tuning: Tuning | None = None
    trained_on: TrainingDigest | None = None
    languages: tuple[str, ...] = ()
    # Known only to the process that trained it.
    dev_evidence: Evidence | None = None
    report: str | None = None


def build_model(
    config: Config, task: Task, tokenizer: Tokenizer, vectors: np.ndarray | None = None
) -> PairModel:
    # Initialisers and dropout draw their seeds from Python's generator, which the caller owns.
    callers_state = random.getstate()
    random.seed(config.seed)
    try:
        return _FAMILIES[config.model.family](
            vocabulary_size=tokenizer.vocabulary_size,
            num_outputs=task.num_outputs,
            embeddings_initializer=vectors,
            dtype="float32",
            **config.model.arguments(),
        )
    finally:
        random.setstate(callers_state)


def save_trained_model(trained: TrainedModel, folder: PathLike) -> None:
    if not is_stock(trained.model):
        raise UsageError(
            "A model folder holds no code, so it cannot hold a model or layer of your own. Keep "
            'this one with Keras, as in `model.save("model.keras")`. `export` takes it as it is.'
        )
    write_model(as_stored(trained), folder)


def as_stored(trained: TrainedModel) -> StoredModel:
    """A copy of a model that `is_stock`."""
    manifest = Manifest(
        config=trained.config.model_copy(update={"tokenizer_rules": trained.tokenizer.rules}),
        task=trained.task,
        columns=trained.columns,
        history=trained.history,
        dev_metrics=trained.dev_metrics,
        name=trained.name,
        base_model=trained.base_model,
        tuning=trained.tuning,
        trained_on=trained.trained_on,
        languages=trained.languages,
    )
    weights = {weight.path: np.asarray(weight.numpy()) for weight in trained.model.weights}
    return StoredModel(manifest, trained.tokenizer.vocabulary, weights, trained.card)


def load_trained_model(folder: PathLike) -> TrainedModel:
    return from_stored(read_model(folder))


def tokenizer_of(stored: StoredModel) -> Tokenizer:
    config = stored.manifest.config
    return Tokenizer(stored.vocabulary, max_length=config.max_length, rules=config.tokenizer_rules)


def from_stored(stored: StoredModel) -> TrainedModel:
    manifest, config, tokenizer = stored.manifest, stored.manifest.config, tokenizer_of(stored)
    model = build_model(config, manifest.task, tokenizer)
    model.set_weights([stored.weights[weight.path] for weight in model.weights])
    return TrainedModel(
        config,
        manifest.task,
        tokenizer,
        model,
        manifest.columns,
        manifest.history,
        manifest.dev_metrics,
        manifest.name,
        manifest.base_model,
        stored.card,
        manifest.tuning,
        manifest.trained_on,
        manifest.languages,
    )
