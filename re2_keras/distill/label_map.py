"""Turns a teacher's outputs into the student's, by their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from re2_keras.data.labels import known_positive, label_key, listed
from re2_keras.errors import UsageError

# The spread that the student's logits are taught to have, whatever the teacher's scale.
_SPREAD = 2.0
# Hugging Face's name for the second of two classes that were given no names.
UNNAMED_POSITIVE = "LABEL_1"
_HOW_TO_MAP = "Say which is which with --map TEACHERS_LABEL=YOUR_LABEL."


@dataclass(frozen=True)
class LabelMap:
    """For each of the student's outputs, the teacher's outputs that add up to it.

    An output with none is taught 0, against which a teacher's single score is the log-odds.
    """

    sources: list[list[int]]
    description: str

    @classmethod
    def between(
        cls,
        teachers: Sequence[str],
        classes: Sequence[str] | None,
        positive: str | None,
        renamed: Mapping[str, str],
    ) -> Self:
        """`classes` is `None` for a student that gives a number."""
        means = _meanings(teachers, classes, renamed)
        if classes is None:
            if len(teachers) > 1:
                raise UsageError(
                    f"Your labels are numbers, but the teacher has classes ({listed(teachers)}). "
                    "Name a teacher that gives one score."
                )
            return cls([[0]], "A high score from the teacher stands for a high label.")
        if len(classes) == 2 and len(teachers) == 1:
            high = next((name for name in classes if label_key(name) == means[0]), positive)
            sources = [[0] if name == high else [] for name in classes]
            return cls(sources, f"A high score from the teacher stands for {high!r}.")
        sources = [
            [index for index, key in enumerate(means) if key == label_key(name)] for name in classes
        ]
        if len(classes) == 2:
            sources = _in_two(teachers, sources, classes, positive or "", mapped=bool(renamed))
        if not all(sources):
            advice = _HOW_TO_MAP if len(teachers) >= len(classes) else "Name another teacher."
            has = listed(teachers) if len(teachers) > 1 else "only one score"
            raise UsageError(
                f"Your labels are {listed(classes)}, but the teacher has {has}. {advice}"
            )
        parts = (
            f"{listed(teachers[index] for index in indices)} as {name!r}"
            for name, indices in zip(classes, sources, strict=True)
        )
        return cls(sources, f"Reading the teacher's {'; '.join(parts)}.")

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """From `[pairs, teacher's outputs]` to `float32[pairs, student's outputs]`."""
        columns = [
            np.logaddexp.reduce(logits[:, indices], axis=1) if indices else np.zeros(len(logits))
            for indices in self.sources
        ]
        mapped = np.stack(columns, axis=1)
        mapped -= mapped.mean(axis=1 if len(columns) > 1 else 0, keepdims=True)
        return (mapped * _SPREAD / (mapped.std(axis=0).mean() or 1)).astype(np.float32)


def parse_map(entries: Sequence[str]) -> dict[str, str]:
    if malformed := [entry for entry in entries if "=" not in entry]:
        raise UsageError(f"--map takes TEACHERS_LABEL=YOUR_LABEL, not {malformed[0]!r}.")
    return dict(entry.split("=", 1) for entry in entries)


def _meanings(
    teachers: Sequence[str], classes: Sequence[str] | None, renamed: Mapping[str, str]
) -> list[str]:
    sides = (("the teacher's", renamed, teachers), ("your", renamed.values(), classes or ()))
    for whose, named, known in sides:
        if unknown := [name for name in named if label_key(name) not in map(label_key, known)]:
            raise UsageError(
                f"--map names {listed(unknown)}, but {whose} labels are "
                f"{listed(known) or 'numbers'}."
            )
    keys = {label_key(theirs): label_key(ours) for theirs, ours in renamed.items()}
    return [keys.get(key, key) for key in map(label_key, teachers)]


def _in_two(
    teachers: Sequence[str],
    sources: list[list[int]],
    classes: Sequence[str],
    positive: str,
    *,
    mapped: bool,
) -> list[list[int]]:
    """What the names leave open goes to the side that has nothing, or else to the negative."""
    side = classes.index(positive)
    yes, no = sources[side], sources[1 - side]
    name = known_positive(teachers) or (UNNAMED_POSITIVE if len(teachers) == 2 else None)
    usual = [
        index for index, other in enumerate(teachers) if other == name and index not in yes + no
    ]
    if usual and yes and mapped and len(teachers) > 2:
        raise UsageError(f"--map leaves open which of your labels {name!r} is. Add it.")
    if not yes and (known_positive([positive]) or not no):
        yes = usual
    rest = [index for index in range(len(teachers)) if index not in yes + no]
    yes, no = (rest, no) if no and not yes else (yes, no + rest)
    return [no, yes] if side else [yes, no]
