"""Trains and scores the cells of the results table that are not done yet, and draws it."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from benchmarks.datasets import DATASETS
from benchmarks.results import report
from benchmarks.results.cells import Cell
from benchmarks.results.costs import measure_costs
from benchmarks.results.rows import ROWS
from benchmarks.results.store import Store
from benchmarks.speed.cases import PUBLIC_FILES
from re2_keras.utils.console import say, shown

COSTS = "costs"

_THREAD_LIMITS = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")


def fill(store: Store, cells: list[Cell], data: Path, jobs: int) -> None:
    # A cell on each core is faster than all cores on each cell.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    with ProcessPoolExecutor(jobs, get_context("spawn"), max_tasks_per_child=1) as pool:
        running = {pool.submit(store.fill, cell, data): cell for cell in cells}
        for count, done in enumerate(as_completed(running), start=1):
            if error := done.exception():
                pool.shutdown(cancel_futures=True)
                raise error
            say(f"{count}/{len(cells)}: {running[done].name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public data sets' folder")
    parser.add_argument("--rows", nargs="*", choices=[COSTS, *ROWS])
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--seeds", nargs="+", type=int, choices=range(3), default=range(3))
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--output", type=Path, default=Path("runs/results"))
    options = parser.parse_args()
    store, rows = Store(options.output / "results.json"), options.rows
    if rows is None:
        rows = list(ROWS) if store.costs() else [COSTS, *ROWS]
    needed = list(PUBLIC_FILES if COSTS in rows else ())
    for dataset in map(DATASETS.__getitem__, options.datasets):
        needed += filter(None, (dataset.train, dataset.dev, dataset.test))
    if missing := [file for file in needed if not (options.data / file).is_file()]:
        parser.error(f"{options.data} has no {missing[0]}. docs/benchmarks.md lists the files.")

    options.output.mkdir(parents=True, exist_ok=True)
    if COSTS in rows:
        say("Timing the models. Keep the machine idle.")
        store.keep_costs(measure_costs(options.data))
    cells = [
        Cell(row, dataset, seed)
        for seed in options.seeds
        for row in rows
        for dataset in options.datasets
        if row != COSTS and dataset in ROWS[row].datasets and seed < ROWS[row].seeds
    ]
    fill(store, [cell for cell in cells if not store.result(cell)], options.data, options.jobs)
    tables = report.tables(store)
    (options.output / "results.md").write_text(tables, "utf-8")
    if store.costs():
        report.draw(store, options.output / "results.png")
    print(tables)


if __name__ == "__main__":
    with shown():
        main()
