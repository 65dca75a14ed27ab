"""Loads `re2 serve` over loopback, and compares it with calls in process or with older code."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.checkout import add_against_option, running_in, write_in
from benchmarks.speed.cases import MIXED, ONE, Request, find_files, make_cases
from benchmarks.speed.systems import BEFORE, ENGINE, System, Worker
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import import_tensorflow
from re2_serving import AsyncClient, Client

CLIENTS = (1, 8, 64)

_ROUNDS = 10
_CLIENTS_TO_COMPARE = 8


@contextmanager
def served(
    model: Path | str, *options: str, checkout: Path | None = None
) -> Iterator[tuple[subprocess.Popen, list[str]]]:
    """Yields the process of `re2 serve`, ours or another checkout's, and its addresses."""
    place = running_in(checkout) if checkout else {}
    command = [sys.executable, "-m", "re2_keras", "serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **place) as server:
        try:
            line = server.stderr.readline()
            if not line.startswith("Serving"):
                raise RuntimeError(f"The server did not start: {line}")
            yield server, re.findall(r"127\.0\.0\.1:\d+", line)
        finally:
            server.terminate()


async def under_load(address: str, requests: list[Request], clients: int, seconds: float) -> dict:
    """Each client has its own connection, and sends its next request when it has an answer."""
    waiting, latencies, end = cycle(requests), [], time.perf_counter() + seconds

    async def ask() -> None:
        async with AsyncClient(address, retries=0) as client:
            while (started := time.perf_counter()) < end:
                await client.predict(next(waiting))
                latencies.append(1000 * (time.perf_counter() - started))

    await asyncio.gather(*(ask() for _ in range(clients)))
    taken = seconds + time.perf_counter() - end
    p50, p99 = np.percentile(latencies, [50, 99])
    return {"pairs_a_second": len(latencies) * len(requests[0]) / taken, "p50": p50, "p99": p99}


def share_of_in_process(address: str, alone: Worker, requests: list[Request]) -> float:
    """One caller's throughput over gRPC, as a share of the model's own. They take turns."""
    shares = []
    with Client(address) as client:
        for _ in range(1 + _ROUNDS):
            milliseconds, started = sum(alone.milliseconds(requests)), time.perf_counter()
            for request in requests:
                client.predict(request)
            shares.append(milliseconds / (1000 * (time.perf_counter() - started)))
    return float(np.median(shares[1:]))  # the first warms both up


def write_model(system: System, folder: Path) -> Path:
    """Puts it where a `Worker` looks for it, and returns what to serve."""
    import_tensorflow()
    from benchmarks.speed.tensorflow_models import write_export

    write_export(folder / system.name, system.model, system.form)
    if system.form == ENGINE:
        return folder / system.name
    (folder / "1").symlink_to(system.name)
    return folder


def measure(system: System, cases: dict[str, list[Request]], seconds: float) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as folder,
        served(write_model(system, Path(folder))) as (_, (address,)),
    ):
        # In a process of its own: exporting has sized this one's thread pools otherwise.
        alone = Worker(system, Path(folder))
        share = share_of_in_process(address, alone, cases[MIXED])
        alone.close()
        asyncio.run(under_load(address, cases[ONE], 1, 1))
        load = {
            case: {n: asyncio.run(under_load(address, cases[case], n, seconds)) for n in CLIENTS}
            for case in (ONE, MIXED)
        }
    return {"share_of_in_process": share, "load": load}


def compare(preset: str, checkout: Path, requests: list[Request], seconds: float) -> dict[str, Any]:
    """Our server on the engine, and the checkout's on its own export, in turns. Gives medians."""

    def turn(server: subprocess.Popen, address: str) -> dict[str, float]:
        process = psutil.Process(server.pid)
        before, started = sum(process.cpu_times()[:2]), time.perf_counter()
        run = asyncio.run(under_load(address, requests, _CLIENTS_TO_COMPARE, seconds))
        pairs = run["pairs_a_second"] * (time.perf_counter() - started)
        return run | {"cpu_ms_a_pair": 1000 * (sum(process.cpu_times()[:2]) - before) / pairs}

    with tempfile.TemporaryDirectory() as folder:
        write_in(checkout, preset, Path(folder, BEFORE), Path(folder, "1"))
        with (
            served(write_model(System(preset, ENGINE), Path(folder))) as (ours, (our_address,)),
            served(folder, checkout=checkout) as (theirs, (their_address,)),
        ):
            rounds = [(turn(ours, our_address), turn(theirs, their_address)) for _ in range(6)][1:]
    ratios = [now["pairs_a_second"] / before["pairs_a_second"] for now, before in rounds]
    return {"ratio": float(np.median(ratios))} | {
        name: {key: float(np.median([run[key] for run in runs])) for key in runs[0]}
        for name, runs in zip(("ours", "theirs"), zip(*rounds, strict=True), strict=True)
    }


def _cell(run: dict[str, float]) -> str:
    return f"{run['pairs_a_second']:,.0f} ({run['p50']:,.1f} / {run['p99']:,.1f})"


def describe_load(results: dict[str, Any]) -> Iterator[str]:
    yield f"| Pairs a second (p50 / p99 in ms), by clients | {' | '.join(map(str, CLIENTS))} |"
    yield "|---" * (1 + len(CLIENTS)) + "|"
    for name, result in results.items():
        for case, runs in result["load"].items():
            yield f"| `{name}`, {case} | {' | '.join(map(_cell, runs.values()))} |"
    shares = (f"{one['share_of_in_process']:.0%} for `{name}`" for name, one in results.items())
    yield "\nFor one caller with batches of 128, gRPC has this share of the in-process throughput:"
    yield f"{', '.join(shares)}."


def describe_comparison(results: dict[str, Any]) -> Iterator[str]:
    yield "| Pairs a second (p50 / p99 in ms); server's CPU ms a pair | Now | Before | Ratio |"
    yield "|---|---|---|---|"
    for preset, result in results.items():
        runs = result["ours"], result["theirs"]
        cells = (f"{_cell(run)}; {run['cpu_ms_a_pair']:.2f}" for run in runs)
        yield f"| `{preset}` | {' | '.join(cells)} | {result['ratio']:.1f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--presets", nargs="+", default=["base", "fast"])
    parser.add_argument("--seconds", type=float, default=4, help="for each number of clients")
    add_against_option(parser, "also compare with this checkout's server, on single pairs")
    parser.add_argument("--output", type=Path, default=Path("runs/bench/load.json"))
    options = parser.parse_args()
    cases, loads, comparisons = make_cases(find_files(options.data), set(), seed=0), {}, {}
    for preset in options.presets:
        say(f"Loading servers of {preset}")
        for system in (System(preset, ENGINE), System(preset)):
            loads[system.name] = measure(system, cases, options.seconds)
        if options.against:
            comparisons[preset] = compare(preset, options.against, cases[ONE], options.seconds)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps({"load": loads, "against": comparisons}, indent=2) + "\n")
    lines = [*describe_load(loads), "", *(describe_comparison(comparisons) if comparisons else ())]
    options.output.with_suffix(".md").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    with shown():
        main()
