"""Makes every choice that depends on the data, and gives a model that is ready to fit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from re2_core.config import Config
from re2_core.console import say
from re2_core.pairs.options import Columns
from re2_core.pairs.pair import Pair
from re2_keras.bundle import Bundle, build_model
from re2_keras.tasks.registry import AnyTask, task_for
from re2_keras.text.choice import choose_embeddings
from re2_keras.text.coverage import say_what_is_lost
from re2_keras.text.tokenizer import count_tokens
from re2_keras.training.schedule import epochs_for
from re2_keras.training.warm_start import continued


def prepare(
    config: Config,
    train: Iterable[Pair],
    held_out: Iterable[Pair],
    columns: Columns | None,
    start: Bundle | None = None,
) -> Bundle:
    """`train` is read several times, and never kept. Of `held_out`, only labels are looked at.

    With `start`, the model has that one's architecture, vocabulary and weights.
    """
    labels = Counter(pair.label or "" for pair in train)
    config = config.with_training(epochs=epochs_for(config.training, labels.total()))
    labels.update(pair.label or "" for pair in held_out)
    task = task_for(config, list(labels.elements()))
    say(task.describe())
    texts = _Texts(train)
    bundle = _untrained(config, task, texts) if start is None else continued(start, config, task)
    counts = count_tokens(bundle.tokenizer, texts)
    say_what_is_lost(counts, bundle.config.max_length, inherited=start is not None)
    bundle.columns = columns
    return bundle


def _untrained(config: Config, task: AnyTask, texts: Iterable[str]) -> Bundle:
    source, tokenizer, vectors = choose_embeddings(config, texts)
    say(f"Embeddings: {'learned from the pairs' if vectors is None else source} (--embeddings).")
    settings: dict[str, Any] = config.model_dump() | {"embeddings": source}
    if vectors is not None:
        settings["model"]["embedding_dim"] = vectors.shape[1]
    if config.model.trainable_embeddings is None:
        settings["model"]["trainable_embeddings"] = vectors is None
    resolved = Config.model_validate(settings)
    return Bundle(resolved, task, tokenizer, build_model(resolved, task, tokenizer, vectors))


@dataclass(frozen=True)
class _Texts:
    pairs: Iterable[Pair]

    def __iter__(self) -> Iterator[str]:
        return (text for pair in self.pairs for text in (pair.text_a, pair.text_b))
