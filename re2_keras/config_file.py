"""Reads a YAML file of settings, and remembers the line of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from re2_keras.errors import UsageError
from re2_keras.utils.files import PathLike

if TYPE_CHECKING:
    import yaml

# A setting's name, after that of its section if it has one.
Place = tuple[str, ...]


@dataclass(frozen=True)
class ConfigFile:
    """Scalars stay text until pydantic reads them, or the label `yes` would become `True`."""

    path: PathLike = ""
    settings: dict[str, Any] = field(default_factory=dict)
    lines: dict[Place, int] = field(default_factory=dict)

    def locate(self, place: Place) -> str:
        """The start of a message about that setting, or nothing if the file lacks it."""
        return f"{self.path}, line {self.lines[place]}: " if place in self.lines else ""


def read_config_file(path: PathLike) -> ConfigFile:
    import yaml

    try:
        content = Path(path).read_bytes()
        settings = yaml.load(content, yaml.BaseLoader) or {}
    except OSError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise UsageError(f"{path} must hold lines of `name: value`, such as `preset: base`.")
    lines: dict[Place, int] = {}
    for place, line in _keys(yaml.compose(content, yaml.BaseLoader)):
        if place in lines:
            raise UsageError(
                f"{path}, line {line}: `{'.'.join(place)}` is already set on line {lines[place]}. "
                "Merge the two, or remove one."
            )
        lines[place] = line
    return ConfigFile(path, settings, lines)


def _keys(node: "yaml.Node | None", section: Place = ()) -> Iterator[tuple[Place, int]]:
    from yaml import MappingNode

    for key, value in node.value if isinstance(node, MappingNode) else ():
        yield (*section, key.value), key.start_mark.line + 1
        if not section:
            yield from _keys(value, (key.value,))
