"""The text that earlier releases hashed, in place of `Settings.canonical`.

Their checkpoints and pipeline recipes store only its SHA-256, so this is the one way to recognise
them. The lists below are frozen. A setting that is on none of them shows only once it is changed,
and then rightly makes another run.
"""

import json
from typing import Any

from pydantic_core import to_json

from re2_keras.config import Config, Settings, Training

_Values = dict[str, Any]

# The fields in the order in which they were written.
_CONFIG = """
    version preset task embeddings encoded_embeddings max_length tokenizer_rules positive_label
    seed model training pretrained given metric layout paraphrases
"""
_MODEL = """
    family embedding_dim hidden_size num_blocks encoder_layers kernel_size dropout
    encoder_activation residual alignment fusion prediction exact_match soft_match unknown_id
    trainable_embeddings bigram_match vector_size
"""
_TRAINING = """
    learning_rate batch_size epochs epochs_factor fine_tuning_factor max_steps patience
    validate_every label_smoothing averaging clip_norm schedule min_learning_rate warmup_examples
    decay_rate decay_examples precision xla word_dropout
"""
_ANY_OBJECTIVE = """
    metric name classes positive class_weights smoothing lowest highest slope offset offsets
    threshold pointwise task task_targets is_match texts topics transitive logits vectors
"""
_SECTIONS = {"model": _MODEL, "training": _TRAINING}
_ONLY_IF_CHANGED = (
    "pretrained", "given", "metric", "layout", "paraphrases", "bigram_match", "vector_size",
    "word_dropout",
)  # fmt: skip


def checkpoint_settings(config: Config, training: Training, objective: Settings) -> str:
    """`training` is that of `config`, as the devices adapted it."""
    changed = _changed(config) | ({"given": config.given} if config.pretrained else {})
    whole = _arranged(_all(config), changed, _CONFIG)
    if config.tokenizer_rules == 1:
        del whole["tokenizer_rules"], whole["model"]["unknown_id"]
    parts = (
        whole,
        _arranged(_all(training), _changed(training), _TRAINING),
        _arranged(_all(objective), _changed(objective), _ANY_OBJECTIVE),
    )
    return repr([to_json(part).decode() for part in parts])


def recipe_config(config: Config) -> str:
    changed = _changed(config)
    return to_json(_arranged(changed, changed, _CONFIG)).decode()


def _all(settings: Settings) -> _Values:
    return json.loads(settings.model_dump_json())


def _changed(settings: Settings) -> _Values:
    return json.loads(settings.model_dump_json(exclude_defaults=True))


def _arranged(values: _Values, changed: _Values, order: str) -> _Values:
    listed = (name for name in order.split() if name in values)
    shown = [name for name in listed if name in changed or name not in _ONLY_IF_CHANGED]
    arranged = {name: values[name] for name in [*shown, *changed]}
    for name, value in arranged.items():
        if isinstance(value, dict):
            fields = _SECTIONS.get(name, _ANY_OBJECTIVE)
            arranged[name] = _arranged(value, changed.get(name, {}), fields)
    return arranged
