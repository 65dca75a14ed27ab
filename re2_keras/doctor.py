"""Finds out what this installation can do, and why it cannot do the rest."""

import importlib.metadata
import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from re2_keras.errors import RE2Error, UsageError
from re2_keras.pretrained.names import pretrained_names
from re2_keras.utils.files import cache_folder
from re2_keras.utils.imports import import_tensorflow
from re2_keras.utils.install import FULL, distribution, may_need_full_install

if TYPE_CHECKING:
    from re2_keras.config import Devices

_EXTRAS = {
    "serving": "`re2 serve`, `re2 query` and the clients",
    "onnx": "`re2 export --format onnx`",
    "distill": "`re2 distill --teacher`",
}


class Finding(NamedTuple):
    name: str
    works: bool
    detail: str


class Targets(NamedTuple):
    """What the user named to be tried: a server, its model, and Kubeflow Pipelines."""

    address: str | None
    name: str
    kubeflow: str | None = None


def attempt(name: str, check: Callable[..., str], *arguments: object) -> Finding:
    """`check` describes what works, or raises the reason why it does not."""
    try:
        with may_need_full_install():
            return Finding(name, True, check(*arguments))
    except (RE2Error, ImportError) as error:
        return Finding(name, False, str(error))


def all_findings(devices: "Devices", targets: Targets) -> Iterator[Finding]:
    yield attempt("engine", _engine)
    yield attempt("pretrained", _pretrained)
    for extra in _EXTRAS if distribution().name == FULL else ():
        yield attempt(extra, _extra, extra)
    yield attempt("cache", _cache)
    yield (tensorflow := attempt("TensorFlow", _tensorflow))
    if devices.strategy != "auto" or os.environ.get("TF_CONFIG"):
        # First, since a strategy must be made before TensorFlow starts.
        yield attempt("strategy", _strategy, devices)
    if tensorflow.works:
        yield attempt("GPU", _gpus)
        yield attempt("TPU", _tpu_build)
        yield attempt("embeddings", _embeddings)
    for entry in importlib.metadata.entry_points(group="re2_keras.findings"):
        yield from entry.load()(targets)


def _version(name: str) -> str | None:
    return next((one.version for one in importlib.metadata.distributions(name=name)), None)


def _engine() -> str:
    from re2_keras.engine.engine import instruction_sets

    if not (sets := instruction_sets()):
        raise UsageError(
            "Not compiled, so TensorFlow answers, which is slower. Install re2-keras again, "
            "with a C compiler."
        )
    return f"Answers with the {sets[0]} kernels."


def _pretrained() -> str:
    if not (names := pretrained_names()):
        raise UsageError("This installation has no pretrained models.")
    return ", ".join(names)


def _extra(extra: str) -> str:
    declared = distribution().requires or []
    lines = (line for line in declared if re.search(rf"""extra == ['"]{extra}['"]""", line))
    names = (re.split(r"[^\w.-]", line)[0] for line in lines)
    if missing := [name for name in names if not _version(name)]:
        raise UsageError(
            f"{', '.join(missing)} missing, for {_EXTRAS[extra]}: pip install '.[{extra}]'"
        )
    return f"Installed, for {_EXTRAS[extra]}."


def _cache() -> str:
    folder = cache_folder()
    nearest = next(one for one in (folder, *folder.parents) if os.path.exists(one))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"Nothing can be added to {folder}. RE2_CACHE names another folder.")
    return str(folder)


def _tensorflow() -> str:
    import_tensorflow()
    import keras
    import tensorflow as tf

    return f"{tf.__version__}, with Keras {keras.__version__}."


def _strategy(devices: "Devices") -> str:
    if (cluster := devices.cluster()).size > 1:  # joining would wait for the others
        return f"Worker {cluster.rank + 1} of {cluster.size} by TF_CONFIG. No other was contacted."
    from re2_keras.training.distribution import distribution_for

    return f"{devices.strategy}, with replicas: {distribution_for(devices).replicas}."


def _gpus() -> str:
    from re2_keras.training.distribution import gpu_names, why_no_gpu

    if not (names := gpu_names()):
        raise UsageError(f"Training uses the CPU, since {why_no_gpu()}.")
    return ", ".join(names)


def _tpu_build() -> str:
    if not (version := _version("tensorflow-tpu")):
        raise UsageError("A TPU VM needs tensorflow-tpu; see docs/devices.md.")
    return f"tensorflow-tpu {version}. To try the TPU, add --strategy tpu --tpu local."


def _embeddings() -> str:
    from re2_keras.config import resolve_config
    from re2_keras.embedding_sources import REVISIONS
    from re2_keras.text.embeddings import cache_file

    config = resolve_config()
    shape = config.model.embedding_dim, config.encoded_embeddings
    if not (cached := [name for name in REVISIONS if cache_file(name, *shape).is_file()]):
        raise UsageError(
            "None are cached, so the first training from scratch fetches them from Hugging Face. "
            "`--embeddings none` needs no network."
        )
    return f"Cached for the default preset: {', '.join(cached)}."
