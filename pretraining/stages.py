"""The first two stages: a trunk that gives vectors, and the head that both models start from."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pretraining.corpus import Corpus, unique
from pretraining.edits import with_other_words
from pretraining.recipes import Recipe
from pretraining.rewordings import reworded_questions
from pretraining.similar_pairs import similar_pairs
from pretraining.teachers import Teacher
from pretraining.vector_imitation import VectorImitation
from re2_keras.config import Config, resolve_config
from re2_keras.data.pair import Pair
from re2_keras.distill.imitation import numbered
from re2_keras.inference.trained_model import (
    TrainedModel,
    build_model,
    load_trained_model,
    save_trained_model,
)
from re2_keras.model_folder.archive import Expanded, compressed
from re2_keras.presets import PRETRAINED_PRESET
from re2_keras.tasks.regression import Regression
from re2_keras.tasks.task import Objective
from re2_keras.text.embeddings import Embeddings, load_embeddings
from re2_keras.training.batches import Examples
from re2_keras.training.checkpoints import Checkpoints
from re2_keras.training.fit import RunContext, fit
from re2_keras.training.warm_start import warm_started
from re2_keras.utils.console import say

_SCORE = Regression(lowest=0, highest=1)


@dataclass
class Pretraining:
    """One language's run, which resumes from what it finds on disk.

    Attributes:
        cache: For the teachers' outputs, which any run can share.
        output: For each stage's checkpoints, and then its model folder.
        entailment: Pairs with the labels of SNLI.
        architecture: Settings of the model that differ from the preset's.
    """

    recipe: Recipe
    corpus: Corpus
    cache: Path
    output: Path
    entailment: Sequence[Pair] = ()
    architecture: Mapping[str, Any] = field(default_factory=dict)

    def stage(self, name: str) -> TrainedModel:
        """The model after `"trunk"` or `"alignment"`, which is trained only once."""
        stages: dict[str, Callable[[RunContext], TrainedModel]] = {
            "trunk": self._trunk,
            "alignment": self._alignment,
        }
        folder = self.folder(name)
        if not folder.exists():
            say(f"Training {folder.name}.")
            context = RunContext(checkpoints=Checkpoints(f"{folder}.checkpoints", 180))
            save_trained_model(stages[name](context), folder)
            context.clear_checkpoints()
        return load_trained_model(folder)

    def folder(self, stage: str) -> Path:
        return self.output / f"{stage}-{self.recipe.language}"

    def _trunk(self, context: RunContext) -> TrainedModel:
        own = unique([*self.corpus.sample(self.recipe.text_bytes), *self._words, *self._to_pair])
        # A translation learns the vector of its English, which a multilingual teacher reads best.
        readings = [*zip(own, own, strict=True), *self.corpus.translations]
        read, texts = zip(*readings[: len(readings) // 2 * 2], strict=True)
        epochs, (tokenizer, table) = self.recipe.vector_epochs, self._embeddings
        config = self._config("full", epochs=epochs, batch_size=384, learning_rate=0.005)
        model = build_model(config, _SCORE, tokenizer, table)
        trained = TrainedModel(config, _SCORE, tokenizer, model)
        vectors = Teacher(self.recipe.encoders[0], self.cache)(read)
        objective = VectorImitation.of(vectors, trained.config.model.vector_size or 0)
        pairs = numbered(list(zip(texts[::2], texts[1::2], strict=True)), in_lists=False)
        _fit(trained, pairs, objective, context)
        # The heads learn on the trunk that is shipped, with its rounding.
        weights = {weight.path: weight.numpy() for weight in trained.model.weights}
        rounded = Expanded(compressed(weights))
        trained.model.set_weights([rounded[path] for path in weights])
        return trained

    def _alignment(self, context: RunContext) -> TrainedModel:
        texts, recipe = self._to_pair, self.recipe
        vectors = [Teacher(name, self.cache)(texts).astype(np.float32) for name in recipe.encoders]
        editable = unique(chain(*self.corpus.texts))
        scored = similar_pairs(texts, vectors, self._given, editable)
        epochs = recipe.similarity_epochs
        config = self._config("symmetric", epochs=epochs, batch_size=128, learning_rate=0.003)
        trained = warm_started(self.stage("trunk"), config, _SCORE)
        for layer in trained.model.text_encoder.layers:  # so that both heads share the trunk
            layer.trainable = False
        _fit(trained, [Pair(a, b, f"{score:.3f}") for a, b, score in scored], _SCORE, context)
        return trained

    def _config(self, prediction: str, **training: Any) -> Config:
        model = {"prediction": prediction, "dropout": 0, "trainable_embeddings": True}
        unknown_id = self._embeddings.tokenizer.unknown_id
        return resolve_config(
            {
                "model": model | {"unknown_id": unknown_id, **self.architecture},
                "training": training | {"averaging": 0},
            },
            preset=PRETRAINED_PRESET,
            embeddings=self.recipe.embeddings,
            task=_SCORE.name,
        )

    @cached_property
    def _embeddings(self) -> Embeddings:
        config = resolve_config({"model": self.architecture}, preset=PRETRAINED_PRESET)
        return load_embeddings(
            self.recipe.embeddings,
            dim=config.model.embedding_dim,
            encoded=config.encoded_embeddings,
            rules=config.tokenizer_rules,
        )

    @cached_property
    def _words(self) -> list[str]:
        """The vocabulary's whole words in this language, of which a corpus misses many."""
        in_ascii = self.recipe.language == "en"
        vocabulary = self._embeddings.tokenizer.vocabulary
        return [word for word in vocabulary if word.isalnum() and word.isascii() == in_ascii]

    @cached_property
    def _to_pair(self) -> list[str]:
        sample = self.corpus.sample(self.recipe.pair_bytes)
        words = [word for word in self._words if word.isascii()][: len(sample)]
        swapped = with_other_words(sample, words, random.Random(0))
        translated = (text for _, text in self.corpus.translations)
        return unique(chain(sample, swapped, translated, *(pair[:2] for pair in self._given)))

    @cached_property
    def _given(self) -> list[Pair]:
        """The pairs that need no mining."""
        tokenizer, vectors = self._embeddings
        row_of = {word: row for row, word in enumerate(tokenizer.vocabulary)}
        reworded = reworded_questions(
            unique(chain(*self.corpus.texts)),
            self._words,
            vectors[[row_of[word] for word in self._words]],
            self.recipe.language,
            self.recipe.rewordings,
        )
        return [*self.entailment, *(Pair(a, b) for a, b in reworded)]


def _fit(
    trained: TrainedModel, pairs: Sequence[Pair], objective: Objective, context: RunContext
) -> None:
    say(f"Learning from {len(pairs):,} pairs.")
    fit(trained, [Examples.from_pairs(pairs, trained.tokenizer)], [], context, objective)
