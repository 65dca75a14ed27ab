"""Rearranges RE2's weights so that the engine multiplies less, to the same result.

A token's *maps* are all the linear functions of it that a block needs, side by side:

- its own part of each fusion layer, since `G2([a; a - a'])` is `a (U + V) - a' V`;
- the other text's part of them, which is attended to in place of the tokens: `(P b) V = P (b V)`;
- the alignment's projection, and the weighted poolings' gates.

What the embedding adds to those and to the first convolution depends only on the token's id, so
the engine keeps it in a *table*. `native/loading.c` checks each shape that is made here.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from re2_keras.config import Architecture
from re2_keras.engine.weights import PADDING, as_float32, as_int8
from re2_keras.model_folder.archive import TABLE, TABLE_SCALES, as_kept
from re2_keras.passage_sizes import COUNT_UNITS

_Weights = Mapping[str, np.ndarray]
_Packing = Callable[..., np.ndarray]

_ACTIVATIONS = {"relu": 1, "gelu": 2}
_RESIDUALS = {"augmented": 0, "plain": 1, "none": 2}

# The engine has one head, over [v1; v2; |v1 - v2|; v1 * v2] and [e1; e2; |e1 - e2|]. These give
# each of a stored head's features in those terms.
_FIRST, _SECOND, _DISTANCE, _PRODUCT = np.eye(4, dtype=np.float32)
_FEATURES = {
    "full": [_FIRST, _SECOND, _FIRST - _SECOND, _PRODUCT],
    "absolute": [_FIRST, _SECOND, _DISTANCE, _PRODUCT],
    "simple": [_FIRST, _SECOND],
    "symmetric": [_FIRST + _SECOND, _DISTANCE, _PRODUCT],
}


class _Dense(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def fields(self, pack: _Packing = as_float32) -> dict[str, np.ndarray]:
        return {"kernel": pack(self.kernel), "bias": as_float32(self.bias[None])}


def scorer_fields(model: Architecture, weights: _Weights, *, is_int8: bool) -> dict[str, Any]:
    """From a model folder's weights to what `_native.Model` takes, to score pairs."""
    pack = as_int8 if is_int8 else as_float32
    return {
        **_shared_fields(model, weights, pack),
        "only_embeds": False,
        "blocks": [_block(model, weights, number + 1, pack) for number in range(model.num_blocks)],
        **_head(model, weights),
        **(_count_layers(model, weights) if model.window else {}),
    }


def embedder_fields(model: Architecture, weights: _Weights) -> dict[str, Any]:
    """The same for texts' vectors, which need only the first encoder, and its gate for a map."""
    width = model.embedding_dim + model.hidden_size + model.num_matches
    gates = _gates(weights, width, is_used=True)
    return {
        **_shared_fields(model, weights, as_float32),
        "only_embeds": True,
        "num_blocks": 1,
        "window": 0,
        "blocks": [_encoder(model, weights, 1, [gates], as_float32)],
    }


def _shared_fields(model: Architecture, weights: _Weights, pack: _Packing) -> dict[str, Any]:
    kept = as_kept(weights)
    embeddings = np.require(kept[TABLE], requirements=["C", "ALIGNED"])
    return {
        **model.model_dump(),
        "vocabulary_size": len(embeddings),
        "num_outputs": len(weights["prediction/output/bias"]),
        "vector_size": model.vector_size or 0,
        "window": model.window or 0,
        "unknown_id": min(model.unknown_id or 0, len(embeddings)),
        "activation": _ACTIVATIONS[model.encoder_activation],
        "residual": _RESIDUALS[model.residual],
        "is_projected": model.alignment == "projected",
        "is_full_fusion": model.fusion == "full",
        "is_symmetric": model.prediction == "symmetric",
        "embeddings": embeddings,
        "has_scales": TABLE_SCALES in kept,
        "scales": kept[TABLE_SCALES].reshape(1, -1) if TABLE_SCALES in kept else None,
        "is_int8": pack is as_int8,
        "vector": _dense(weights, "vector_projection").fields(pack) if model.vector_size else None,
    }


def _block(model: Architecture, weights: _Weights, number: int, pack: _Packing) -> dict[str, Any]:
    name, hidden = f"block{number}", model.hidden_size
    fields: dict[str, Any] = {}
    if f"{name}_residual/dense/bias" in weights:
        fields["shortcut"] = _dense(weights, f"{name}_residual/dense").fields(pack)

    last = _dense(weights, f"{name}_fusion/g")
    if model.fusion == "full":
        views = [_dense(weights, f"{name}_fusion/g{view}") for view in (1, 2, 3)]
        (u1, v1), (u2, v2), (u3, v3) = (np.split(view.kernel, 2) for view in views)
        maps = [_Dense(u, view.bias) for u, view in zip((u1, u2 + v2, u3), views, strict=True)]
        others = [v1, -v2]
        spaced = np.pad(
            last.kernel.reshape(3, hidden, -1), [(0, 0), (0, -hidden % PADDING), (0, 0)]
        )
        fields["fusion"] = _Dense(np.concatenate(spaced), last.bias).fields(pack)
        fields["product_view"] = pack(v3)
    else:
        own, *others = np.split(last.kernel, 2)
        maps = [_Dense(own, last.bias)]
    maps += [_Dense(kernel, np.zeros(hidden)) for kernel in others]
    if model.alignment == "projected":
        maps.append(_dense(weights, f"{name}_alignment/projection"))
    if model.vector_size:
        maps.append(_gates(weights, len(others[0]), is_used=number == 1))
    return fields | _encoder(model, weights, number, maps, pack)


def _encoder(
    model: Architecture, weights: _Weights, number: int, maps: list[_Dense], pack: _Packing
) -> dict[str, Any]:
    """A block's convolutions and its tokens' maps."""
    name, hidden = f"block{number}", model.hidden_size
    first, *later = (
        _dense(weights, f"{name}_encoder/conv{layer + 1}") for layer in range(model.encoder_layers)
    )
    embedded = model.embedding_dim if number == 1 or model.residual == "augmented" else 0
    late = first.kernel.shape[1] + hidden  # where the late matches start
    tap_biases = np.zeros((model.kernel_size, hidden))
    tap_biases[(model.kernel_size - 1) // 2] = first.bias  # the one tap that always has a token
    table = [*map(_Dense, first.kernel, tap_biases), *maps]
    return {
        "table": {
            "kernel": pack(*(part.kernel[:embedded] for part in table)),
            "bias": as_float32(*(part.bias[None] for part in table)),
        },
        "first_conv": pack(first.kernel[:, embedded:].reshape(-1, hidden)),
        "convs": [_Dense(kernel.reshape(-1, hidden), bias).fields(pack) for kernel, bias in later],
        "maps": pack(*(part.kernel[embedded:late] for part in maps)),
        "late_maps": as_float32(*(part.kernel[late:] for part in maps)),
        "temperature": weights[f"{name}_alignment/temperature"].reshape(1, 1).copy(),
    }


def _gates(weights: _Weights, width: int, *, is_used: bool) -> _Dense:
    gates = _Dense(np.zeros((width, 2)), np.zeros(2))
    for column, name in enumerate(("vector_pooling/gate", "overlap/gate")):
        if is_used and f"{name}/bias" in weights:
            kernel, bias = _dense(weights, name)
            gates.kernel[: len(kernel), column], gates.bias[column] = kernel[:, 0], bias[0]
    return gates


def _head(model: Architecture, weights: _Weights) -> dict[str, Any]:
    features, width = np.array(_FEATURES[model.prediction]), model.hidden_size
    figures = 1 + model.num_matches

    def spread(kernel: np.ndarray, terms: np.ndarray, size: int) -> np.ndarray:
        parts = kernel.reshape(len(terms), size, -1)
        return np.einsum("ft,fiu->tiu", terms, parts).reshape(-1, kernel.shape[1])

    def with_evidence(name: str, terms: np.ndarray, more: int = 0) -> _Dense:
        kernel, bias = _dense(weights, name)
        pooled, evidence, summary = np.split(kernel, [len(terms) * width, len(kernel) - more])
        parts = [spread(pooled, terms, width)]
        if model.vector_size:  # its features are the first of the pooled vectors'
            parts.append(spread(evidence, features[: len(evidence) // figures, :3], figures))
        return _Dense(np.concatenate([*parts, summary]), bias)

    counts = 2 * COUNT_UNITS if model.window else 0
    return {
        "hidden": with_evidence("prediction/hidden", features).fields(),
        "output": with_evidence("prediction/output", np.eye(1), counts).fields(),
    }


def _count_layers(model: Architecture, weights: _Weights) -> dict[str, Any]:
    names = "token1", "token2", "meaning", "gate1", "gate2", "whole", "trust"
    layers = {name: _dense(weights, f"count_summary/{name}").fields() for name in names}
    rarity = weights["rarity/values"][None].copy()
    is_stop = np.isin(np.arange(rarity.size), model.stop_ids).astype(np.float32)[None]
    return layers | {"rarity": rarity, "is_stop": is_stop}


def _dense(weights: _Weights, name: str) -> _Dense:
    direction = weights[f"{name}/direction"].astype(np.float64)
    norms = np.sqrt(np.square(direction).reshape(-1, direction.shape[-1]).sum(axis=0))
    return _Dense(direction * (weights[f"{name}/scale"] / norms), weights[f"{name}/bias"])
