"""What training asks of the labels. Training raises these sentences, and `re2 check` lists them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from re2_core.errors import DataError
from re2_core.pairs.labels import as_number, find_positive, label_key, listed
from re2_core.pairs.splits import text_key
from re2_core.pairs.task_choice import TaskName


def has_classes(task: TaskName | None, distinct_labels: int) -> bool:
    return task == "classification" or (task == "ranking" and distinct_labels == 2)


def positive_for(task: TaskName, labels: Mapping[str, int], requested: str | None) -> str | None:
    if has_classes(task, len(labels)):
        return find_positive(labels, requested)
    if requested is not None:
        raise DataError(
            "--positive-label needs classes, and these labels are scores. Leave it out, or pass "
            "--task classification."
        )
    return None


def too_few_labels(labels: Mapping[str, int], trained_on: Iterable[str | None]) -> str | None:
    """`trained_on` has the labels that are left once some are held back."""
    if len(labels) < 2:
        return (
            f"Every pair has the label {listed(labels)}, and training needs at least two "
            "classes. Add pairs of another class, or name another column with --label."
        )
    keys = (label_key(label or "") for label in trained_on)
    first = next(keys, None)
    if all(key == first for key in keys):
        return (
            "There are too few pairs: after holding some back, one class is left to train on. "
            "Add pairs, or pass held-out ones with --validation."
        )
    return None


def unknown_labels(
    labels: Mapping[str, int], held_out: Iterable[str], task: TaskName
) -> str | None:
    known, numbers_pass = set(map(label_key, labels)), not has_classes(task, len(labels))
    unknown = [
        label
        for label in held_out
        if label_key(label) not in known and not (numbers_pass and as_number(label) is not None)
    ]
    if not unknown:
        return None
    return (
        f"The held-out file has labels that the training pairs lack: {listed(unknown)}. "
        "Correct the labels, or name another column with --label."
    )


def label_warnings(labels: Mapping[str, int], task: TaskName, *, grouped: bool) -> Iterator[str]:
    if len(labels) < 2:
        return
    if not has_classes(task, len(labels)):
        yield from _far_outliers(labels)
        return
    yield from _look_alikes(labels)
    few = min(3, sum(labels.values()) / 100)
    if stray := [label for label, count in labels.items() if count <= few]:
        yield f"Hardly any pairs have {listed(stray)}. A mistyped label becomes a class."
    if task == "classification" and len(labels) > 2:
        if None not in map(as_number, labels):
            yield "The labels are taken as classes. If they are scores, pass --task regression."
        elif grouped:
            yield "The groups only keep pairs together. To rank, give two labels, or numbers."


def _look_alikes(labels: Iterable[str]) -> Iterator[str]:
    """Not merged, since a saved model may have each of them as a class."""
    first: dict[str, str] = {}
    for label in labels:
        if (twin := first.setdefault(text_key(label).rstrip(".。"), label)) != label:
            yield (
                f"{listed([twin, label])} are two classes, but differ only in a full stop, the "
                "width of characters or how an accent is encoded. Spell them one way."
            )


def _far_outliers(labels: Mapping[str, int]) -> Iterator[str]:
    """Such as 999 for "no answer". The extremes set the scale, so one squeezes all the rest."""
    values = sorted(Counter(labels).elements(), key=float)
    low, high = float(values[len(values) // 50]), float(values[-1 - len(values) // 50])
    reach = 2 * (high - low)
    if reach and (far := [x for x in labels if not low - reach <= float(x) <= high + reach]):
        yield (
            f"Nearly all labels are from {low:g} to {high:g}, but some are {listed(far)}, which "
            "stretches the scale. If those are no scores, write `-` in their place."
        )
