"""The finished cells as Markdown tables, and as a chart of accuracy against cost."""

from pathlib import Path

import numpy as np

from benchmarks.datasets import DATASETS
from benchmarks.results.cells import Cell
from benchmarks.results.rows import ABLATIONS, BY_LABELS, LABELLED, MODELS, ROWS
from benchmarks.results.store import Store

_METRICS = {"accuracy": "accuracy", "auc": "AUC", "mrr": "MRR", "spearman": "Spearman"}
_NOTES = """\
- † One seed. ± is the standard deviation over three seeds.
- Quora and LCQMC are trained on their dev files, and SNLI on a 4% sample, so those figures cannot
  be compared with published ones.
- The NLI teacher was itself trained on all of SNLI, which benefits its student. Neither teacher
  was trained on SICK or WikiQA.
"""
_LOOKS = {
    "overlap": ("#6b7280", "x"),
    "esim": ("#6b7280", "v"),
    "paper": ("#6b7280", "s"),
    "fast": ("#60a5fa", "o"),
    "base": ("#1d4ed8", "o"),
    "pretrained": ("#059669", "o"),
    "distilled": ("#1d4ed8", "*"),
    "ms-marco": ("#d97706", "D"),
    "nli": ("#d97706", "P"),
}


def tables(store: Store) -> str:
    costs = store.costs()
    models = [["Model", "ms a pair", *map(_heading, DATASETS)]] + [
        [
            row.title + (" †" if row.kind == "trained" and row.seeds == 1 else ""),
            f"{costs[name]:.2f}" if name in costs else "not run",
            *(_cell(store, name, dataset) for dataset in DATASETS),
        ]
        for name, row in MODELS.items()
    ]
    ablations = [["Ablation", _heading("sick")]] + [
        [row.title, _cell(store, name, "sick")] for name, row in ABLATIONS.items()
    ]
    return "\n".join([by_labels(store), _markdown(models), _NOTES, _markdown(ablations)])


def by_labels(store: Store) -> str:
    """The table that docs/benchmarks.md has."""
    rows = [["Labels", "Model", *(_heading(*column) for column in BY_LABELS.items())]] + [
        [
            {None: "All", 0: "None"}.get(row.labels, str(row.labels)),
            "**Pretrained RE2**" if row.kind == "pretrained" else row.title,
            *(_cell(store, name, *column) for column in BY_LABELS.items()),
        ]
        for name, row in LABELLED.items()
    ]
    return _markdown(rows)


def draw(store: Store, file: Path) -> None:
    from matplotlib.figure import Figure

    figure, legend = Figure(figsize=(10, 5.8), layout="constrained"), {}
    for axes, dataset in zip(figure.subplots(2, 3, sharex=True).flat, DATASETS, strict=True):
        for name, cost in store.costs().items():
            if scores := _scores(store, name, dataset):
                colour, marker = _LOOKS[name]
                legend[name] = axes.scatter(cost, np.mean(scores), 70, colour, marker=marker)
        axes.set(title=_heading(dataset), xscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.12)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    names = [name for name in MODELS if name in legend]
    titles = [MODELS[name].title.replace("`", "") for name in names]
    figure.legend([legend[name] for name in names], titles, loc="outside right center")
    figure.supxlabel("Milliseconds a pair, in batches of 128")
    figure.savefig(file, dpi=100)


def _scores(store: Store, row: str, dataset: str, metric: str = "") -> list[float]:
    seeds = ROWS[row].seeds if dataset in ROWS[row].datasets else 0
    results = (store.result(Cell(row, dataset, seed)) for seed in range(seeds))
    metric = metric or DATASETS[dataset].metric
    scale = 100 if metric == "accuracy" else 1
    return [scale * result["test"][metric] for result in results if result]


def _cell(store: Store, row: str, dataset: str, metric: str = "") -> str:
    metric = metric or DATASETS[dataset].metric
    scores, seeds = _scores(store, row, dataset, metric), ROWS[row].seeds
    if not scores:
        return "not run" if dataset in ROWS[row].datasets else ""
    digits = 1 if metric == "accuracy" else 3
    spread = f" ± {np.std(scores, ddof=1):.{digits}f}" if len(scores) > 1 else ""
    partial = f" ({len(scores)} of {seeds} seeds)" if len(scores) < seeds else ""
    return f"{np.mean(scores):.{digits}f}{spread}{partial}"


def _heading(dataset: str, metric: str = "") -> str:
    return f"{DATASETS[dataset].title} {_METRICS[metric or DATASETS[dataset].metric]}"


def _markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
