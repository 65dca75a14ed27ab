"""The geometry of a chart with two axes, which `chart.html` draws."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

_MOST_STEPS = 6


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def covering(cls, title: str, values: Iterable[float], least_step: float = 0) -> Self:
        """The shortest axis that holds `values` and has its ends and ticks at round numbers."""
        numbers = [float(value) for value in values]
        low, high = min(numbers), max(numbers)
        if math.isclose(low, high, rel_tol=1e-5, abs_tol=1e-9):
            margin = max(abs(high) / 10, 0.01)
            low, high = low - margin, high + margin
        rough = max(high / _MOST_STEPS - low / _MOST_STEPS, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
        first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
        ticks = {index * step: f"{index * step:,.7g}" for index in range(first, last + 1)}
        return cls(title, first * step, last * step, ticks)

    @classmethod
    def of_shares(cls, title: str) -> Self:
        return cls(title, 0, 1, {fifth / 5: f"{fifth / 5:.0%}" for fifth in range(6)})

    def share(self, value: float) -> float:
        return (float(value) - self.low) / (self.high - self.low)


class Point(NamedTuple):
    x: float
    y: float
    radius: float = 3
    tip: str = ""


class Series(NamedTuple):
    """Points, and how they are drawn. A series with a name is listed in the legend."""

    kind: Literal["line", "guide", "dots", "cloud", "bars", "ring"]
    points: Sequence[Point]
    name: str = ""
    colour: Literal["first", "second", "neutral"] = "first"


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    width: ClassVar = 460
    height: ClassVar = 300
    right: ClassVar = 440
    top: ClassVar = 12
    bottom: ClassVar = 256

    @property
    def left(self) -> int:
        return 30 + 7 * max(map(len, self.y.ticks.values()))

    def across(self, x: float) -> float:
        return round(self.left + self.x.share(x) * (self.right - self.left), 1)

    def down(self, y: float) -> float:
        return round(self.bottom - self.y.share(y) * (self.bottom - self.top), 1)


def diagonal(axis: Axis, name: str) -> Series:
    return Series("guide", [Point(end, end) for end in (axis.low, axis.high)], name, "neutral")
