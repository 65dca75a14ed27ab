"""What `--tune` and `--space` ask for. Nothing here needs TensorFlow."""

from collections.abc import Mapping
from typing import Any

from pydantic import PositiveInt

from re2_keras.config import Config, Settings, validated
from re2_keras.config_file import ConfigFile, read_config_file
from re2_keras.errors import UsageError
from re2_keras.model_folder.trials import Value, in_sections, value_in
from re2_keras.utils.files import PathLike

Space = dict[str, list[Value]]

_EXAMPLE = "`training: {learning_rate: [0.001, 0.003]}`"
# These have done their work by the time that tuning begins.
_FACTORS = {"training.epochs_factor": "epochs", "training.fine_tuning_factor": "learning_rate"}


class TuningOptions(Settings):
    """The options `--tune` and `--space`. `space` has the values to try, by each setting's name.

    Example:
        >>> TuningOptions(trials=4, space={"model.dropout": [0.1, 0.3]}).trials
        4
    """

    trials: PositiveInt
    space: Space | None = None

    def space_around(self, config: Config) -> Space:
        """By default it is centred on `config`, and so suits fine-tuning and new weights alike."""
        if self.space:
            return {name: _checked(name, values) for name, values in self.space.items()}
        training, dropout = config.training, config.model.dropout
        rates = [float(f"{training.learning_rate * times:.6g}") for times in (1 / 4, 1 / 2, 2, 4)]
        others: dict[str, list[Any]] = {
            "training.learning_rate": [x for x in rates if x >= training.min_learning_rate],
            "training.batch_size": [max(1, training.batch_size // 2), training.batch_size * 2],
            "model.dropout": [round(x, 6) for x in (dropout - 0.1, dropout + 0.1) if 0 <= x < 1],
        }
        return {
            name: _checked(name, [value_in(config, name), *values])
            for name, values in others.items()
        }


def tuning_options(tune: Any, space: PathLike | Mapping[str, Any] | None) -> TuningOptions | None:
    """`space` is laid out as a config is, with a list of values for each setting."""
    if tune is None:
        if space is not None:
            raise UsageError("--space needs --tune, with the number of trials.")
        return None
    if not str(tune).isdecimal() or int(tune) < 2:
        raise UsageError(
            f"--tune takes 2 trials or more, not {tune!r}: the first has the usual settings."
        )
    return TuningOptions(trials=tune, space=None if space is None else _read_space(space))


def _read_space(source: PathLike | Mapping[str, Any]) -> Space:
    file = ConfigFile("", dict(source)) if isinstance(source, Mapping) else read_config_file(source)
    space: Space = {}
    for section, settings in file.settings.items():
        if section not in ("model", "training") or not isinstance(settings, Mapping):
            raise UsageError(
                f"{file.locate((section,))}A space has its settings under `training` or `model`, "
                f"as in {_EXAMPLE}, unlike `{section}`."
            )
        for setting, values in settings.items():
            try:
                space[f"{section}.{setting}"] = _checked(f"{section}.{setting}", values)
            except UsageError as error:
                raise UsageError(f"{file.locate((section, setting))}{error}") from None
    if not space:
        raise UsageError(f"The space is empty. List values to try, as in {_EXAMPLE}.")
    return space


def _checked(name: str, values: Any) -> list[Any]:
    """Each value once, with the type that the setting has."""
    if not (isinstance(values, list | tuple) and values) or None in values:
        raise UsageError(f"`{name}` needs a list of values to try, as in {_EXAMPLE}.")
    if name != "model.dropout" and not name.startswith("training."):
        raise UsageError(
            f"`{name}` cannot be searched, since every trial starts from the same weights. Those "
            "that can are `model.dropout` and the settings under `training`."
        )
    if name in _FACTORS:
        raise UsageError(f"Search `training.{_FACTORS[name]}` in place of `{name}`.")
    configs = (validated(Config, in_sections({name: value})) for value in values)
    return list(dict.fromkeys(value_in(config, name) for config in configs))
