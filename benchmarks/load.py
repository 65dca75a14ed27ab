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

from benchmarks import bare_clients
from benchmarks.checkout import add_against_option, running_in
from benchmarks.speed.cases import MIXED, ONE, Request, find_files, make_cases
from benchmarks.speed.systems import ENGINE, System, Worker
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import import_tensorflow
from re2_serving import AsyncClient, Client

CLIENTS = (1, 8, 64)

_ROUNDS = 10
_CLIENTS_TO_COMPARE, _TURNS, _TURN_SECONDS = 8, 5, 1.0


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
    return _summary(latencies, len(requests[0]), seconds + time.perf_counter() - end)


def _summary(latencies: list[float], pairs_each: int, seconds: float) -> dict[str, float]:
    p50, p99 = np.percentile(latencies, [50, 99])
    return {"pairs_a_second": len(latencies) * pairs_each / seconds, "p50": p50, "p99": p99}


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


def compare(model: str, checkout: Path, requests: list[Request]) -> dict[str, Any]:
    """Our server and the checkout's, in turns, for each kind of client. Gives medians."""
    pairs, load = [pair for [pair] in requests], (_CLIENTS_TO_COMPARE, _TURN_SECONDS)

    def bare(kind: type[bare_clients.Http], address: str) -> dict[str, float]:
        started = time.perf_counter()
        latencies = bare_clients.latencies_of(kind, address, pairs, *load)
        return _summary(latencies, 1, time.perf_counter() - started)

    kinds = {
        "gRPC, bare sockets": lambda grpc, _: bare(bare_clients.Grpc, grpc),
        "gRPC, `AsyncClient`": lambda grpc, _: asyncio.run(under_load(grpc, requests, *load)),
        "HTTP, bare sockets": lambda _, http: bare(bare_clients.Http, http),
    }

    def turn(kind: str, server: subprocess.Popen, addresses: list[str]) -> dict[str, float]:
        process = psutil.Process(server.pid)
        before, started = sum(process.cpu_times()[:2]), time.perf_counter()
        run = kinds[kind](*addresses)
        count = run["pairs_a_second"] * (time.perf_counter() - started)
        return run | {"cpu_ms_a_pair": 1000 * (sum(process.cpu_times()[:2]) - before) / count}

    results = {}
    with (
        served(model, "--rest-port", "0") as ours,
        served(model, "--rest-port", "0", checkout=checkout) as theirs,
    ):
        for kind in kinds:
            rounds = [(turn(kind, *ours), turn(kind, *theirs)) for _ in range(1 + _TURNS)][1:]
            ratios = [now["pairs_a_second"] / before["pairs_a_second"] for now, before in rounds]
            results[kind] = {"ratio": float(np.median(ratios))} | {
                name: {key: float(np.median([run[key] for run in runs])) for key in runs[0]}
                for name, runs in zip(("ours", "theirs"), zip(*rounds, strict=True), strict=True)
            }
    return results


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
    for kind, result in results.items():
        runs = result["ours"], result["theirs"]
        cells = (f"{_cell(run)}; {run['cpu_ms_a_pair']:.3f}" for run in runs)
        yield f"| {kind} | {' | '.join(cells)} | {result['ratio']:.1f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--presets", nargs="+", default=["base", "fast"])
    parser.add_argument("--seconds", type=float, default=4, help="for each number of clients")
    add_against_option(parser, "only compare with this checkout's server, on single pairs")
    parser.add_argument("--model", default="similarity-en", help="what both then serve")
    parser.add_argument("--output", type=Path, default=Path("runs/bench/load.json"))
    options = parser.parse_args()
    cases, results = make_cases(find_files(options.data), set(), seed=0), {}
    if options.against:
        results = compare(options.model, options.against, cases[ONE])
    else:
        for preset in options.presets:
            say(f"Loading servers of {preset}")
            for system in (System(preset, ENGINE), System(preset)):
                results[system.name] = measure(system, cases, options.seconds)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    document = {"against" if options.against else "load": results}
    options.output.write_text(json.dumps(document, indent=2) + "\n")
    lines = list((describe_comparison if options.against else describe_load)(results))
    options.output.with_suffix(".md").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    with shown():
        main()
