"""The record of tuning the training settings, which the model that it chose keeps."""

from collections.abc import Mapping
from typing import Any

from re2_keras.config import Config, Settings

Value = bool | int | float | str


class Trial(Settings):
    """`settings` are named as in `model.dropout`. A trial that diverged has no metric."""

    settings: dict[str, Value | None]
    dev_metric: float | None


class Tuning(Settings):
    """The first trial has the settings that training would have used without tuning.

    Attributes:
        best: The chosen trial's number, from 1.
        reused: Whether the trials were run for an earlier model, on that model's data.
    """

    metric: str
    trials: list[Trial]
    best: int
    reused: bool = False

    @property
    def chosen(self) -> Trial:
        return self.trials[self.best - 1]


def value_in(config: Config, name: str) -> Value | None:
    section, _, setting = name.partition(".")
    return getattr(getattr(config, section), setting)


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    changed = {
        section: getattr(config, section).model_copy(update=values)
        for section, values in in_sections(settings).items()
    }
    return config.model_copy(update=changed)


def in_sections(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for name, value in settings.items():
        section, _, setting = name.partition(".")
        sections.setdefault(section, {})[setting] = value
    return sections


def as_yaml(settings: Mapping[str, Any]) -> str:
    """On one line, as a file for `--config` may have them."""
    import yaml

    return yaml.safe_dump(in_sections(settings), default_flow_style=True, width=2**31).strip()
