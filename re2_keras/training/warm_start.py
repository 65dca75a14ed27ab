"""Starts a model from an earlier one's weights."""

from pathlib import Path

from re2_core.atomic import PathLike
from re2_core.config import AUTO_EMBEDDINGS, Config
from re2_core.errors import UsageError
from re2_keras.bundle import Bundle, build_model, load_bundle
from re2_keras.tasks.registry import AnyTask, classes_of
from re2_keras.text.tokenizer import Tokenizer

_HEAD, _OUTPUT_LAYER = "prediction/", "prediction/output/"


def continued(start: Bundle, config: Config, task: AnyTask) -> Bundle:
    """`start`'s model for `task`.

    Its last layer is new if the outputs mean something else, and its whole head if `config` asks
    for another kind.
    """
    chosen = config.model.model_dump(include={"dropout", "prediction"})
    architecture = start.config.model.model_copy(update=chosen)
    vectors = start.config.model_dump(include={"embeddings", "encoded_embeddings"})
    config = config.model_copy(update={"model": architecture, **vectors})
    tokenizer = Tokenizer(start.tokenizer.vocabulary, max_length=config.max_length)
    model = build_model(config, task, tokenizer)
    anew: tuple[str, ...] = () if has_outputs_of(start, task) else (_OUTPUT_LAYER,)
    if architecture.prediction != start.config.model.prediction:
        anew = (_HEAD,)
    for weight, earlier in zip(model.weights, start.model.weights, strict=True):
        if not weight.path.startswith(anew):
            weight.assign(earlier)
    return Bundle(config, task, tokenizer, model)


def has_outputs_of(start: Bundle, task: AnyTask) -> bool:
    return classes_of(start.task) == classes_of(task)


def load_start(folder: PathLike, config: Config) -> Bundle:
    """The model to fine-tune, if it can have the settings of `config`."""
    start = load_bundle(folder)
    if fixed := [name for name in differences(config, start.config) if name != "model.prediction"]:
        raise UsageError(
            f"A model that starts from {folder} keeps its {', '.join(fixed)}. Leave out "
            "--init, or the preset and settings that differ."
        )
    return start


def differences(asked: Config, start: Config) -> list[str]:
    """The settings that `asked` has and `start` has not."""
    wanted, has = asked.model.model_dump(exclude={"dropout"}), start.model.model_dump()
    # A file of vectors that is narrower than asked keeps its width.
    if Path(start.embeddings).is_file() and has["embedding_dim"] < wanted["embedding_dim"]:
        del wanted["embedding_dim"]
    names = [f"model.{name}" for name, value in wanted.items() if value not in (None, has[name])]
    if asked.embeddings not in (AUTO_EMBEDDINGS, start.embeddings):
        names.append("embeddings")
    return names
