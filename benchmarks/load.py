"""Loads `re2 serve` over loopback, and compares it with the same export called in process."""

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

from benchmarks.speed.cases import MIXED, ONE, Request, find_files, make_cases
from benchmarks.speed.systems import System, Worker
from re2_keras.utils.console import say
from re2_keras.utils.imports import import_tensorflow
from re2_serving import AsyncClient, Client

CLIENTS = (1, 8, 64)

_ROUNDS = 10


@contextmanager
def served(base_dir: Path, *options: str) -> Iterator[tuple[subprocess.Popen, list[str]]]:
    """Yields the process of `re2 serve`, and its addresses."""
    command = [sys.executable, "-m", "re2_keras", "serve", base_dir, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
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
    """One caller's throughput over gRPC, as a share of the export's own. They take turns."""
    shares = []
    with Client(address) as client:
        for _ in range(1 + _ROUNDS):
            milliseconds, started = sum(alone.milliseconds(requests)), time.perf_counter()
            for request in requests:
                client.predict(request)
            shares.append(milliseconds / (1000 * (time.perf_counter() - started)))
    return float(np.median(shares[1:]))  # the first warms both up


def measure(preset: str, data: Path, seconds: float) -> dict[str, Any]:
    import_tensorflow()
    from benchmarks.speed.tensorflow_models import write_export

    cases = make_cases(find_files(data), set(), seed=0)
    with tempfile.TemporaryDirectory() as folder:
        write_export(Path(folder, "1"), preset, "float32")
        with served(Path(folder)) as (_, (address,)):
            # In a process of its own: exporting has sized this one's thread pools otherwise.
            Path(folder, preset).symlink_to("1")
            alone = Worker(System(preset), Path(folder))
            share = share_of_in_process(address, alone, cases[MIXED])
            alone.close()
            asyncio.run(under_load(address, cases[ONE], 1, 1))
            load = {
                case: {
                    n: asyncio.run(under_load(address, cases[case], n, seconds)) for n in CLIENTS
                }
                for case in (ONE, MIXED)
            }
    return {"share_of_in_process": share, "load": load}


def describe(preset: str, result: dict[str, Any]) -> Iterator[str]:
    for case, runs in result["load"].items():
        cells = (
            f"{run['pairs_a_second']:,.0f} ({run['p50']:,.1f} / {run['p99']:,.1f})"
            for run in runs.values()
        )
        yield f"| `{preset}`, {case} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--presets", nargs="+", default=["base", "fast"])
    parser.add_argument("--seconds", type=float, default=4, help="for each number of clients")
    parser.add_argument("--output", type=Path, default=Path("runs/bench/load.json"))
    options = parser.parse_args()
    results = {}
    for preset in options.presets:
        say(f"Loading a server of {preset}")
        results[preset] = measure(preset, options.data, options.seconds)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(results, indent=2) + "\n")
    print(f"| Pairs a second (p50 / p99 in ms), by clients | {' | '.join(map(str, CLIENTS))} |")
    print("|---" * (1 + len(CLIENTS)) + "|")
    for preset, result in results.items():
        print(*describe(preset, result), sep="\n")
    for preset, result in results.items():
        print(
            f"{preset}: gRPC has {result['share_of_in_process']:.0%} of the in-process throughput"
        )


if __name__ == "__main__":
    main()
