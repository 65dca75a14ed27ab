"""Recognises saved models and their versions without TensorFlow, so a wrong path fails at once."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, Literal

from re2_keras.errors import ModelError
from re2_keras.pretrained.names import find_folder, pretrained_names
from re2_keras.utils.files import PathLike

ExportFormat = Literal["saved-model", "onnx"]
Precision = Literal["float32", "bfloat16"]
EnginePrecision = Literal["float32", "int8"]

MANIFEST = "matcher.json"
INDEX_MANIFEST = "index.json"
PUSHED_INDEX = "index"  # in the model folder of a pipeline's version
CARD = "README.md"
REPORT = "report.html"
VOCABULARY = "vocabulary.json"
WEIGHTS = "weights.safetensors"
SAVED_MODEL = "saved_model.pb"
WARM_UP_REQUESTS = "assets.extra/tf_serving_warmup_requests"
EXPORT_DETAILS = "assets.extra/re2.json"
ROOT_STAMP = "root.json"
ONNX_FILES = ("model.onnx", "tokenizer.json")
EXPORT_FILES = (SAVED_MODEL, "variables", "assets", "assets.extra", "fingerprint.pb")
MODEL_FORMAT: Final = 2
INDEX_FORMAT: Final = 2
EXPORT_FORMAT = 1
ONNX_FORMAT = 1

_SEAL = "\n<!-- Written by re2-keras: "
_VERSION_NAME = re.compile(r"\+?[0-9]+")
_MAX_VERSION = 2**63 - 1


def local_model(model: PathLike) -> Path:
    """The folder of a pretrained name, or of `hf://owner/name`. A folder that exists wins."""
    return find_folder(model, (MANIFEST, VOCABULARY, WEIGHTS))


def read_manifest(folder: PathLike) -> dict[str, Any]:
    path = local_model(folder) / MANIFEST
    if not path.is_file():
        raise ModelError(f"{folder} is not a model: {_why_not(Path(folder))}")
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format_version"] > MODEL_FORMAT
    except (OSError, KeyError, TypeError, ValueError, RecursionError):
        raise damaged_manifest(folder) from None
    if newer:
        raise ModelError(
            f"{folder} has format version {manifest['format_version']}, and this release reads "
            f"up to {MODEL_FORMAT}. Upgrade re2-keras."
        )
    return manifest


def is_index(folder: PathLike) -> bool:
    return os.path.exists(Path(folder, INDEX_MANIFEST))


def damaged_manifest(folder: PathLike) -> ModelError:
    return ModelError(f"{Path(folder, MANIFEST)} is damaged. Copy the whole folder again.")


def _why_not(folder: Path) -> str:
    if (folder / SAVED_MODEL).exists():
        return "it is an export, for `re2 serve`. Name the folder that it was exported from."
    if (folder / INDEX_MANIFEST).exists():
        return f"it is an index, for `re2 search`. Its model is in {folder / 'model'}."
    if (folder / ROOT_STAMP).exists():
        return f"it is a pipeline's root. Name a version in {folder / 'models'}."
    if folder.suffix in (".keras", ".h5") and not folder.is_dir():
        return (
            "it names a Keras file. Open it with `keras.saving.load_model`, and pass the model to "
            "`Matcher.from_keras`, whose `save` writes a model folder."
        )
    if folder.is_file():
        return "it is a file. Name the whole folder that `re2 train -o` wrote."
    cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
    others = ", or ".join(filter(None, [", ".join(pretrained_names()), "hf://owner/name"]))
    return f"{cause}. Name a folder that `re2 train -o` wrote, or {others}."


def digests_of(
    manifest: Mapping[str, Any], files: Mapping[str, bytes], manifest_name: str = MANIFEST
) -> dict[str, str]:
    """The manifest's digest ignores layout, and the threshold, which is the user's to move."""
    values = json.loads(
        json.dumps(manifest),
        parse_int=float,
        object_hook=lambda fields: {key: fields[key] for key in fields if key != "threshold"},
    )
    contents = {manifest_name: json.dumps(values, sort_keys=True).encode(), **files}
    return {name: f"sha256:{hashlib.sha256(data).hexdigest()}" for name, data in contents.items()}


def compare_digests(recorded: Any, found: Mapping[str, str], manifest_name: str = MANIFEST) -> None:
    if not isinstance(recorded, dict):
        raise ValueError(f"{manifest_name} has no `digests`")
    for name, digest in found.items():
        if recorded.get(name) != digest:
            hint = "; only its `threshold` may be edited" if name == manifest_name else ""
            raise ValueError(f"{name} has changed since it was saved{hint}")


def sealed(card: str) -> str:
    """With a last line by which a card that we wrote is told from one that the user edited."""
    digest = hashlib.sha256(card.encode()).hexdigest()[:16]
    return f"{card}{_SEAL}{digest} -->\n"


def unsealed(card: str) -> str:
    return card.rpartition(_SEAL)[0] or card


def report_beside(folder: PathLike) -> Path:
    """A report quotes the user's pairs, so it stays out of the folder that they share."""
    return Path(f"{os.path.abspath(folder)}.{REPORT}")


def replaceable_files(folder: PathLike) -> tuple[str, ...]:
    """What a new model may replace in `folder`: an earlier model, but no card of the user's."""
    ours, path = (MANIFEST, VOCABULARY, WEIGHTS, REPORT), Path(folder, CARD)
    card = path.read_text("utf-8", "replace") if path.is_file() else ""
    return (*ours, CARD) if card == sealed(unsealed(card)) else ours


def find_versions(base_dir: Path) -> dict[int, Path]:
    """Returns the folders named by a number, the newest first. `007` is version 7."""
    versions = {
        int(child.name): child
        for child in sorted(base_dir.iterdir())
        if is_version_name(child.name) and child.is_dir()
    }
    return dict(sorted(versions.items(), reverse=True))


def is_version_name(name: str) -> bool:
    return _VERSION_NAME.fullmatch(name) is not None and int(name) <= _MAX_VERSION
