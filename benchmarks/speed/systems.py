"""What is measured. Each system has a process of its own, so that its memory is its own."""

import math
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.checkout import process_in
from benchmarks.speed.cases import MIXED, ONE, PAPER, PASSAGES, RANKING, TRAINING, Request
from benchmarks.speed.peer import PEERS, PRECISIONS, Peer, Plan
from re2_keras.audit.word_overlap import overlap_scores
from re2_keras.data.pair import Pair
from re2_keras.presets import PRESETS
from re2_keras.pretrained.names import is_name
from re2_keras.utils.imports import import_tensorflow
from re2_serving.startup import THREADS_PER_OP

INFERENCE = (ONE, MIXED, RANKING, PAPER)
WORD_OVERLAP = "word overlap"
# Through `Matcher`. A model with no form is its SavedModel.
ENGINE = "engine"
# Another checkout's SavedModel, or its training step.
BEFORE = "before"
PRETRAINED = "rerank-en"


class System(NamedTuple):
    model: str
    form: str = ""
    cases: tuple[str, ...] = INFERENCE

    @property
    def name(self) -> str:
        return f"{self.model} {self.form}".strip()

    @property
    def is_exported(self) -> bool:
        if is_name(self.model):
            return not self.form
        return self.model in PRESETS | PEERS and TRAINING not in self.cases

    def location(self, exports: Path) -> Path:
        """Its files in `exports`, or a pretrained model's name."""
        is_installed = is_name(self.model) and not self.is_exported
        return Path(self.model) if is_installed else exports / self.name


# In each case, the faster of its two precisions.
PEER_TO_BEAT = "TinyBERT-L2"
RERANKERS = [
    *(System(PEER_TO_BEAT, precision, (*INFERENCE, *PASSAGES)) for precision in PRECISIONS),
    System(PRETRAINED, ENGINE, (*INFERENCE, *PASSAGES)),
    System(PRETRAINED, cases=(*INFERENCE, *PASSAGES)),
]
HEADLINE = [*RERANKERS, System("similarity-en", ENGINE), System("fast", ENGINE), System("fast")]
SYSTEMS = [
    *HEADLINE,
    System("MiniLM-L6", "int8"),
    *(System(preset, ENGINE) for preset in ("base", "scitail")),
    System("base"),
    *(System(preset, form) for preset in ("fast", "base") for form in ("bfloat16", "onnx")),
    *(System("scitail", form, (ONE, MIXED, PAPER)) for form in ("", "bfloat16", "padded")),
    System("esim", cases=(ONE, MIXED, PAPER)),
]
TRAINERS = [
    System(model, form, (TRAINING,))
    for model, form in [
        ("fast", ""),
        ("base", ""),
        ("base", "bfloat16"),
        ("base", "xla"),
        ("scitail", ""),
        ("scitail", "padded"),
    ]
]

_WARM_UP_SECONDS = 0.7
# After a pause, a virtual CPU needs some milliseconds to get up to speed, and the caches to refill.
_WAKING_SECONDS = 0.01
# ONNX Runtime's threads spin for a while after a call, which must not slow the next system.
_SPINNING_SECONDS = 0.05

_answer: Callable[[Request], Any]


class Worker:
    def __init__(self, system: System, exports: Path, checkout: Path | None = None) -> None:
        self._process = process_in(checkout if system.form == BEFORE else None)
        self._process.submit(_load, system, system.location(exports)).result()

    def warm_up(self, requests: list[Request]) -> Plan | None:
        """Returns the plan that the peer chose for such requests."""
        return self._process.submit(_warm_up, requests).result()

    def milliseconds(self, requests: list[Request], warm_up: Sequence[Request] = ()) -> list[float]:
        return self._process.submit(_take_turn, requests, warm_up).result()

    def close(self) -> float:
        """Returns the process's peak memory in MB."""
        with self._process:
            return self._process.submit(_peak_megabytes).result()


def _load(system: System, export: Path) -> None:
    global _answer
    threads = len(os.sched_getaffinity(0))
    if system.model in PEERS:
        _answer = Peer(export, threads)
    elif system.form == ENGINE:
        from re2_keras import Matcher

        _answer = Matcher.load(export).predict
    elif system.model == WORD_OVERLAP:
        _answer = _word_overlap
    elif system.form == "teacher":
        import_tensorflow()
        from re2_keras.distill.cross_encoder import CrossEncoder

        _answer = CrossEncoder(system.model).logits
    elif system.form == "onnx":
        from examples.onnx_runtime import OnnxMatcher

        _answer = OnnxMatcher(export, threads).predict
    else:
        import_tensorflow()
        from benchmarks.speed.tensorflow_models import saved_model, trainer

        # The padded graph has no chunks to run side by side, so it does best with all threads.
        threads_per_op = threads if system.form == "padded" else THREADS_PER_OP
        if system.is_exported:
            _answer = saved_model(export, threads_per_op)
        else:
            _answer = trainer(system.model, system.form)


def _word_overlap(pairs: Request) -> np.ndarray:
    return overlap_scores([Pair("a", "a")], np.ones(1), [Pair(*pair) for pair in pairs])


def _warm_up(requests: list[Request]) -> Plan | None:
    _time(requests, _WARM_UP_SECONDS)
    time.sleep(_SPINNING_SECONDS)
    return _answer.tune(requests[0]) if isinstance(_answer, Peer) else None


def _take_turn(requests: list[Request], warm_up: Sequence[Request]) -> list[float]:
    _time(warm_up, _WAKING_SECONDS)
    milliseconds = _time(requests)
    time.sleep(_SPINNING_SECONDS)
    return milliseconds


def _time(requests: Sequence[Request], limit: float = math.inf) -> list[float]:
    milliseconds = []
    for pairs in requests:
        started = time.perf_counter()
        _answer(pairs)
        milliseconds.append(1000 * (time.perf_counter() - started))
        if sum(milliseconds) > 1000 * limit:
            break
    return milliseconds


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
