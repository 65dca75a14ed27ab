"""RE2's layers, and the one place where they are wired together."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.layers import (
    Alignment,
    AugmentedResidual,
    CountSummary,
    Encoder,
    Fusion,
    PassageCounts,
    PassagePrediction,
    Pooling,
    Prediction,
    Rarity,
    SoftMatch,
    WeightedPooling,
)
from re2_keras.layers.common import Tensor, one_of, positive, serializable
from re2_keras.layers.plain_residual import PlainResidual
from re2_keras.layers.weight_norm import WeightNormDense
from re2_keras.models.pair_model import (
    InputLayers,
    PairModel,
    Vocabulary,
    as_two_logits,
    size_and_unknown_id,
    token_embedding,
)
from re2_keras.models.token_batch import TokenBatch, Tokens
from re2_keras.passage_sizes import QUERY_LENGTH
from re2_keras.presets import PRESETS, preset_settings
from re2_keras.pretrained.names import hub_repository, is_name
from re2_keras.utils.console import warn
from re2_keras.utils.files import PathLike


@dataclass
class Block:
    residual: AugmentedResidual | PlainResidual | None
    encoder: Encoder
    join: keras.layers.Concatenate
    alignment: Alignment
    fusion: Fusion

    def connect(self, embedded: Tokens, last_input: Tokens, outputs: list[Tokens]) -> Tokens:
        """This block's input, from what the earlier blocks read and gave."""
        if self.residual is None:
            return outputs[-1]
        is_plain = isinstance(self.residual, PlainResidual)
        sources = [last_input, outputs[-1]] if is_plain else [embedded, *outputs]
        return [self.residual(list(text)) for text in zip(*sources, strict=True)]

    def encode(self, text: Tensor, batch: TokenBatch) -> Tensor:
        """Puts each token beside its context. This sees one text."""
        return self.join([text, self.encoder(text, **batch.mode)])

    def interact(self, encoded: Tokens, batch: TokenBatch) -> Tokens:
        """Compares each token with the part of the other text that it attends to."""
        texts = zip(encoded, batch.align(self.alignment, encoded), strict=True)
        return [self.fusion([text, aligned], **batch.mode) for text, aligned in texts]


class Encoded(NamedTuple):
    """What the first block's `encode` gives, for all that follows."""

    embedded: Tokens
    tokens: Tokens
    vectors: list[Tensor]
    evidence: list[Tensor]


@dataclass
class VectorLayers:
    """For a model whose first encoder sees one text, and so can give that text a vector."""

    pooling: WeightedPooling
    projection: WeightNormDense
    normalization: keras.layers.UnitNormalization
    overlap: WeightedPooling | None

    def encode(self, inputs: InputLayers, block: Block, batch: TokenBatch) -> Encoded:
        """The matches join the tokens after the encoder, and so does dropout.

        Dropout before the vector would lower its cosines in training, and only there.
        """
        words = batch.embed(inputs.embedding)
        contexts = [block.encoder(text, **batch.mode) for text in words]
        alone = [block.join(list(text)) for text in zip(words, contexts, strict=True)]
        means = batch.average(self.pooling, alone, alone)
        vectors = [self.normalization(self.projection(mean)) for mean in means]

        embedded = [inputs.drop(text, **batch.mode) for text in words]
        tokens = [block.join(list(text)) for text in zip(embedded, contexts, strict=True)]
        tokens = inputs.matched(tokens, words, batch)
        evidence = [ops.sum(vectors[0] * vectors[1], axis=-1, keepdims=True)] * 2
        if self.overlap:
            matches = [ops.stop_gradient(text[..., alone[0].shape[-1] :]) for text in tokens]
            shares = batch.average(self.overlap, alone, matches)
            evidence = [ops.concatenate([evidence[0], share], axis=-1) for share in shares]
        return Encoded(embedded, tokens, vectors, evidence)


class Reading(NamedTuple):
    """What reading a whole passage leaves for the layers that see only its window.

    Attributes:
        query: The ids of the part that is read.
        counts: Those of `PassageCounts`.
        window: Its ids.
        start: The place of its first token in the passage.
    """

    query: Tensor
    counts: Tensor
    window: Tensor
    start: Tensor


@dataclass
class PassageLayers:
    """For a model whose second text is a passage of any length. They run on padded ids."""

    rarity: Rarity
    counts: PassageCounts
    summary: CountSummary

    def read(self, embed: Callable[[Tensor], Tensor], ids: Tokens) -> Reading:
        query, passage = ids[0][:, :QUERY_LENGTH], ids[1]
        inputs = [query, passage, embed(query), embed(passage), self.rarity(query)]
        return Reading(query, *self.counts(inputs))

    def weigh(self, embed: Callable[[Tensor], Tensor], reading: Reading) -> list[Tensor]:
        """The head's evidence from the whole passage."""
        return self.summary([reading.counts, reading.query, embed(reading.query)])


@dataclass
class Wiring:
    """From ids to the logits and, if the model has them, the texts' vectors, padded or packed.

    The layers are kept here because, as attributes of the model, Keras would file their weights
    under other names than earlier `.keras` files have.
    """

    embed: InputLayers
    blocks: list[Block]
    pooling: Pooling
    prediction: Prediction
    vector: VectorLayers | None
    passage: PassageLayers | None

    def padded(self, ids: Tokens) -> list[Tensor]:
        if self.passage is None:
            return self(TokenBatch(ids))
        reading = self.passage.read(self.embed.embedding, ids)
        evidence = self.passage.weigh(self.embed.embedding, reading)
        return self(TokenBatch([reading.query, reading.window]), evidence)

    def __call__(self, batch: TokenBatch, of_passage: Sequence[Tensor] = ()) -> list[Tensor]:
        encoded = self.encode(batch)
        features = [*self.interact(encoded, batch), *encoded.evidence, *of_passage]
        return [self.prediction(features, **batch.mode), *encoded.vectors]

    def encode(self, batch: TokenBatch) -> Encoded:
        first = self.blocks[0]
        if self.vector:
            return self.vector.encode(self.embed, first, batch)
        embedded = self.embed(batch)
        return Encoded(embedded, [first.encode(text, batch) for text in embedded], [], [])

    def interact(self, encoded: Encoded, batch: TokenBatch) -> list[Tensor]:
        """Returns each text's pooled features."""
        inputs, outputs = encoded.embedded, [self.blocks[0].interact(encoded.tokens, batch)]
        for block in self.blocks[1:]:
            inputs = block.connect(encoded.embedded, inputs, outputs)
            outputs.append(block.interact([block.encode(text, batch) for text in inputs], batch))
        return batch.pool(self.pooling, outputs[-1])


@serializable
class RE2(PairModel):
    """RE2 (Yang et al., ACL 2019) as a functional model.

    Input: `[ids_a, ids_b]`, each `int32[batch, length]` with 0 for padding.
    Output: logits, `[batch, num_outputs]`.

    Args:
        tokenizer: The `Tokenizer` that makes the ids. It gives `vocabulary_size`, `unknown_id` and
            `stop_ids`, and is not kept.
        vocabulary_size: How many token ids there are, if you make them without a `Tokenizer`.
        num_outputs: How many logits.
        embedding_dim: By default the width of the given vectors, or else 300.
        embeddings_initializer: Vectors, `[vocabulary_size, embedding_dim]`, or a Keras initializer.
        trainable_embeddings: By default given vectors are frozen and others are learned.
        hidden_size: The width of every dense layer and convolution.
        num_blocks: How many rounds of encoding, alignment and fusion.
        encoder_layers: How many convolutions a block has.
        kernel_size: How many tokens a convolution sees.
        dropout: The rate throughout.
        encoder_activation: `"gelu"` or `"relu"`.
        residual: `"augmented"`, or the paper's ablations `"plain"` and `"none"`.
        alignment: `"projected"` or `"identity"`.
        fusion: `"full"` or `"simple"`.
        prediction: `"full"`, `"absolute"`, `"simple"` or `"symmetric"`.
        exact_match: Whether each token is told that the other text has it too. Not in the paper.
        soft_match: Whether it is told how near the other text's nearest token is. Nor is this.
        unknown_id: The id that the matches never match, or `None`. By default the tokenizer's.
        bigram_match: Whether it is told that the other text has it after the same token.
        vector_size: With this, the first encoder sees one text, and gives it a vector this wide
            (see `text_encoder`). The matches then go to the fusion, and the head also gets the
            vectors' cosine and each text's weighted share of matches.
        window: With this, the first text is a query, read to its 256th token, and the second a
            passage of any length. The query's tokens are counted over the whole passage, and only
            its best window, of this many tokens, is encoded and aligned. Call
            `get_layer("rarity").adapt` before training. Not in the paper.
        stop_ids: The ids that end a sentence, for such a model. By default the tokenizer's.
        custom_layers: Subclasses of our layers, each to take the place of the one it derives from.
            Where that one's `call` has a `mask`, the subclass's must name it too.
        base_model: The pretrained model for a model card to credit. `from_preset` sets it.
        dtype: A Keras dtype or policy, such as `"mixed_bfloat16"`.

    Example:
        >>> from re2_keras import Tokenizer
        >>> tokenizer = Tokenizer.learn(["I lost my card", "My card is missing"])
        >>> model = RE2(tokenizer=tokenizer, num_outputs=3, soft_match=True)
        >>> tuple(model([tokenizer(["I lost my card"]), tokenizer(["Where is it?"])]).shape)
        (1, 3)
    """

    def __init__(
        self,
        *,
        tokenizer: Vocabulary | None = None,
        vocabulary_size: int | None = None,
        num_outputs: int,
        embedding_dim: int | None = None,
        embeddings_initializer: Any = None,
        trainable_embeddings: bool | None = None,
        hidden_size: int = 100,
        num_blocks: int = 1,
        encoder_layers: int = 2,
        kernel_size: int = 3,
        dropout: float = 0.2,
        encoder_activation: str = "gelu",
        residual: str = "augmented",
        alignment: str = "projected",
        fusion: str = "full",
        prediction: str = "full",
        exact_match: bool = False,
        soft_match: bool = False,
        unknown_id: int | Literal["auto"] | None = "auto",
        bigram_match: bool = False,
        vector_size: int | None = None,
        window: int | None = None,
        stop_ids: Sequence[int] = (),
        custom_layers: Sequence[type[keras.Layer]] = (),
        base_model: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        one_of("residual", residual, ("augmented", "plain", "none"))
        positive("hidden_size", hidden_size)
        has_matches = exact_match or bigram_match or soft_match
        vocabulary_size, unknown_id = size_and_unknown_id(
            tokenizer, vocabulary_size, unknown_id, matches_tokens=has_matches or bool(window)
        )
        if tokenizer is not None and window and not stop_ids:
            stop_ids = tokenizer.stop_ids
        policy = keras.dtype_policies.get(dtype)
        shared = {"dropout": dropout, "dtype": policy}
        embedding = token_embedding(
            vocabulary_size, embedding_dim, embeddings_initializer, trainable_embeddings, policy
        )
        chosen = _with_subclasses(custom_layers)
        near = chosen[SoftMatch] if soft_match else None
        residuals = {"augmented": chosen[AugmentedResidual], "plain": PlainResidual}

        def block(number: int) -> Block:
            name, connect = f"block{number}", residuals.get(residual) if number > 1 else None
            return Block(
                connect(dtype=policy, name=f"{name}_residual") if connect else None,
                chosen[Encoder](
                    hidden_size,
                    num_layers=encoder_layers,
                    kernel_size=kernel_size,
                    activation=encoder_activation,
                    name=f"{name}_encoder",
                    **shared | ({"dropout": 0.0} if vector_size and number == 1 else {}),
                ),
                keras.layers.Concatenate(dtype=policy, name=f"{name}_join"),
                chosen[Alignment](hidden_size, mode=alignment, name=f"{name}_alignment", **shared),
                chosen[Fusion](hidden_size, mode=fusion, name=f"{name}_fusion", **shared),
            )

        def vector_layers(units: int) -> VectorLayers:
            pooling = chosen[WeightedPooling]
            return VectorLayers(
                pooling(dtype=policy, name="vector_pooling"),
                WeightNormDense(units, activation="linear", dtype=policy, name="vector_projection"),
                keras.layers.UnitNormalization(dtype=policy, name="vector"),
                pooling(dtype=policy, name="overlap") if has_matches else None,
            )

        def passage_layers(size: int) -> PassageLayers:
            if prediction == "symmetric":
                raise UsageError("A `window` reads a query and a passage, so it is not symmetric.")
            return PassageLayers(
                Rarity(vocabulary_size, name="rarity"),
                chosen[PassageCounts](
                    size, unknown_id=unknown_id, stop_ids=stop_ids, name="passage_counts"
                ),
                chosen[CountSummary](dtype=policy, name="count_summary"),
            )

        head = chosen[Prediction if window is None else PassagePrediction]
        wiring = Wiring(
            InputLayers.around(embedding, dropout, exact_match, near, unknown_id, bigram_match),
            [block(number + 1) for number in range(positive("num_blocks", num_blocks))],
            chosen[Pooling](dtype=policy, name="pooling"),
            head(num_outputs, mode=prediction, name="prediction", **shared),
            None if vector_size is None else vector_layers(positive("vector_size", vector_size)),
            None if window is None else passage_layers(window),
        )
        ids = TokenBatch().ids
        logits, *vectors = wiring.padded(ids)
        super().__init__(inputs=ids, outputs=logits, **kwargs)

        self.wiring = wiring
        self._vectors = tuple(vectors)
        self.custom_layers = tuple(custom_layers)
        self.base_model = base_model
        self.dtype_policy = policy
        self.settings = {
            "num_outputs": wiring.prediction.num_outputs,
            "hidden_size": hidden_size,
            "num_blocks": num_blocks,
            "encoder_layers": encoder_layers,
            "kernel_size": kernel_size,
            "dropout": dropout,
            "encoder_activation": encoder_activation,
            "residual": residual,
            "alignment": alignment,
            "fusion": fusion,
            "prediction": prediction,
            "exact_match": exact_match,
            "soft_match": soft_match,
            "unknown_id": unknown_id,
            "bigram_match": bigram_match,
            "vector_size": vector_size,
            "window": window,
            "stop_ids": list(stop_ids),
        }

    @property
    def text_encoder(self) -> keras.Model:
        """From one text's ids to its unit vector, `[batch, vector_size]`, on the same weights.

        Example:
            >>> model = RE2(vocabulary_size=100, num_outputs=1, vector_size=16)
            >>> tuple(model.text_encoder(keras.ops.array([[7, 8, 0]])).shape)
            (1, 16)
        """
        if not self._vectors:
            raise UsageError("This model has no vectors. Build it with a `vector_size`.")
        batch = TokenBatch()  # new inputs, so that a text is read whole and not as a query
        return keras.Model(batch.ids[0], self.wiring.encode(batch).vectors[0], name="text_encoder")

    def with_vectors(self) -> keras.Model:
        """This model, with the logits and then each text's vector, if any, as its outputs.

        Example:
            >>> model = RE2(vocabulary_size=100, num_outputs=1, vector_size=16)
            >>> model.with_vectors().output_shape
            [(None, 1), (None, 16), (None, 16)]
        """
        return keras.Model(self.inputs, [*self.outputs, *self._vectors])

    @classmethod
    def from_preset(cls, preset: PathLike, **kwargs: Any) -> Self:
        """Builds an untrained model with a preset's settings, which `kwargs` override.

        A pretrained model's name, a model folder or `hf://owner/name` gives that model with its
        weights; `Tokenizer.from_preset` gives its tokenizer. With `num_outputs=2`, a model's one
        logit becomes the second class's. Any other number makes the last layer a new one.

        Args:
            preset: A preset such as `"base"`, or a model as `Matcher.load` takes it.
            **kwargs: Arguments of `RE2`. A preset needs `tokenizer` and `num_outputs`.

        Example:
            >>> model = RE2.from_preset("snli", vocabulary_size=100, num_outputs=3)
            >>> model.get_config()["num_blocks"]
            3
        """
        is_path = isinstance(preset, str | os.PathLike) and preset not in PRESETS
        if is_path and (is_name(preset) or os.path.exists(preset)):
            return cls._with_weights(preset, kwargs)
        settings = preset_settings(str(preset))["model"]
        if "family" in settings:
            raise UsageError(f"The preset {preset!r} is not an RE2. `Matcher.train` takes it.")
        if np.ndim(kwargs.get("embeddings_initializer", 0)):
            settings = settings | {"embedding_dim": None}  # given vectors set their own width
        return cls(**settings | kwargs)

    @classmethod
    def _with_weights(cls, source: PathLike, changes: dict[str, Any]) -> Self:
        # Here, so that the model itself needs nothing but Keras.
        from re2_keras.model_folder.stored_model import read_model

        stored = read_model(source)
        architecture, outputs = stored.manifest.config.model, stored.manifest.task.num_outputs
        if architecture.family != "re2":
            raise UsageError(f"{source} is not an RE2. `Matcher.load` takes it.")
        sizes: dict[str, Any] = {"vocabulary_size": len(stored.vocabulary), "num_outputs": outputs}
        model = cls(**architecture.arguments() | sizes | changes)
        weights, last = dict(stored.weights), model.wiring.prediction.logits.weights
        paths, wanted = [weight.path for weight in last], model.output_shape[-1]
        if (outputs, wanted) == (1, 2):
            weights |= zip(paths, as_two_logits(*(weights[path] for path in paths)), strict=True)
        elif outputs != wanted:
            weights |= zip(paths, map(ops.convert_to_numpy, last), strict=True)
        repository = hub_repository(source)
        model.base_model = stored.manifest.name or (
            f"hf://{repository}" if repository else stored.manifest.base_model
        )
        for weight in model.weights:
            values = weights.get(weight.path)
            if values is None or values.shape != tuple(weight.shape):
                raise UsageError(
                    f"With {', '.join(changes)} changed, {source} has no weights that fit "
                    f"{weight.path}. Keep its architecture."
                )
            weight.assign(values)
        return model

    def get_config(self) -> dict[str, Any]:
        names = [keras.saving.get_registered_name(kind) for kind in self.custom_layers]
        return super().get_config() | ({"custom_layers": names} if names else {})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        names = config.get("custom_layers", ())
        kinds = [keras.saving.get_registered_object(name) for name in names]
        if None in kinds:
            raise UsageError(
                f"This RE2 has a layer of your own, {names[kinds.index(None)]!r}. Decorate its "
                "class with `@keras.saving.register_keras_serializable()` and import it first, or "
                "pass it in `custom_objects`."
            )
        return super().from_config(config | {"custom_layers": _Stored(kinds)})


class _Stored(tuple[type[keras.Layer], ...]):
    """The custom layers of a saved model, which must open even if they lack a mask."""


def _with_subclasses(subclasses: Sequence[type[keras.Layer]]) -> dict[type, type[keras.Layer]]:
    """From each of our layers to the class to use for it."""
    ours = (
        Alignment,
        AugmentedResidual,
        CountSummary,
        Encoder,
        Fusion,
        PassageCounts,
        PassagePrediction,
        Pooling,
        Prediction,
        SoftMatch,
        WeightedPooling,
    )
    chosen: dict[type, type[keras.Layer]] = {kind: kind for kind in ours}
    for subclass in subclasses:
        base = next((kind for kind in getattr(subclass, "__mro__", ()) if kind in chosen), None)
        if base is None or chosen[base] is not base:
            raise UsageError(
                "`custom_layers` takes subclasses of those in `re2_keras.layers`, at most one of "
                f"each, and not their instances. Received: {subclass!r}"
            )
        chosen[base] = subclass
        if _takes_mask(base) and not _takes_mask(subclass):
            problem = (
                f"Keras passes a mask only to a `call` that names it, so {subclass.__name__} reads "
                "padding as text. Give its `call` the argument `mask=None`."
            )
            if not isinstance(subclasses, _Stored):
                raise UsageError(problem)
            warn(problem)
    return chosen


def _takes_mask(layer: type[keras.Layer]) -> bool:
    return "mask" in inspect.signature(layer.call).parameters
