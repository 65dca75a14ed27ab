"""The settings of a training run, and the devices that it runs on."""

import difflib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from re2_keras.config_file import ConfigFile, Place, read_config_file
from re2_keras.errors import UsageError
from re2_keras.passage_sizes import PASSAGE_LENGTH, QUERY_LENGTH, STRIDE
from re2_keras.presets import preset_settings
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike

TaskName = Literal["classification", "regression", "ranking"]
MetricName = Literal[
    "accuracy", "balanced_accuracy", "f1", "auc", "spearman", "pearson", "mrr", "map", "ndcg"
]
LayoutName = Literal["pairs", "intents", "positives", "triplets", "lists", "beir"]
Rules = Literal[1, 2]

AUTO_EMBEDDINGS = "auto"
LEARNED_EMBEDDINGS = "none"
MAX_LENGTH = 256
LATEST_RULES: Rules = 2

_LONGEST_ALIGNED = 4096
_INHERITED = {"preset", "embeddings", "encoded_embeddings", "max_length", "model", "pretrained"}
_RE2_ONLY = (
    "num_blocks", "encoder_layers", "kernel_size", "encoder_activation", "residual", "alignment",
    "fusion", "soft_match", "bigram_match", "vector_size", "window", "stop_ids",
)  # fmt: skip
_OF_A_NEW_MODEL = ("preset", "embeddings", "encoded_embeddings", "tokenizer_rules")

StrategyName = Literal["auto", "one-device", "mirrored", "multi-worker", "tpu"]


_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,  # answering validates only a manifest
    )

    def canonical(self) -> str:
        """The form to hash. Neither the fields' order nor a new field at its default changes it."""
        return json.dumps(json.loads(self.model_dump_json(exclude_defaults=True)), sort_keys=True)


SomeSettings = TypeVar("SomeSettings", bound=Settings)


# Saved models are read through these classes and digests leave defaults out, so a default here
# never changes: presets do.
class Architecture(Settings):
    """The arguments of `RE2` that do not depend on the data."""

    family: Literal["re2", "esim"] = "re2"
    embedding_dim: PositiveInt = 300
    hidden_size: PositiveInt = 100
    num_blocks: PositiveInt = 1
    encoder_layers: PositiveInt = 2
    kernel_size: PositiveInt = 3
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    encoder_activation: Literal["gelu", "relu"] = "gelu"
    residual: Literal["augmented", "plain", "none"] = "augmented"
    alignment: Literal["projected", "identity"] = "projected"
    fusion: Literal["full", "simple"] = "full"
    prediction: Literal["full", "absolute", "simple", "symmetric"] = "full"
    exact_match: bool = False
    soft_match: bool = False
    unknown_id: PositiveInt | None = None  # Training sets it, from the vocabulary.
    trainable_embeddings: bool | None = None
    bigram_match: bool = False
    vector_size: PositiveInt | None = None
    window: Annotated[int, Field(gt=0, le=MAX_LENGTH, multiple_of=2 * STRIDE)] | None = None
    stop_ids: tuple[PositiveInt, ...] = ()  # For a window. Training sets them too.

    @property
    def num_matches(self) -> int:
        """How many figures each token gets of how the other text matches it."""
        return self.exact_match + self.bigram_match + self.soft_match

    def arguments(self) -> dict[str, Any]:
        """For the constructor of the model's family."""
        return self.model_dump(exclude={"family", *(_RE2_ONLY if self.family == "esim" else ())})

    @model_validator(mode="after")
    def _has_only_its_familys_settings(self) -> Self:
        for name in _RE2_ONLY if self.family == "esim" else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"ESIM has no `{name}`")
        if self.window and self.prediction == "symmetric":
            raise ValueError(
                "a model with a `window` reads a query and a passage, so it cannot be symmetric. "
                "Use one without, such as `similarity-en`"
            )
        return self


class Training(Settings):
    """What a config has under `training`. The presets change some of these defaults.

    Counts are in pairs, so that they keep their meaning at any batch size.

    Attributes:
        learning_rate, min_learning_rate: Adam's highest and lowest rate.
        batch_size: Pairs in a step, over all devices.
        epochs: The most passes. By default they follow the data's size, times `epochs_factor`.
        fine_tuning_factor: Multiplies the preset's rate for a model that knows the task already.
        max_steps: Trains for this many batches, in place of `epochs`.
        patience: Epochs without a better dev metric before training stops.
        validate_every: Pairs between checks on dev; by default an epoch.
        label_smoothing: The share of each class label that is spread over all classes.
        averaging: The share of the steps so far that the weights' moving average spans.
        clip_norm: The limit on the gradients' global norm.
        schedule: `linear` falls to the lowest rate by the last step. `staircase` multiplies the
            rate by `decay_rate` every `decay_examples` pairs.
        warmup_examples: Pairs over which the rate rises at first.
        precision: That of the arithmetic. The weights stay float32.
        xla: Whether to compile the step, for a few fixed shapes.
        word_dropout: The share of tokens that are left out of the training texts.
    """

    learning_rate: PositiveFloat = 0.001
    batch_size: PositiveInt = 64
    epochs: PositiveInt | None = None
    epochs_factor: PositiveFloat = 1.0
    fine_tuning_factor: PositiveFloat = 0.2
    max_steps: PositiveInt | None = None
    patience: PositiveInt = 5
    validate_every: PositiveInt | None = None
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    averaging: Annotated[float, Field(ge=0, le=1)] = 0.0
    clip_norm: PositiveFloat = 5.0
    schedule: Literal["linear", "staircase"] = "linear"
    min_learning_rate: Annotated[float, Field(ge=0)] = 0.0
    warmup_examples: Annotated[int, Field(ge=0)] = 0
    decay_rate: Annotated[float, Field(gt=0, le=1)] = 1.0
    decay_examples: PositiveInt = 256_000
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    xla: bool = False
    word_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0


class Config(Settings):
    """What `--config` holds, and a model's `matcher.json`. Most fields are options of `train` too.

    Attributes:
        encoded_embeddings: Whether to mix a sentence encoder's output into each token's vector.
        max_length: The most tokens that are read of a text.

    Example:
        >>> config = resolve_config({"preset": "fast", "training": {"batch_size": 32}})
        >>> config.model.hidden_size, config.training.batch_size
        (64, 32)
    """

    version: Literal[1] = 1
    preset: str = "base"
    task: TaskName | None = None
    embeddings: str = AUTO_EMBEDDINGS
    encoded_embeddings: bool = False
    max_length: Annotated[int, Field(ge=1, le=PASSAGE_LENGTH)] = MAX_LENGTH
    tokenizer_rules: Rules = 1  # of a stored config that names none. See `resolve_config`.
    positive_label: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    model: Architecture = Architecture()
    training: Training = Training()
    # `resolve_config` sets these two. The first says that a pretrained model is to be fine-tuned,
    # or was. The second names the settings that the user wrote, which fine-tuning leaves alone.
    pretrained: bool = False
    given: tuple[str, ...] = ()
    metric: MetricName | None = None
    layout: LayoutName | None = None
    # Reading sets this, for a layout whose matches say the same thing and are no answers.
    paraphrases: bool = False

    @model_validator(mode="after")
    def _aligns_no_long_text(self) -> Self:
        if self.max_length > _LONGEST_ALIGNED and not self.model.window:
            raise ValueError(
                f"a `max_length` over {_LONGEST_ALIGNED} needs a `model.window`, which "
                "`--init rerank-en` and `--preset passages` have"
            )
        return self

    @property
    def limits(self) -> tuple[int, int]:
        """How many tokens are read of a pair's first text, and of its second."""
        first = min(self.max_length, QUERY_LENGTH) if self.model.window else self.max_length
        return first, self.max_length

    @property
    def leaves_model_open(self) -> bool:
        """Whether training chooses a pretrained model. The preset is for texts that none reads."""
        return self.pretrained and (self.preset, self.embeddings) == ("base", AUTO_EMBEDDINGS)

    @property
    def has_mined_pairs(self) -> bool:
        return self.layout not in (None, "pairs")

    @property
    def leaves_length_open(self) -> bool:
        """Whether to read as far as the pretrained model does, if that has a window."""
        return self.pretrained and self.max_length == MAX_LENGTH and "max_length" not in self.given

    def from_scratch(self) -> Self:
        return self.model_copy(update={"pretrained": False, "given": ()})

    def with_training(self, **changes: Any) -> Self:
        return self.model_copy(update={"training": self.training.model_copy(update=changes)})


def resolve_config(
    config: PathLike | Mapping[str, Any] | None = None,
    *,
    epochs: int | None = None,
    max_steps: int | None = None,
    symmetric: bool = False,
    init: Config | None = None,
    **options: Any,
) -> Config:
    """Layers `options` over `config` over the preset. An option that is `None` is not set.

    With `init`, the preset is by default that model's, with the architecture that it has.
    Without it, a pretrained model is fine-tuned, unless a setting describes a new one.
    The tokenizer's rules are the latest, until training takes over a model with its own.
    """
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in (("epochs", epochs), ("max_steps", max_steps)):
        if value is not None:
            given.setdefault("training", {})[name] = value
    if symmetric:
        given["model"] = {"prediction": "symmetric"}
    if config is None or isinstance(config, Mapping):
        file, written = ConfigFile(), config or {}
    else:
        file = read_config_file(config)
        written = _with_values(file, file.settings)
    chosen = _merged(written, given)
    inherited = {} if init is None else init.model_dump(include=_INHERITED)
    preset = chosen.get("preset", inherited.get("preset", "base"))
    defaults = _merged(
        preset_settings(preset), inherited if preset == inherited.get("preset") else {}
    )
    if isinstance(chosen.get("model"), Mapping) and chosen["model"].get("family") == "esim":
        usual = defaults["model"].items()
        defaults["model"] = {name: value for name, value in usual if name not in _RE2_ONLY}
    resolved = validated(Config, _merged(defaults, chosen), file)
    if resolved.model.window and "max_length" not in resolved.model_fields_set:
        resolved = resolved.model_copy(update={"max_length": PASSAGE_LENGTH})
    if init is None and "tokenizer_rules" in chosen and resolved.tokenizer_rules != LATEST_RULES:
        say(
            f"Warning: `tokenizer_rules: {resolved.tokenizer_rules}` has no effect. A new "
            f"vocabulary gets version {LATEST_RULES}."
        )
    resolved = resolved.model_copy(update={"tokenizer_rules": LATEST_RULES})
    chosen_now = chosen
    # Settings that were resolved before spell out the preset's values, which nobody chose.
    if "given" in written:
        chosen_now = given if resolved.pretrained else given | {"pretrained": False}
    resolved = _with_start(resolved, chosen_now, init)
    if resolved.training.schedule == "linear":
        for name in ("decay_rate", "decay_examples"):
            unset = defaults.get("training", {}).get(name, Training.model_fields[name].default)
            if getattr(resolved.training, name) != unset:
                say(f"Warning: `training.{name}` has no effect without `schedule: staircase`.")
    return resolved


def _with_start(config: Config, chosen: Mapping[str, Any], init: Config | None) -> Config:
    """Sets `pretrained` and `given`."""
    model = chosen.get("model", {})
    new = [name for name in _OF_A_NEW_MODEL if name in chosen]
    new += [f"model.{name}" for name in model if name != "dropout"]
    if model.get("prediction") == "symmetric":
        new.remove("model.prediction")
    if init is None and config.pretrained and new:
        raise UsageError(
            f"A pretrained model has its own {', '.join(new)}. Leave out `pretrained`, or that."
        )
    pretrained = config.pretrained or (init is None and not new and "pretrained" not in chosen)
    named = {*config.given, *chosen.get("training", {}), *model}
    if chosen.get("max_length") and config.max_length == MAX_LENGTH:
        named.add("max_length")  # any other value shows by itself that it was chosen
    return config.model_copy(update={"pretrained": pretrained, "given": tuple(sorted(named))})


def validated(
    kind: type[SomeSettings], values: Mapping[str, Any], file: ConfigFile | None = None
) -> SomeSettings:
    """A message about a value that came from `file` names its line."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        messages = (_origin(problem, file) + _explain(problem) for problem in error.errors())
        raise UsageError(" ".join(messages)) from None


def _with_values(file: ConfigFile, settings: dict[str, Any], section: Place = ()) -> dict[str, Any]:
    """Leaves out the settings that are null. An unknown name stays, to be refused."""
    kinds: dict[Place, type[Settings]] = {
        (): Config,
        ("model",): Architecture,
        ("training",): Training,
    }
    kept: dict[str, Any] = {}
    for name, value in settings.items():
        place = (*section, name)
        if place in kinds and isinstance(value, dict):
            kept[name] = _with_values(file, value, place)
        elif name not in kinds[section].model_fields or value not in ("", "~", "null"):
            # Pydantic reads no text as the number of a `Literal`.
            is_version = name in ("version", "tokenizer_rules") and str(value).isdecimal()
            kept[name] = int(value) if is_version else value
        elif not value and place not in kinds:
            say(f"Warning: {file.locate(place)}`{name}` has no value, so the default is used.")
    return kept


def _origin(problem: Any, file: ConfigFile | None) -> str:
    """Nothing if an option took the place of the file's value."""
    if file is None or problem["loc"] not in file.lines:
        return ""
    written = reduce(getitem, problem["loc"], file.settings)
    return file.locate(problem["loc"]) if written is problem["input"] else ""


def _merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for name, value in upper.items():
        both_nest = isinstance(value, Mapping) and isinstance(lower.get(name), Mapping)
        merged[name] = _merged(lower[name], value) if both_nest else value
    return merged


def _explain(problem: Any) -> str:
    setting = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if not setting and problem["type"] == "value_error":
        return f"{problem['ctx']['error']}."
    if problem["type"] != "extra_forbidden":
        return f"The setting `{setting}` cannot be {problem['input']!r:.60}. {problem['msg']}."
    known = {
        name: prefix + name
        for prefix, section in (("", Config), ("model.", Architecture), ("training.", Training))
        for name in section.model_fields
    }
    if ":" in setting:
        return f"There is no setting `{setting}`. Put a space after the colon."
    close = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
    hint = f"Did you mean `{known[close[0]]}`?" if close else "docs/training.md lists them all."
    return f"There is no setting `{setting}`. {hint}"


@dataclass(frozen=True)
class Cluster:
    """How many processes train together, and which of them this one is."""

    size: int = 1
    rank: int = 0

    @property
    def is_chief(self) -> bool:
        return self.rank == 0


class Devices(Settings):
    strategy: StrategyName = "auto"
    tpu: str | None = None

    @model_validator(mode="after")
    def _has_an_address_only_for_a_tpu(self) -> Self:
        if self.tpu is not None and self.strategy != "tpu":
            raise ValueError("--tpu needs --strategy tpu")
        if self.strategy == "tpu" and not self.tpu:
            raise ValueError("--strategy tpu needs --tpu ADDRESS, which is `local` on a TPU VM")
        return self

    def cluster(self) -> Cluster:
        """This process's place by `TF_CONFIG`, if the strategy goes by that."""
        if self.strategy not in ("auto", "multi-worker"):
            return Cluster()
        try:
            cluster = _read_cluster(os.environ.get("TF_CONFIG") or "{}")
        except (AttributeError, KeyError, TypeError, ValueError):
            raise UsageError(
                f"TF_CONFIG must name this process among workers with ports, as in {_EXAMPLE}. "
                "To train on this machine alone, unset it or pass --strategy one-device."
            ) from None
        if cluster is None and self.strategy == "multi-worker":
            raise UsageError(f"--strategy multi-worker needs TF_CONFIG, such as {_EXAMPLE}.")
        return cluster or Cluster()


def _read_cluster(text: str) -> Cluster | None:
    config = json.loads(text)
    jobs = config.get("cluster", {})
    addresses = {
        (job, index): address
        for job in ("chief", "worker")
        for index, address in enumerate(jobs.get(job, []))
    }
    if not addresses:
        return None
    if not all(address.rpartition(":")[2].isdigit() for address in addresses.values()):
        raise ValueError("an address has no port")
    task = config["task"]
    return Cluster(len(addresses), list(addresses).index((task["type"], int(task["index"]))))
