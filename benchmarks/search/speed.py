"""Times one query against BANKING77's 770 entries: `Index.search`, and int8 MiniLM-L6."""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pretraining.transformers import OnnxTransformer
from re2_keras import Index
from re2_keras.data.collection import Collection
from re2_keras.embedding_sources import ENGLISH

SAMPLE = Path(__file__).parents[2] / "examples" / "support"
OURS = "Index.search"

_ROUNDS, _QUERIES_A_ROUND, _WARM_UP = 10, 40, 5


def nearest_by_minilm(entries: list[str], threads: int) -> Callable[[str], int]:
    model = OnnxTransformer(ENGLISH, threads=threads)
    vectors = model(entries)
    return lambda query: int((vectors @ model([query])[0]).argmax())


def measure(entries: Path, queries: list[str], model: str | None) -> dict[str, dict[str, float]]:
    """The systems take turns on the same queries, and none is asked twice."""
    texts = Collection(entries).texts
    systems: dict[str, Callable[[str], object]] = {OURS: Index.build(entries, model=model).search}
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        systems[f"MiniLM-L6 int8, threads={threads}"] = nearest_by_minilm(texts, threads)
    taken: dict[str, list[float]] = {name: [] for name in systems}
    shuffled = np.random.default_rng(0).permutation(queries)[: _ROUNDS * _QUERIES_A_ROUND]
    for some in np.array_split(shuffled, _ROUNDS):
        for name, answer in systems.items():
            time.sleep(0.1)  # for ONNX Runtime's threads to stop spinning
            for query in texts[:_WARM_UP]:
                answer(query)
            for query in some.tolist():
                start = time.perf_counter()
                answer(query)
                taken[name].append(1000 * (time.perf_counter() - start))
    peer = min(np.median(times) for name, times in taken.items() if name != OURS)
    return {
        name: {
            "median_ms": np.median(times),
            "p99_ms": np.percentile(times, 99),
            "speed_up": peer / np.median(times),
        }
        for name, times in taken.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(), help="the public data sets' folder")
    parser.add_argument("--model", help="default: the pretrained one")
    parser.add_argument("--output", type=Path, default=Path("runs/bench/search.json"))
    options = parser.parse_args()
    entries, queries = (options.data / "banking77" / name for name in ("train-10.tsv", "test.tsv"))
    if not entries.exists():
        entries, queries = SAMPLE / "faq.tsv", SAMPLE / "faq-test.tsv"
    results = measure(entries, Collection(queries).texts, options.model)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(results, indent=2) + "\n")
    print(f"| One query against {entries.parent.name} | Median / p99 in ms | Speed-up |")
    print("|---|---|---|")
    for name, one in results.items():
        print(f"| {name} | {one['median_ms']:.2f} / {one['p99_ms']:.2f} | {one['speed_up']:.1f}x |")


if __name__ == "__main__":
    main()
