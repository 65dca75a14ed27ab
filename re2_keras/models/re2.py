from typing import Any, Self

import keras
import numpy as np

from re2_keras.errors import UsageError
from re2_keras.layers import Alignment, AugmentedResidual, Encoder, Fusion, Pooling, Prediction
from re2_keras.layers.common import one_of, positive, serializable
from re2_keras.layers.plain_residual import PlainResidual
from re2_keras.models.pair_model import PairModel, embed_pair, token_embedding
from re2_keras.presets import preset_settings


@serializable
class RE2(PairModel):
    """RE2 (Yang et al., ACL 2019) as a functional model.

    Input: `[ids_a, ids_b]`, each `int32[batch, length]` with 0 for padding.
    Output: logits, `[batch, num_outputs]`.

    Args:
        vocabulary_size: How many token ids there are.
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

    Example:
        >>> model = RE2(vocabulary_size=100, num_outputs=3)
        >>> tuple(model([keras.ops.array([[7, 8, 0]]), keras.ops.array([[7, 9]])]).shape)
        (1, 3)
    """

    def __init__(
        self,
        *,
        vocabulary_size: int,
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
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        one_of("residual", residual, ("augmented", "plain", "none"))
        positive("hidden_size", hidden_size)
        policy = keras.dtype_policies.get(dtype)
        shared = {"dropout": dropout, "dtype": policy}
        embedding = token_embedding(
            vocabulary_size, embedding_dim, embeddings_initializer, trainable_embeddings, policy
        )

        # Each list below holds one tensor for text a and one for text b.
        ids, embedded = embed_pair(embedding, dropout, exact_match, soft_match)
        inputs, outputs = embedded, list[list[Any]]()
        for number in range(1, positive("num_blocks", num_blocks) + 1):
            block = f"block{number}"
            if outputs and residual == "augmented":
                connect = AugmentedResidual(dtype=policy, name=f"{block}_residual")
                inputs = [connect(list(text)) for text in zip(embedded, *outputs, strict=True)]
            elif outputs and residual == "plain":
                add = PlainResidual(dtype=policy, name=f"{block}_residual")
                inputs = [add(list(text)) for text in zip(inputs, outputs[-1], strict=True)]
            elif outputs:
                inputs = outputs[-1]
            encode = Encoder(
                hidden_size,
                num_layers=encoder_layers,
                kernel_size=kernel_size,
                activation=encoder_activation,
                name=f"{block}_encoder",
                **shared,
            )
            join = keras.layers.Concatenate(dtype=policy, name=f"{block}_join")
            align = Alignment(hidden_size, mode=alignment, name=f"{block}_alignment", **shared)
            fuse = Fusion(hidden_size, mode=fusion, name=f"{block}_fusion", **shared)
            encoded = [join([text, encode(text)]) for text in inputs]
            outputs.append([fuse(list(text)) for text in zip(encoded, align(encoded), strict=True)])

        pool = Pooling(dtype=policy, name="pooling")
        predict = Prediction(num_outputs, mode=prediction, name="prediction", **shared)
        super().__init__(inputs=ids, outputs=predict([pool(o) for o in outputs[-1]]), **kwargs)

        self.dtype_policy = policy
        self.settings = {
            "num_outputs": predict.num_outputs,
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
        }

    @classmethod
    def from_preset(cls, preset: str, **kwargs: Any) -> Self:
        """Builds an untrained model with a preset's settings, which `kwargs` override.

        Example:
            >>> model = RE2.from_preset("snli", vocabulary_size=100, num_outputs=3)
            >>> model.get_config()["num_blocks"]
            3
        """
        settings = preset_settings(preset)["model"]
        if "family" in settings:
            raise UsageError(f"The preset {preset!r} is not an RE2. `Matcher.train` takes it.")
        if np.ndim(kwargs.get("embeddings_initializer", 0)):
            settings = settings | {"embedding_dim": None}  # given vectors set their own width
        return cls(**settings | kwargs)
