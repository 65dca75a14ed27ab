"""All that a model needs to answer, and the folder that it is saved as."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from re2_keras.config import Config, Settings
from re2_keras.data.pair import Columns
from re2_keras.errors import ModelError, UsageError
from re2_keras.history import CurvePoint
from re2_keras.model_folder import (
    FORMAT_VERSION,
    MANIFEST,
    MODEL_FILES,
    REPORT,
    VOCABULARY,
    WEIGHTS,
    read_manifest,
)
from re2_keras.models.esim import ESIM
from re2_keras.models.pair_model import PairModel, is_stock
from re2_keras.models.re2 import RE2
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import Task
from re2_keras.text.tokenizer import Tokenizer
from re2_keras.utils.files import PathLike, atomic_folder

_FAMILIES = {"re2": RE2, "esim": ESIM}


class Manifest(Settings):
    format_version: Literal[1]
    config: Config
    task: AnyTask
    columns: Columns | None
    history: list[CurvePoint]
    dev_metrics: dict[str, float]


@dataclass
class TrainedModel:
    config: Config
    task: AnyTask
    tokenizer: Tokenizer
    model: keras.Model
    columns: Columns | None = None
    history: list[CurvePoint] = field(default_factory=list)
    dev_metrics: dict[str, float] = field(default_factory=dict)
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
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        config=trained.config,
        task=trained.task,
        columns=trained.columns,
        history=trained.history,
        dev_metrics=trained.dev_metrics,
    )
    weights = {weight.path: np.asarray(weight.numpy()) for weight in trained.model.weights}
    with atomic_folder(folder, replacing=MODEL_FILES) as draft:
        (draft / WEIGHTS).write_bytes(save(weights))
        (draft / VOCABULARY).write_text(json.dumps(trained.tokenizer.vocabulary), "utf-8")
        if trained.report is not None:
            (draft / REPORT).write_text(trained.report, "utf-8")
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")


def load_trained_model(folder: PathLike) -> TrainedModel:
    """Reads JSON and plain arrays only, so a model cannot run code."""
    manifest = _load_manifest(folder)
    tokenizer = _read_tokenizer(folder, manifest.config.max_length)
    with _reporting_damage(folder):
        model = build_model(manifest.config, manifest.task, tokenizer)
        weights = load_file(Path(folder, WEIGHTS))
        model.set_weights([weights[weight.path] for weight in model.weights])
        report = Path(folder, REPORT)
        page = report.read_text("utf-8", "replace") if report.is_file() else None
    return TrainedModel(
        manifest.config,
        manifest.task,
        tokenizer,
        model,
        manifest.columns,
        manifest.history,
        manifest.dev_metrics,
        page,
    )


def load_tokenizer(folder: PathLike) -> Tokenizer:
    return _read_tokenizer(folder, _load_manifest(folder).config.max_length)


def _read_tokenizer(folder: PathLike, max_length: int) -> Tokenizer:
    with _reporting_damage(folder):
        return Tokenizer(json.loads(Path(folder, VOCABULARY).read_bytes()), max_length=max_length)


def _load_manifest(folder: PathLike) -> Manifest:
    stored = read_manifest(folder)
    with _reporting_damage(folder):
        return Manifest.model_validate(stored)


@contextmanager
def _reporting_damage(folder: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise ModelError(
            f"The model in {folder} is damaged or incomplete ({cause:.300}). "
            "Copy the whole folder again."
        ) from None
