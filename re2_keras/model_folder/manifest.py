"""What a model's manifest says, for those who need no weights."""

import hashlib
import os
from typing import get_args

from pydantic import TypeAdapter, ValidationError

from re2_keras.config import AUTO_EMBEDDINGS, LEARNED_EMBEDDINGS, Config, LayoutName, validated
from re2_keras.data.pair import Columns
from re2_keras.embedding_sources import REVISIONS
from re2_keras.model_folder.files import damaged_manifest, read_manifest
from re2_keras.tasks.registry import AnyTask
from re2_keras.utils.files import PathLike

_OWN = "own:"


def shareable_embeddings(source: str) -> str:
    """How a manifest names them. A path cannot be told from a Hugging Face name once its file has
    moved, so of any source but our defaults only a digest is kept, by which to know it again.
    """
    if source in (AUTO_EMBEDDINGS, LEARNED_EMBEDDINGS, *REVISIONS) or source.startswith(_OWN):
        return source
    return _OWN + hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def config_of(model: PathLike | None) -> Config | None:
    return None if model is None else validated(Config, read_manifest(model).get("config", {}))


def differences(asked: Config, start: Config) -> list[str]:
    """The settings that `asked` has and a stored model's `start` has not."""
    if asked.leaves_model_open and start.pretrained:
        is_other = "prediction" in asked.given and asked.model.prediction != start.model.prediction
        return ["model.prediction"] if is_other else []
    wanted, has = (
        asked.model.model_dump(exclude={"dropout", "unknown_id", "stop_ids"}),
        start.model.model_dump(),
    )
    if asked.pretrained and "prediction" not in asked.given:
        del wanted["prediction"]  # fine-tuning chooses it
    # A file of vectors that is narrower than asked keeps its width.
    source = shareable_embeddings(start.embeddings)
    if source.startswith(_OWN) and has["embedding_dim"] < wanted["embedding_dim"]:
        del wanted["embedding_dim"]
    names = [
        f"model.{name}" for name, value in wanted.items() if value not in (None, has.get(name))
    ]
    if shareable_embeddings(asked.embeddings) not in (AUTO_EMBEDDINGS, source):
        names.append("embeddings")
    return names


def load_task(folder: PathLike) -> AnyTask:
    try:
        return TypeAdapter(AnyTask).validate_python(read_manifest(folder).get("task"))
    except ValidationError:
        raise damaged_manifest(folder) from None


def remembered_columns(folder: PathLike) -> Columns | None:
    """The columns of the file that the model was trained on."""
    try:
        columns = read_manifest(folder)["columns"]
        return None if columns is None else Columns(**columns)
    except (KeyError, TypeError):
        raise damaged_manifest(folder) from None


def remembered_layout(folder: PathLike) -> LayoutName | None:
    """That of the file that the model was trained on."""
    config = read_manifest(folder).get("config")
    layout = config.get("layout") if isinstance(config, dict) else None
    return next((name for name in get_args(LayoutName) if name == layout), None)
