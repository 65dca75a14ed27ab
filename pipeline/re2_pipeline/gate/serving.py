"""Loads an export in a fresh process, and holds its answers against the model's."""

import json
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.errors import RE2Error
from re2_keras.inference.predictor import Predictor
from re2_keras.inference.trained_model import load_trained_model
from re2_keras.results import TOP_K
from re2_keras.search.scoring import Searcher
from re2_pipeline.data.faq import index_of
from re2_pipeline.gate.checks import Check

_MOST_DIFFERENCE = 1e-3
_SECONDS = 900
_HARD_PAIRS = (
    Pair("", ""),
    Pair("怎么reset我的密码？", "word " * 5000),
    Pair("Where is my order?", "?"),
)


def check_export(model: Path, export: Path, pairs: Sequence[Pair] = ()) -> Check:
    texts_a, texts_b = unzip_texts([*pairs, *_HARD_PAIRS])
    expected = Predictor(load_trained_model(model)).outputs(texts_a, texts_b)
    output = "probabilities" if "probabilities" in expected else "score"
    try:
        probe = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("export_probe.py"), export, output],
            input=json.dumps({"text_a": texts_a, "text_b": texts_b}),
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RE2Error(f"The export did not answer in {_SECONDS} seconds. Run again.") from None
    # The machine's fault, as when it is out of memory, so no verdict on the model is cached.
    if probe.returncode == -signal.SIGKILL:
        raise RE2Error("The process that loaded the export was killed. Run again.")
    if probe.returncode:
        print(probe.stderr, file=sys.stderr)
        cause = probe.stdout.strip() or f"exit status {probe.returncode}"
        return _check(None, f"a fresh process could not run the export ({cause:.300})")
    by_signature = json.loads(probe.stdout)
    best_scores, answers = by_signature.pop("search", []), np.array(list(by_signature.values()))
    if not (np.isfinite(answers).all() and np.isfinite(best_scores).all()):
        return _check(None, "the export's answers are not all finite")
    difference = np.abs(answers - expected[output]).max() / max(1, np.abs(expected[output]).max())
    if index := index_of(model):
        if not best_scores:
            return _check(None, "the export cannot search")
        scores = dict(zip(texts_a, best_scores, strict=True))
        difference = max(difference, _difference_in_search(index.exportable(), scores))
    return _check(float(difference), "between the export in a fresh process and the model")


def _difference_in_search(own: Searcher, scores: dict[str, float]) -> float:
    """`scores` has the export's best for each query."""
    exact = Searcher(own.comparer, own.scoring, own.entries)
    # The steps that an export has: it corrects no typo, and spells only what the model reads.
    queries = [query for query in scores if query.strip() and own.comparer.is_spelled_by_ids(query)]
    found = exact.judge(queries, exact.nearest(queries, own.scoring.shortlist), TOP_K)
    differences = sorted(
        abs(best.scores[0] - scores[query]) for query, best in zip(queries, found, strict=True)
    )
    # Rounding can swap the last entry of a shortlist, so one query of several may differ.
    return float(differences[-2 if len(differences) > len(_HARD_PAIRS) else -1])


def _check(difference: float | None, reason: str) -> Check:
    return Check(
        name="serving",
        metric="difference",
        value=difference,
        needs=_MOST_DIFFERENCE,
        at_most=True,
        reason=reason,
        passed=difference is not None and difference <= _MOST_DIFFERENCE,
    )
