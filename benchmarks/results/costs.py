"""Each row's time for a pair, by the speed benchmark's method."""

from pathlib import Path

from benchmarks.results.rows import MODELS
from benchmarks.speed.cases import MIXED, find_files, make_cases
from benchmarks.speed.timing import measure
from re2_keras.utils.imports import import_tensorflow


def measure_costs(data: Path) -> dict[str, float]:
    """Milliseconds, by the name of the row."""
    import_tensorflow()
    systems = list(dict.fromkeys(row.cost for row in MODELS.values()))
    cases, rehearsal = (make_cases(find_files(data), set(), seed) for seed in (0, 1))
    timings = measure(systems, cases, rehearsal)
    return {
        name: timings[row.cost.name]["cases"][MIXED]["median_ms"] / len(cases[MIXED][0])
        for name, row in MODELS.items()
    }
