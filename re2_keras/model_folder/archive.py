"""The form in which a language's pretrained models are shipped.

en-1/                   a language and a version
    README.md           the model card, written by hand
    vocabulary.json
    trunk.safetensors   what both models share: an int8 table, and float16 for the rest
    similarity/         matcher.json, with digests of all that it reads, and head.safetensors
    rerank/             likewise

A version may have only one of the two models. One with no trunk and no vocabulary uses those of
the package's latest earlier version that has them.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from re2_keras.errors import ModelError, UsageError
from re2_keras.model_folder.files import (
    CARD,
    MANIFEST,
    VOCABULARY,
    WEIGHTS,
    compare_digests,
    digests_of,
    read_manifest,
)
from re2_keras.pretrained.names import ARCHIVES, HEADS
from re2_keras.utils.files import PathLike, atomic_folder

MOST_BYTES = 10_000_000

_TRUNK, _HEAD = "trunk.safetensors", "head.safetensors"
_TRUNK_LAYERS = ("embedding/", "block1_encoder/", "vector_pooling/", "vector_projection/")
TABLE, TABLE_SCALES = "embedding/embeddings", "embedding/scales"


def compressed(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    arrays = {name: np.asarray(values, np.float16) for name, values in weights.items()}
    if TABLE in weights:
        scales = (np.abs(weights[TABLE]).max(axis=1, keepdims=True) / 127).astype(np.float16)
        steps = weights[TABLE] / np.where(scales, scales, 1)
        arrays |= {TABLE: steps.round().clip(-127, 127).astype(np.int8), TABLE_SCALES: scales}
    return arrays


class Expanded(Mapping[str, np.ndarray]):
    """Compressed weights as `float32`. The table, which the engine reads in int8, on demand.

    Attributes:
        kept: The same, but with the table in int8, beside its scales.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.kept = {
            name: values if values.dtype == np.int8 else values.astype(np.float32)
            for name, values in arrays.items()
        }

    def __getitem__(self, name: str) -> np.ndarray:
        return self._table if name == TABLE else self.kept[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.kept if name != TABLE_SCALES)

    def __len__(self) -> int:
        return len(self.kept) - (TABLE_SCALES in self.kept)

    @cached_property
    def _table(self) -> np.ndarray:
        return self.kept[TABLE] * self.kept[TABLE_SCALES]


def as_kept(weights: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    return weights.kept if isinstance(weights, Expanded) else weights


def is_head(folder: Path) -> bool:
    return (folder / _HEAD).is_file()


def files_of(head: Path) -> list[Path]:
    shared = head.parent if (head.parent / _TRUNK).exists() else _earlier_trunk(head.parent.name)
    return [(shared or head.parent) / name for name in (VOCABULARY, _TRUNK)] + [head / _HEAD]


def _earlier_trunk(archive: str) -> Path | None:
    language, _, version = archive.partition("-")
    earlier = range(int(version) - 1 if version.isdecimal() else 0, 0, -1)
    folders = (ARCHIVES / f"{language}-{number}" for number in earlier)
    return next((folder for folder in folders if (folder / _TRUNK).exists()), None)


def weights_in(files: Mapping[str, bytes]) -> Expanded:
    return Expanded(load(files[_TRUNK]) | load(files[_HEAD]))


def write_archive(
    language: str, version: int, folders: Mapping[str, PathLike], destination: PathLike = ARCHIVES
) -> Path:
    """Writes and returns `destination/LANGUAGE-VERSION`. A card that is there already stays.

    Args:
        folders: The model folders of `"similarity"`, `"rerank"` or both, on one trunk.
    """
    if not folders or not set(folders) <= set(HEADS):
        raise UsageError(f"An archive has the models {' and '.join(HEADS)}, not {list(folders)}.")
    contents: dict[str, bytes] = {}
    for head, folder in folders.items():
        manifest, files = _split(Path(folder))
        for name in (VOCABULARY, _TRUNK):
            if contents.setdefault(name, files[name]) != files[name]:
                raise ModelError(f"The two models must share their {name}, and do not.")
        manifest |= {"name": f"{head}-{language}@{version}", "base_model": None}
        manifest |= {"columns": None, "history": [], "dev_metrics": {}}
        manifest["config"]["pretrained"] = True
        manifest["config"]["model"]["trainable_embeddings"] = False
        manifest["digests"] = digests_of(manifest, files)
        contents[f"{head}/{MANIFEST}"] = f"{json.dumps(manifest, indent=2)}\n".encode()
        contents[f"{head}/{_HEAD}"] = files[_HEAD]
    if (earlier := _earlier_trunk(f"{language}-{version}")) and all(
        contents[name] == (earlier / name).read_bytes() for name in (VOCABULARY, _TRUNK)
    ):
        del contents[VOCABULARY], contents[_TRUNK]
    if (size := sum(map(len, contents.values()))) > MOST_BYTES:
        raise ModelError(f"The archive would have {size:,} bytes, of {MOST_BYTES:,} at most.")

    archive = Path(destination, f"{language}-{version}")
    with atomic_folder(archive, replacing=(_TRUNK, VOCABULARY, CARD, *HEADS)) as draft:
        for name, content in contents.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
        if (archive / CARD).exists():
            shutil.copy(archive / CARD, draft)
    return archive


def _split(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A model folder's manifest, and its other files as an archive has them."""
    manifest = read_manifest(folder)
    files = {name: (folder / name).read_bytes() for name in (VOCABULARY, WEIGHTS)}
    try:
        compare_digests(manifest.pop("digests", None), digests_of(manifest, files))
    except ValueError as error:
        raise ModelError(f"In {folder}, {error}.") from None
    vector_size = manifest["config"]["model"].get("vector_size")
    if manifest["task"]["name"] != "regression" or not vector_size:
        raise ModelError(f"{folder} must be a model for regression with a `vector_size`.")
    arrays = compressed(load(files.pop(WEIGHTS)))
    trunk = {name: arrays.pop(name) for name in sorted(arrays) if name.startswith(_TRUNK_LAYERS)}
    return manifest, files | {_TRUNK: save(trunk), _HEAD: save(arrays)}
