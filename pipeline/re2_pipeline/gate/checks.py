"""The checks that a model must pass, overall and on each slice, and their verdict."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Self

from pydantic import computed_field

from re2_keras.config import Settings, TaskName
from re2_keras.data.labels import label_key
from re2_keras.data.pair import Pair
from re2_keras.tasks.intervals import Estimate
from re2_keras.tasks.task import Chance
from re2_pipeline.settings import Gate

BY_LENGTH, BY_LABEL = "length_slice", "label_slice"
LEAST_SLICE_TO_BLOCK = 100

_LENGTHS = (0, 32, 64, 128, 256)
_LENGTH_NAMES = ("0-31", "32-63", "64-127", "128-255", "256 or more")
_THIRDS = ("low", "middle", "high")
_ROUNDING = 1e-9


class Check(Settings):
    """`value` is `None` if it could not be measured."""

    name: str
    metric: str
    value: float | None
    needs: float
    reason: str
    passed: bool
    at_most: bool = False

    def describe(self) -> str:
        outcome = "passed" if self.passed else "FAILED"
        return f"{outcome}  {self.name}: {self._has}, needs {self._bar} ({self.reason})"

    def refusal(self) -> str:
        if self.value is None:
            return f"it fails the {self.name} check: {self.reason}"
        return (
            f"its {self.metric} of {self.value:.4f} fails the {self.name} check, "
            f"which needs {self._bar}"
        )

    @property
    def _bar(self) -> str:
        return f"{'at most ' if self.at_most else ''}{self.needs:.4f}"

    @property
    def _has(self) -> str:
        return "no answer" if self.value is None else f"{self.metric} {self.value:.4f}"


class Slice(Settings):
    """`size` counts what the metric averages over, such as queries."""

    name: str
    metric: str
    value: float
    baseline: float | None
    size: int
    can_block: bool
    unit: str = ""

    def describe(self) -> str:
        baseline = "" if self.baseline is None else f", was {self.baseline:.4f}"
        weight = "" if self.can_block or self.baseline is None else "; cannot block"
        size = f"{self.size:,} {self.unit}".strip()
        return f"{self.name}: {self.metric} {self.value:.4f}{baseline} (of {size}{weight})"


class Verdict(Settings):
    """`baseline` is the served model's value. `estimate` is `value` with its interval."""

    model_config = Settings.model_config | {"extra": "ignore"}

    model: str
    metric: str
    value: float
    baseline: float | None
    examples: int
    checks: list[Check]
    slices: list[Slice]
    estimate: Estimate | None = None
    word_overlap: Estimate | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def blessed(self) -> bool:
        return all(check.passed for check in self.checks)

    def with_check(self, check: Check) -> Self:
        others = [other for other in self.checks if other.name != check.name]
        return self.model_copy(update={"checks": [*others, check]})

    def measured(self) -> str:
        """Without an estimate no count is given: a ranking rests on queries, not on pairs."""
        return f"{self.metric} {self.estimate.describe() if self.estimate else f'{self.value:.4f}'}"

    def describe(self) -> str:
        return "\n  ".join(
            [
                f"Gate: {self.measured()}",
                *self._beside_word_overlap(),
                *(f"        {part.describe()}" for part in self.slices),
                *(check.describe() for check in self.checks),
            ]
        )

    def refusal(self) -> str:
        return " and ".join(check.refusal() for check in self.checks if not check.passed)

    def _beside_word_overlap(self) -> Iterator[str]:
        if overlap := self.word_overlap:
            better = ", which is better" if overlap.value > self.value + _ROUNDING else ""
            yield f"        word overlap alone: {self.metric} {overlap.describe()}{better}"


def slices_of(pair: Pair, task: TaskName, scale: tuple[float, float] | None) -> dict[str, str]:
    # A query's candidates have to stay together.
    characters = len(pair.text_a) + (0 if task == "ranking" else len(pair.text_b))
    return {
        BY_LENGTH: f"{_LENGTH_NAMES[bisect_right(_LENGTHS, characters) - 1]} characters",
        BY_LABEL: f"label {_label_slice(pair.label or '', scale)}",
    }


def in_order(key: tuple[str, str]) -> tuple[str, int, str]:
    column, name = key
    return column, int(start[0]) if (start := re.match(r"\d+", name)) else 0, name


def _label_slice(label: str, scale: tuple[float, float] | None) -> str:
    if scale is None:
        return label_key(label)
    lowest, highest = scale
    try:
        share = (float(label) - lowest) / ((highest - lowest) or 1)
    except ValueError:  # a held-out file's stray word, which the survey goes on to refuse
        return label
    return _THIRDS[bisect_right((1 / 3, 2 / 3), share)]


def floor_check(
    gate: Gate, metric: str, value: float, chance: Chance, overlap: Estimate | None
) -> Check:
    """By default the higher of two bars: what luck can reach, and what word overlap alone gets."""
    if gate.floor is not None:
        return _at_least("floor", metric, value, gate.floor, "set by --floor")
    if overlap and overlap.value > chance.clearly_above:
        return _at_least("floor", metric, value, overlap.value, "what word overlap alone gets")
    reason = f"guessing gets {chance.mean:.4f}, plus a margin for luck"
    return _at_least("floor", metric, value, chance.clearly_above, reason)


def baseline_check(gate: Gate, metric: str, value: float, baseline: float) -> Check:
    reason = f"the last blessed model has {baseline:.4f}; --tolerance is {gate.tolerance:g}"
    return _at_least("baseline", metric, value, baseline - gate.tolerance, reason)


def failed_drift_checks(
    gate: Gate, baseline: float, pushed: Verdict, chance: Chance
) -> Iterator[Check]:
    """Wrong labels make the served model look bad, and so easy to beat with a wrong model.

    `baseline` is the served model's value on the pairs whose label it knows.
    """
    margin = chance.clearly_above - chance.mean
    needs = min((pushed.value + chance.mean) / 2, pushed.value - margin)
    reason = (
        f"it had {pushed.value:.4f} when it was pushed, so the labels may be wrong; if they are "
        "right, pass --allow drift"
    )
    check = _at_least("drift", f"predecessor's {pushed.metric}", baseline, needs, reason)
    if not (check.passed or "drift" in gate.allow):
        yield check


def failed_slice_checks(gate: Gate, slices: list[Slice]) -> Iterator[Check]:
    tolerance = max(gate.tolerance, gate.slice_tolerance)
    for part in slices:
        if part.baseline is None or not part.can_block:
            continue
        # At least two standard errors of a share.
        needs = part.baseline - tolerance - part.size**-0.5
        reason = (
            f"the last blessed model has {part.baseline:.4f}; --slice-tolerance is {tolerance:g}, "
            "plus a margin for luck"
        )
        check = _at_least(f"slice ({part.name})", part.metric, part.value, needs, reason)
        if not check.passed:
            yield check


def _at_least(name: str, metric: str, value: float, needs: float, reason: str) -> Check:
    passed = value >= needs - _ROUNDING
    return Check(name=name, metric=metric, value=value, needs=needs, reason=reason, passed=passed)
