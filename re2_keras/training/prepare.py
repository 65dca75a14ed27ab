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
from re2_keras.model_folder.training_digest import TrainingDigest
from re2_keras.pretrained.names import hub_repository
from re2_keras.tasks.registry import AnyTask, task_for
from re2_keras.text.counts import lost_marks_warning, say_what_is_lost
from re2_keras.text.coverage import known_languages
from re2_keras.text.embeddings import choose_embeddings
from re2_keras.text.scripts import language_of
from re2_keras.text.tokenizer import count_pair_tokens, each_texts_ids, share_losing_marks
from re2_keras.training.default_start import default_start, language_to_start_from
from re2_keras.training.fine_tuning import for_fine_tuning
from re2_keras.training.pretrained_start import from_pretrained, pairs_to_try
from re2_keras.training.schedule import epochs_for
from re2_keras.training.warm_start import warm_started
from re2_keras.training.window_use import against_a_window
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike


def prepare(
    config: Config,
    train: Iterable[Pair],
    held_out: Iterable[Pair],
    columns: Columns | None,
    start: TrainedModel | None = None,
    latest: int | None = None,
) -> TrainedModel:
    """`train` is read several times, and never kept. Of `held_out`, only labels are looked at.

    With `start`, the model has that one's architecture, vocabulary and weights. Without it, it
    has those of a pretrained model, unless `config` describes a new one. Its version is at
    most `latest`.
    """
    labels = Counter(pair.label or "" for pair in train)
    count = labels.total()
    labels.update(pair.label or "" for pair in held_out)
    task = task_for(config, list(labels.elements()))
    say(task.describe())
    texts, is_users_start = _Texts(train), start is not None
    if start is None and (language := language_to_start_from(config, texts)):
        start = from_stored(default_start(config, language, task, pairs_to_try(train), latest))
        say(f"Starting from the pretrained {start.name}. `--preset base` trains from scratch.")
    if config.pretrained and start and start.config.pretrained:
        config = for_fine_tuning(_with_length_of(start, config), count)
    else:
        config = config.from_scratch()
    config = config.with_training(epochs=epochs_for(config.training, count))
    if start is None:
        trained = _untrained(config, task, texts)
        if config.model.window:
            _learn_rarity(trained, train)
    elif config.pretrained:
        trained = from_pretrained(start, config, task, train)
    else:
        trained = warm_started(start, config, task)
    if trained.config.model.window and (
        reason := against_a_window(config, task, pairs_to_try(train), trained.tokenizer)
    ):
        say(
            "Warning: this model takes a short query, and aligns it with only the best "
            f"{trained.config.model.window} tokens of the second text, but {reason}. Without "
            "--init, --preset and `model.window`, training chooses one that aligns both texts."
        )
    query_length, max_length = limits = trained.config.limits
    counts = count_pair_tokens(trained.tokenizer, train, limits)
    say_what_is_lost(counts, max_length, query_length, inherited=is_users_start)
    if warning := lost_marks_warning(share_losing_marks(trained.tokenizer, texts)):
        say(f"Warning: {warning}")
    languages = known_languages(start.name, start.languages) if start else ()
    trained.languages = languages if languages and language_of(texts) in languages else ()
    trained.columns = columns
    trained.trained_on = TrainingDigest.of(train, mined=config.has_mined_pairs)
    return trained


def _with_length_of(start: TrainedModel, config: Config) -> Config:
    inherits = start.config.model.window and config.leaves_length_open
    length = start.config.max_length if inherits else config.max_length
    # Earlier releases did not note this one, and a checkpoint is known by its settings.
    given = tuple(name for name in config.given if name != "max_length")
    return config.model_copy(update={"max_length": length, "given": given})


def _learn_rarity(trained: TrainedModel, train: Iterable[Pair]) -> None:
    passages = each_texts_ids(trained.tokenizer, (pair.text_b for pair in train))
    trained.model.get_layer("rarity").adapt(passages)


def _untrained(config: Config, task: AnyTask, texts: Iterable[str]) -> TrainedModel:
    source, tokenizer, vectors = choose_embeddings(config, texts)
    say(f"Embeddings: {'learned from the pairs' if vectors is None else source} (--embeddings).")
    settings: dict[str, Any] = config.model_dump() | {"embeddings": source}
    if vectors is not None:
        settings["model"]["embedding_dim"] = vectors.shape[1]
    settings["model"]["unknown_id"] = None if tokenizer.rules == 1 else tokenizer.unknown_id
    settings["model"]["stop_ids"] = tokenizer.stop_ids if config.model.window else ()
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
