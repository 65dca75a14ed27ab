"""Times our models beside a small transformer, and writes JSON, tables and a chart."""

import argparse
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.checkout import add_against_option, write_in
from benchmarks.speed import report
from benchmarks.speed.cases import (
    MIXED,
    REQUESTS,
    TRAINING,
    find_files,
    make_cases,
    make_passage_cases,
)
from benchmarks.speed.startup import measure_startup
from benchmarks.speed.systems import (
    BEFORE,
    HEADLINE,
    PEER_TO_BEAT,
    PRETRAINED,
    RERANKERS,
    SYSTEMS,
    TRAINERS,
    System,
)
from benchmarks.speed.timing import Cases, measure
from re2_keras.engine.engine import Engine
from re2_keras.model_folder.stored_model import read_model
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import import_tensorflow


def run(
    data: Path, models: list[str] | None, quick: bool, requests: int, against: Path | None
) -> report.Results:
    import_tensorflow()
    from benchmarks.speed import tensorflow_models
    from re2_keras import load_embeddings

    files, tokenizer = find_files(data), load_embeddings().tokenizer
    cases = make_cases(files, set(tokenizer.vocabulary), 0, requests)
    rehearsal = make_cases(files, set(tokenizer.vocabulary), 1)
    passages, rehearsed = make_passage_cases(data, requests)
    systems, trainers = (
        [one for one in group if not models or one.model in (PEER_TO_BEAT, *models)]
        for group in ((HEADLINE, []) if quick else (SYSTEMS, TRAINERS))
    )
    say(f"Pairs from {', '.join(file.name for file in files)}. Keep the machine idle.")
    with tempfile.TemporaryDirectory() as exports:
        if against:
            for before in _earlier(systems):
                export = before.location(Path(exports))
                write_in(against, before.model, Path(exports, BEFORE, before.model), export)
            systems, trainers = systems + _earlier(systems), trainers + _earlier(trainers)
        inference = measure(
            systems, cases | passages, rehearsal | rehearsed, Path(exports), against
        )
        say("Timing: start-up")
        startup = measure_startup(systems, Path(exports), against)
    training = measure(trainers, cases, rehearsal, against=against)
    _add_speed_ups(inference)

    peak = tensorflow_models.peak_flops()
    ids = [tokenizer(texts).numpy() for pairs in cases[MIXED] for texts in zip(*pairs, strict=True)]
    tokens = sum(map(np.count_nonzero, ids))
    summary = {
        **_setting(passages),
        "files": [file.name for file in files],
        "tokens_per_pair": tokens / (128 * len(cases[MIXED])),
        "padding_share": 1 - tokens / sum(side.size for side in ids),
        "peak_gflops": peak / 1e9,
        "share_of_peak": {
            preset: tensorflow_models.product_flops(preset, cases[MIXED][:5])
            / (peak * inference[preset]["cases"][MIXED]["median_ms"] / 1000)
            for preset in inference.keys() & {"fast", "base", "scitail"}
        },
        "scitail_over_padded": {
            case: group["scitail padded"]["cases"][case]["median_ms"]
            / group["scitail"]["cases"][case]["median_ms"]
            for group, case in ((inference, MIXED), (training, TRAINING))
            if "scitail" in group
        },
    }
    return {"summary": summary, "inference": inference, "startup": startup, "training": training}


def run_passages(data: Path, requests: int) -> report.Results:
    import_tensorflow()
    passages, rehearsed = make_passage_cases(data, requests)
    inference = measure(RERANKERS, passages, rehearsed)
    _add_speed_ups(inference)
    return {"summary": _setting(passages), "inference": inference}


def _add_speed_ups(inference: dict[str, dict[str, Any]]) -> None:
    peers = [inference[one.name]["cases"] for one in RERANKERS if one.model == PEER_TO_BEAT]
    for result in inference.values():
        for case, timing in result["cases"].items():
            timing["speed_up"] = (
                min(peer[case]["median_ms"] for peer in peers) / timing["median_ms"]
            )


def _setting(passages: Cases) -> dict[str, Any]:
    engine = Engine(read_model(PRETRAINED))
    texts = {case: [text for pairs in own for _, text in pairs] for case, own in passages.items()}
    return {
        "processor": re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1],
        "threads": len(os.sched_getaffinity(0)),
        "tokens_per_passage": {
            case: engine.count_tokens(own).tokens / len(own) for case, own in texts.items()
        },
    }


def _earlier(systems: list[System]) -> list[System]:
    plain = (one for one in systems if one.model in ("fast", "base") and not one.form)
    return [one._replace(form=BEFORE) for one in plain]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(), help="the public data sets' folder")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--models", nargs="+", help="only these models, beside TinyBERT-L2")
    parser.add_argument("--quick", action="store_true", help="only the headline systems")
    parser.add_argument("--passages", action="store_true", help="only the reranking of passages")
    parser.add_argument("--requests", type=int, default=REQUESTS, help="batches of each kind")
    add_against_option(parser, "also time this checkout's SavedModels, start-up and training")
    parser.add_argument("--output", type=Path, default=Path("runs/bench"))
    options = parser.parse_args()
    # Every process started from here inherits these cores, and sizes its thread pools by them.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    options.output.mkdir(parents=True, exist_ok=True)
    if options.passages:
        results = run_passages(options.data, options.requests)
    else:
        results = run(
            options.data, options.models, options.quick, options.requests, options.against
        )
    (options.output / "speed.json").write_text(json.dumps(results, indent=2) + "\n")
    if not options.passages:
        report.draw(results, options.output / "speed.png")
    (options.output / "speed.md").write_text(report.tables(results) + "\n")
    print(report.tables(results), json.dumps(results["summary"], indent=2), sep="\n\n")


if __name__ == "__main__":
    with shown():
        main()
