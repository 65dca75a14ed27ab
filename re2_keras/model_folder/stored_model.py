"""A model folder as plain data: written, read and checked without TensorFlow or Keras."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError

from re2_keras.config import Architecture, Config, Settings
from re2_keras.data.pair import Columns
from re2_keras.errors import ModelError, UsageError
from re2_keras.model_folder import archive
from re2_keras.model_folder.files import (
    CARD,
    MANIFEST,
    MODEL_FORMAT,
    VOCABULARY,
    WEIGHTS,
    EnginePrecision,
    compare_digests,
    digests_of,
    local_model,
    read_manifest,
    replaceable_files,
    sealed,
    unsealed,
)
from re2_keras.model_folder.history import CurvePoint
from re2_keras.model_folder.manifest import shareable_embeddings
from re2_keras.model_folder.training_digest import TrainingDigest
from re2_keras.model_folder.trials import Tuning
from re2_keras.passage_sizes import COUNT_UNITS, COUNTS, MEANING_UNITS
from re2_keras.tasks.registry import AnyTask
from re2_keras.utils.files import PathLike, atomic_folder

Shapes = Iterator[tuple[str, tuple[int, ...]]]

_PREDICTION_FEATURES = {"full": 4, "absolute": 4, "simple": 2, "symmetric": 3}


class Manifest(Settings):
    """What `matcher.json` holds, beside its digests.

    Attributes:
        name: Only a pretrained model has one, such as `similarity-en@1`.
        base_model: The name or `hf://` address that training, or an earlier one, started from.
        tuning: The trials that chose its training settings.
        trained_on: By which `evaluate` knows the training file.
        languages: Those of the pretrained model that it started from, if training showed it no
            other script. See `known_languages`.
        precision: That in which the engine scores pairs. The weights are the same in either.
    """

    format_version: Literal[1, 2] = MODEL_FORMAT
    config: Config
    task: AnyTask
    columns: Columns | None
    history: list[CurvePoint]
    dev_metrics: dict[str, float]
    name: str | None = None
    base_model: str | None = None
    tuning: Tuning | None = None
    trained_on: TrainingDigest | None = None
    languages: tuple[str, ...] = ()
    precision: EnginePrecision = "float32"


@dataclass(frozen=True)
class StoredModel:
    """The content of a model folder.

    Attributes:
        vocabulary: The tokens in id order.
        weights: `float32` arrays, with the names and shapes of `weight_shapes`.
        card: A pretrained model's card. Any other model's is made as it is written.
    """

    manifest: Manifest
    vocabulary: Sequence[str]
    weights: Mapping[str, np.ndarray]
    card: str | None = None

    def in_precision(self, precision: str | None) -> Self:
        """The same model, for the engine to score in `precision`. `None` leaves its own."""
        if not precision:
            return self
        if precision not in get_args(EnginePrecision):
            raise UsageError(
                f"`precision` and RE2_PRECISION take float32 or int8. Received: {precision!r}"
            )
        return replace(self, manifest=self.manifest.model_copy(update={"precision": precision}))


def write_model(stored: StoredModel, folder: PathLike) -> None:
    """Refuses a model that `read_model` would refuse, and then leaves `folder` as it was."""
    from re2_keras.model_folder.model_card import model_card  # reading needs no YAML

    try:
        _check(stored)
    except ValueError as error:
        raise ModelError(f"This model cannot be saved: {error}. Train it again.") from None
    manifest = json.loads(stored.manifest.model_dump_json()) | {"format_version": MODEL_FORMAT}
    manifest["config"]["embeddings"] = shareable_embeddings(stored.manifest.config.embeddings)
    files = {
        VOCABULARY: json.dumps(list(stored.vocabulary)).encode(),
        WEIGHTS: safetensors.numpy.save(dict(stored.weights)),
    }
    manifest["digests"] = digests_of(manifest, files)
    about = stored.manifest
    card = stored.card or model_card(about.task, about.dev_metrics, about.name or about.base_model)
    with atomic_folder(folder, replacing=replaceable_files(folder)) as draft:
        (draft / CARD).write_bytes(sealed(card).encode())
        for name, content in files.items():
            (draft / name).write_bytes(content)
        text = json.dumps(manifest, indent=2, ensure_ascii=False)
        (draft / MANIFEST).write_text(text + "\n", "utf-8")


def read_model(model: PathLike) -> StoredModel:
    """Reads JSON and plain arrays only, so a model cannot run code.

    `model` is a folder, a pretrained model's name or `hf://owner/name`.
    `RE2_PRECISION`, if it is set, takes the place of its own precision.
    Nothing is allocated by a size that the manifest states, so a wrong one costs no memory.

    Raises:
        ModelError: If the folder is no model, is incomplete, or was changed after it was saved.
    """
    fields = read_manifest(folder := local_model(model))
    try:
        return _read(folder, fields).in_precision(os.environ.get("RE2_PRECISION"))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        if error.title != Manifest.__name__:
            cause = f"{VOCABULARY} is not a list of texts"
        else:
            cause = f"`{place}` in {MANIFEST}: {problem['msg'].removeprefix('Value error, ')}"
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        cause = f"{WEIGHTS} cannot be read: {error}"
    except ValueError as error:
        cause = str(error)
    raise damaged_model(folder, cause)


def damaged_model(folder: PathLike, cause: str) -> ModelError:
    return ModelError(
        f"The model in {folder} is damaged or incomplete ({cause:.300}). "
        "Copy the whole folder again, or undo the edit."
    )


def _read(folder: Path, fields: dict[str, Any]) -> StoredModel:
    recorded = fields.pop("digests", None)
    manifest = Manifest.model_validate(fields)
    is_archived = archive.is_head(folder)
    paths = archive.files_of(folder) if is_archived else [folder / VOCABULARY, folder / WEIGHTS]
    files = {path.name: path.read_bytes() for path in paths}
    has_digests = recorded is not None or manifest.format_version > 1
    if has_digests:
        compare_digests(recorded, digests_of(fields, files))
    card = _text_of((folder.parent if is_archived else folder) / CARD) if manifest.name else None
    stored = StoredModel(
        manifest,
        TypeAdapter(list[str]).validate_json(files[VOCABULARY]),
        archive.weights_in(files) if is_archived else _weights_in(files[WEIGHTS]),
        card and unsealed(card),
    )
    _check(stored)
    if not has_digests:
        _refuse_zeroed(stored.weights)
    return stored


def _text_of(path: Path) -> str | None:
    return path.read_text("utf-8", "replace") if path.is_file() else None


def _weights_in(content: bytes) -> dict[str, np.ndarray]:
    arrays = safetensors.numpy.load(content)
    for name, array in arrays.items():
        if array.dtype.kind != "f":
            raise ValueError(f"the weight {name} is {array.dtype}, not float32")
    return {name: array.astype(np.float32, copy=False) for name, array in arrays.items()}


def _check(stored: StoredModel) -> None:
    vocabulary, manifest, kept = stored.vocabulary, stored.manifest, archive.as_kept(stored.weights)
    spare = {name: kept[name] for name in stored.weights}
    if list(vocabulary[:1]) != ["[PAD]"] or "[UNK]" not in vocabulary:
        raise ValueError(f"{VOCABULARY} must start with [PAD] and hold [UNK]")
    if len(vocabulary) < 3 or len(set(vocabulary)) < len(vocabulary):
        raise ValueError(f"{VOCABULARY} must hold some tokens, each of them once")
    shapes = weight_shapes(manifest.config.model, len(vocabulary), manifest.task.num_outputs)
    for name, shape in shapes:
        if (weight := spare.pop(name, None)) is None:
            raise ValueError(f"its settings call for the weight {name}, which is missing")
        if weight.shape != shape:
            raise ValueError(
                f"the weight {name} has the shape {weight.shape}, where its settings and "
                f"vocabulary call for {shape}"
            )
        if weight.dtype.kind == "f" and not np.isfinite(weight).all():
            raise ValueError(f"the weight {name} holds NaN or infinity")
        if name.endswith("/direction"):
            units = weight.reshape(-1, shape[-1])
            squares = np.einsum("ij,ij->j", units, units)
            if not (np.isfinite(squares) & (squares > 0)).all():
                raise ValueError(f"a unit of {name} has a norm of zero or infinity")
    if spare:
        raise ValueError(f"its settings have no use for the weight {min(spare)}")


def _refuse_zeroed(weights: Mapping[str, np.ndarray]) -> None:
    """Where no digest can tell: training leaves no row of exact zeros, and a broken copy does."""
    for name, weight in weights.items():
        if name.endswith("/bias"):
            continue
        rows = weight.reshape(-1, weight.shape[-1] if weight.ndim > 1 else 1)
        # The vectors of [PAD] and [UNK] may be zero.
        if np.sum(~rows.any(axis=1)) > (2 if name == archive.TABLE else 0):
            raise ValueError(f"part of the weight {name} is zeroed")


def weight_shapes(model: Architecture, vocabulary_size: int, num_outputs: int) -> Shapes:
    """Yields each weight's name and shape. A test holds these equal to the Keras models'."""
    yield archive.TABLE, (vocabulary_size, model.embedding_dim)
    matches, hidden = model.num_matches, model.hidden_size
    is_esim = model.family == "esim"
    yield from _esim(model.embedding_dim + matches, hidden) if is_esim else _blocks(model, matches)
    pooled = 4 * hidden if is_esim else hidden
    features, evidence = _PREDICTION_FEATURES[model.prediction] * pooled, 0
    if model.vector_size:
        alone = model.embedding_dim + hidden
        evidence = (3 if model.prediction == "absolute" else 2) * (1 + matches)
        yield from _dense("vector_pooling/gate", alone, 1)
        yield from _dense("vector_projection", alone, model.vector_size)
        yield from _dense("overlap/gate", alone, 1) if matches else ()
    yield from _dense("prediction/hidden", features + evidence, hidden)
    yield from _passage(vocabulary_size, model.embedding_dim) if model.window else ()
    summary = 2 * COUNT_UNITS if model.window else 0
    yield from _dense("prediction/output", hidden + evidence + summary, num_outputs)


def _passage(vocabulary_size: int, embedded: int) -> Shapes:
    yield "rarity/values", (vocabulary_size,)
    for name, inputs, units in (
        ("token1", COUNTS, COUNT_UNITS),
        ("token2", COUNT_UNITS, COUNT_UNITS),
        ("meaning", embedded, MEANING_UNITS),
        ("gate1", 1 + MEANING_UNITS, 2 * MEANING_UNITS),
        ("gate2", 2 * MEANING_UNITS, 1),
        ("whole", COUNT_UNITS + 2, COUNT_UNITS),
        ("trust", 2, 1),
    ):
        yield from _dense(f"count_summary/{name}", inputs, units)


def _blocks(model: Architecture, matches: int) -> Shapes:
    after_encoder = matches if model.vector_size else 0
    embedded = model.embedding_dim + matches - after_encoder
    hidden, width = model.hidden_size, embedded
    for number in range(1, model.num_blocks + 1):
        block = f"block{number}"
        if number > 1:
            if model.residual == "plain" and width != hidden:
                yield from _dense(f"{block}_residual/dense", width, hidden)
            width = embedded + hidden if model.residual == "augmented" else hidden
        for layer in range(1, model.encoder_layers + 1):
            read = width if layer == 1 else hidden
            yield from _dense(f"{block}_encoder/conv{layer}", model.kernel_size, read, hidden)
        encoded = width + hidden + (after_encoder if number == 1 else 0)
        yield f"{block}_alignment/temperature", ()
        if model.alignment == "projected":
            yield from _dense(f"{block}_alignment/projection", encoded, hidden)
        views = ("g1", "g2", "g3") if model.fusion == "full" else ()
        for view in views:
            yield from _dense(f"{block}_fusion/{view}", 2 * encoded, hidden)
        yield from _dense(f"{block}_fusion/g", 3 * hidden if views else 2 * encoded, hidden)


def _esim(embedded: int, hidden: int) -> Shapes:
    for name, width in (("encoder", embedded), ("composer", hidden)):
        for cell in (f"{name}/{way}_lstm/lstm_cell" for way in ("forward", "backward")):
            yield f"{cell}/kernel", (width, 4 * hidden)
            yield f"{cell}/recurrent_kernel", (hidden, 4 * hidden)
            yield f"{cell}/bias", (4 * hidden,)
    yield "alignment/temperature", ()
    yield "projection/kernel", (8 * hidden, hidden)
    yield "projection/bias", (hidden,)


def _dense(name: str, *shape: int) -> Shapes:
    yield f"{name}/direction", shape
    yield f"{name}/scale", shape[-1:]
    yield f"{name}/bias", shape[-1:]
