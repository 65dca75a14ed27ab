"""Makes every choice that depends on the data, and gives a new or warm-started model to fit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from re2_keras.config import Config
from re2_keras.data.pair import Columns, Pair
from re2_keras.errors import UsageError
from re2_keras.inference.trained_model import (
    TrainedModel,
    build_model,
    from_stored,
    load_trained_model,
)
from re2_keras.model_folder.manifest import differences
from re2_keras.pretrained.names import hub_repository
from re2_keras.tasks.registry import AnyTask, task_for
from re2_keras.text.counts import lost_marks_warning, say_what_is_lost
from re2_keras.text.embeddings import choose_embeddings
from re2_keras.text.tokenizer import count_tokens, share_losing_marks
from re2_keras.training.default_start import default_start, language_to_start_from
from re2_keras.training.fine_tuning import for_fine_tuning
from re2_keras.training.pretrained_start import from_pretrained, pairs_to_try
from re2_keras.training.schedule import epochs_for
from re2_keras.training.warm_start import warm_started
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike


def prepare(
    config: Config,
    train: Iterable[Pair],
    held_out: Iterable[Pair],
    columns: Columns | None,
    start: TrainedModel | None = None,
) -> TrainedModel:
    """`train` is read several times, and never kept. Of `held_out`, only labels are looked at.

    With `start`, the model has that one's architecture, vocabulary and weights. Without it, it
    has those of a pretrained model, unless `config` describes a new one.
    """
    labels = Counter(pair.label or "" for pair in train)
    count = labels.total()
    labels.update(pair.label or "" for pair in held_out)
    task = task_for(config, list(labels.elements()))
    say(task.describe())
    texts, is_users_start = _Texts(train), start is not None
    if start is None and (language := language_to_start_from(config, texts)):
        start = from_stored(default_start(config, language, task, pairs_to_try(train)))
        say(f"Starting from the pretrained {start.name}. `--preset base` trains from scratch.")
    if config.pretrained and start and start.config.pretrained:
        config = for_fine_tuning(config, count)
    else:
        config = config.from_scratch()
    config = config.with_training(epochs=epochs_for(config.training, count))
    if start is None:
        trained = _untrained(config, task, texts)
    elif config.pretrained:
        trained = from_pretrained(start, config, task, train)
    else:
        trained = warm_started(start, config, task)
    counts = count_tokens(trained.tokenizer, texts)
    say_what_is_lost(counts, trained.config.max_length, inherited=is_users_start)
    if warning := lost_marks_warning(share_losing_marks(trained.tokenizer, texts)):
        say(f"Warning: {warning}")
    trained.columns = columns
    return trained


def _untrained(config: Config, task: AnyTask, texts: Iterable[str]) -> TrainedModel:
    source, tokenizer, vectors = choose_embeddings(config, texts)
    say(f"Embeddings: {'learned from the pairs' if vectors is None else source} (--embeddings).")
    settings: dict[str, Any] = config.model_dump() | {"embeddings": source}
    if vectors is not None:
        settings["model"]["embedding_dim"] = vectors.shape[1]
    settings["model"]["unknown_id"] = None if tokenizer.rules == 1 else tokenizer.unknown_id
    if config.model.trainable_embeddings is None:
        settings["model"]["trainable_embeddings"] = vectors is None
    resolved = Config.model_validate(settings)
    return TrainedModel(resolved, task, tokenizer, build_model(resolved, task, tokenizer, vectors))


@dataclass(frozen=True)
class _Texts:
    pairs: Iterable[Pair]

    def __iter__(self) -> Iterator[str]:
        return (text for pair in self.pairs for text in (pair.text_a, pair.text_b))


def load_start(folder: PathLike, config: Config) -> TrainedModel:
    """The model to fine-tune, if it can have the settings of `config`."""
    start = load_trained_model(folder)
    if fixed := [name for name in differences(config, start.config) if name != "model.prediction"]:
        raise UsageError(
            f"A model that starts from {folder} keeps its {', '.join(fixed)}. Leave out "
            "--init, or the preset and settings that differ."
        )
    if not start.name and (repository := hub_repository(folder)):
        start.base_model = f"hf://{repository}"
    return start
