"""The results as a Markdown table and a chart."""

from pathlib import Path
from typing import Any

from benchmarks.speed.cases import MIXED, ONE, PASSAGES, TRAINING
from benchmarks.speed.systems import ENGINE, INFERENCE, PEER_TO_BEAT

Results = dict[str, Any]


def tables(results: Results) -> str:
    systems = results["inference"]
    rows = [["Median / p99 in ms (speed-up)", *PASSAGES], ["---"] * (1 + len(PASSAGES))]
    for name, system in systems.items():
        if system["cases"].keys() & PASSAGES:
            rows.append([name, *(_cell(system["cases"][case]) for case in PASSAGES)])
    if "startup" in results:
        rows += [[], *_other_tables(results)]
    return "\n".join(f"| {' | '.join(row)} |" if row else "" for row in rows)


def _other_tables(results: Results) -> list[list[str]]:
    head = ["Median / p99 in ms (speed-up)", *INFERENCE, "Peak MB", "MB on disk"]
    rows = [head, ["---"] * len(head)]
    for name, system in results["inference"].items():
        cells = (_cell(system["cases"].get(case)) for case in INFERENCE)
        sizes = (f"{size:.0f}" if size else "" for size in (system["peak_mb"], system["disk_mb"]))
        rows.append([name, *cells, *sizes])
    rows += [[], ["To the first answer", "Seconds", "Peak MB"], ["---"] * 3]
    for name, start in results["startup"].items():
        rows.append([name, f"{start['seconds']:.2f}", f"{start['peak_mb']:.0f}"])
    if results["training"]:
        rows += [[], ["Training", "Median / p99 in ms", "Pairs a second", "Peak MB"], ["---"] * 4]
    for name, system in results["training"].items():
        step = system["cases"][TRAINING]
        rows.append(
            [name, _cell(step), f"{128_000 / step['median_ms']:,.0f}", f"{system['peak_mb']:.0f}"]
        )
    return rows


def draw(results: Results, file: Path) -> None:
    from matplotlib.figure import Figure

    systems = results["inference"]
    names = sorted(systems, key=lambda name: -systems[name]["cases"][MIXED]["median_ms"])
    colours = ["#2563eb" if name.endswith(ENGINE) else "#9ca3af" for name in names]
    figure = Figure(figsize=(9, 1.2 + 0.25 * len(names)), layout="constrained")
    for axes, case in zip(figure.subplots(1, 2, sharey=True), (MIXED, ONE), strict=True):
        timings = [systems[name]["cases"][case] for name in names]
        bars = axes.barh(names, [timing["speed_up"] for timing in timings], color=colours)
        labels = [f"{one['speed_up']:.1f}x, {_number(one['median_ms'])} ms" for one in timings]
        axes.bar_label(bars, labels, padding=3, fontsize=9)
        axes.set(title=case, xlabel=f"times as fast as {PEER_TO_BEAT}")
        axes.margins(x=0.35)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)


def _cell(timing: dict[str, float] | None) -> str:
    if timing is None:
        return ""
    speed_up = f" ({timing['speed_up']:.1f}x)" if "speed_up" in timing else ""
    return f"{_number(timing['median_ms'])} / {_number(timing['p99_ms'])}{speed_up}"


def _number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"
