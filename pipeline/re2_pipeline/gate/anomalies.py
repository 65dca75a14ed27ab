"""Changes in the data that stop a run before it trains."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from re2_keras.config import Settings
from re2_keras.data.labels import label_key, listed
from re2_keras.errors import RefusedError
from re2_keras.tasks.registry import AnyTask
from re2_pipeline.data.spans import DataSummary, FileSummary
from re2_pipeline.settings import AnomalyKind

_LEAST_RISE = 0.02
_LEAST_OCCURRENCES = 10
_LEAST_EXPECTED, _DWINDLING = 25, 5
_SCALE_SLACK = 0.25
_SUBJECTS: dict[AnomalyKind, str] = {
    "empty-texts": "of the texts are empty",
    "unknown-tokens": "of the tokens are unknown",
    "skipped-rows": "of the rows were skipped",
}


class Anomaly(Settings):
    kind: AnomalyKind
    description: str


class DataRefusedError(RefusedError):
    def __init__(self, anomalies: list[Anomaly]) -> None:
        self.anomalies = anomalies
        found = "".join(f"\n  {anomaly.kind}: {anomaly.description}" for anomaly in anomalies)
        flags = " ".join(f"--allow {kind}" for kind in dict.fromkeys(a.kind for a in anomalies))
        super().__init__(
            f"The data was refused before training:{found}\n"
            f"Mend the data, or if the change is meant, pass {flags} until a model is pushed."
        )


class Share(NamedTuple):
    part: int = 0
    whole: int = 0

    @property
    def value(self) -> float:
        return self.part / (self.whole or 1)


# How much of some data is empty, unknown or skipped.
Shares = dict[AnomalyKind, Share]


def pooled(parts: Iterable[Shares]) -> Shares:
    total: Shares = {}
    for shares in parts:
        for kind, share in shares.items():
            part, whole = total.get(kind, Share())
            total[kind] = Share(part + share.part, whole + share.whole)
    return total


def highest(*parts: Shares) -> Shares:
    kinds = {kind for shares in parts for kind in shares}
    return {
        kind: max((shares.get(kind, Share()) for shares in parts), key=lambda share: share.value)
        for kind in sorted(kinds)
    }


def against_served(
    data: DataSummary, shares: Mapping[str, Shares], served: DataSummary, usual: Shares
) -> Iterator[Anomaly]:
    """Each new span by itself, since a long window would hide one bad day."""
    known = {file.sha256 for file in served.files}
    for span in dict.fromkeys(file.span for file in data.files if file.sha256 not in known):
        yield from _jumps(span, shares[span], usual, "the served model's data")
    yield from _dwindled_labels([file for file in data.files if file.sha256 not in known], served)


def rolled_back_files(
    data: DataSummary, served: DataSummary, withdrawn: Mapping[int, DataSummary]
) -> Iterator[Anomaly]:
    """`withdrawn` has the data of each version that was rolled back."""
    trusted = {file.sha256 for file in served.files}
    for version, its_data in withdrawn.items():
        suspect = {file.sha256 for file in its_data.files} - trusted
        spans = [file.span for file in data.files if file.sha256 in suspect]
        if spans:
            yield Anomaly(
                kind="rolled-back",
                description=f"Version {version} was rolled back, and what was new in it is still "
                f"here: {listed(dict.fromkeys(spans))}.",
            )


def _dwindled_labels(new_files: list[FileSummary], served: DataSummary) -> Iterator[Anomaly]:
    counts = Counter[str]()
    for file in new_files:
        counts.update({label_key(label): count for label, count in file.classes.items()})
    for label, count in served.classes.items():
        usual, now = count / sum(served.classes.values()), counts[label_key(label)]
        expected = usual * counts.total()
        if expected >= _LEAST_EXPECTED and now < expected / _DWINDLING:
            yield Anomaly(
                kind="label-share",
                description=f"{now / counts.total():.1%} of the new pairs are {label!r}, against "
                f"{usual:.1%} in the served model's data; the limit is {usual / _DWINDLING:.1%}.",
            )


def against_earlier_spans(data: DataSummary, shares: Mapping[str, Shares]) -> Iterator[Anomaly]:
    """For a root that serves nothing yet."""
    *earlier, newest = data.spans
    yield from _jumps(newest, shares[newest], pooled(map(shares.__getitem__, earlier)), "the rest")
    labels = {
        is_newest: [
            label
            for file in data.files
            if (file.span == newest) == is_newest
            for label in file.classes
        ]
        for is_newest in (True, False)
    }
    # With fewer, the files are more likely one for each label than one for each day.
    if len(set(map(label_key, labels[False]))) > 1 and len(labels[True]) > 1:
        yield from _new_labels(newest, labels[True], labels[False], "the rest")


def _jumps(span: str, shares: Shares, usual: Shares, usual_name: str) -> Iterator[Anomaly]:
    """A share jumps if it more than doubles, and by more than a few rows could explain."""
    for kind, share in shares.items():
        before = usual.get(kind, Share()).value
        limit = before + min(max(before, _LEAST_RISE), (1 - before) / 2)
        if share.value > limit and share.part >= _LEAST_OCCURRENCES:
            yield Anomaly(
                kind=kind,
                description=f"In {span}, {share.value:.1%} {_SUBJECTS[kind]}, against "
                f"{before:.1%} in {usual_name}; the limit is {limit:.1%}.",
            )


def _new_labels(span: str, labels: Iterable[str], known: Iterable[str], name: str) -> list[Anomaly]:
    if not (new := _others(labels, known)):
        return []
    return [Anomaly(kind="new-label", description=f"{span} has {listed(new)}; {name} has not.")]


def label_changes(data: DataSummary, served: "Labels") -> Iterator[Anomaly]:
    """What would change the meaning of the answers that the served model's callers get."""
    if (data.task, data.scale is None) != (served.task, served.scale is None):
        now, before = (_task_name(each.task, each.scale) for each in (data, served))
        yield Anomaly(kind="task", description=f"The task is {now}, and the served one {before}.")
        return
    yield from _new_labels("The data", data.classes, served.classes, "the served model")
    spellings = {label_key(label): label for label in served.classes}
    for label in data.classes:
        if (before := spellings.get(label_key(label), label)) != label:
            description = f"The model would answer {label!r}, where callers now get {before!r}."
            yield Anomaly(kind="new-label", description=description)
    if missing := _others(served.classes, data.classes):
        description = f"The served model has {listed(missing)}; the data has not."
        yield Anomaly(kind="missing-label", description=description)
    if label_key(data.positive or "") != label_key(served.positive or ""):
        description = f"The score would be for {data.positive!r}, and is for {served.positive!r}."
        yield Anomaly(kind="positive-label", description=description)
    if data.scale and served.scale:
        slack = _SCALE_SLACK * (served.scale[1] - served.scale[0])
        if any(abs(a - b) > slack for a, b in zip(data.scale, served.scale, strict=True)):
            now, before = (f"{low:g} to {high:g}" for low, high in (data.scale, served.scale))
            description = f"The labels are from {now}, and the served model's from {before}."
            yield Anomaly(kind="new-label", description=description)


class Labels(NamedTuple):
    """What a saved model answers with."""

    task: str
    classes: list[str]
    positive: str | None
    scale: tuple[float, float] | None

    @classmethod
    def of(cls, task: AnyTask) -> "Labels":
        single = task.pointwise
        scale = single.score_range if single.classes is None else None
        return cls(task.name, list(single.classes or ()), single.positive, scale)


def _task_name(task: str, scale: object) -> str:
    return f"{task} by {'grades' if scale else 'two labels'}" if task == "ranking" else task


def _others(labels: Iterable[str], known: Iterable[str]) -> list[str]:
    keys = set(map(label_key, known))
    return [label for label in dict.fromkeys(labels) if label_key(label) not in keys]
