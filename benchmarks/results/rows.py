"""The models of the table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from benchmarks.datasets import DATASETS
from benchmarks.speed.cases import MIXED
from benchmarks.speed.systems import WORD_OVERLAP, System

MS_MARCO, NLI = "cross-encoder/ms-marco-MiniLM-L6-v2", "cross-encoder/nli-MiniLM2-L6-H768"
TEACHERS = {"wikiqa": MS_MARCO, "snli": NLI, "sick": NLI}


@dataclass(frozen=True)
class Row:
    """`settings` are a config for `Matcher.train`, and `cost` is what to time for the row."""

    title: str
    cost: System | None
    kind: Literal["overlap", "trained", "distilled", "teacher"] = "trained"
    settings: Mapping[str, Any] = field(default_factory=dict)
    datasets: tuple[str, ...] = tuple(DATASETS)
    seeds: int = 1


def _timed(model: str, form: str = "") -> System:
    return System(model, form, (MIXED,))


def _slow(preset: str) -> dict[str, Any]:
    return {"preset": preset, "training": {"patience": 2}}


def _ablation(title: str, **model: Any) -> Row:
    whole = {"num_blocks": 3, "soft_match": False, "alignment": "projected"}
    settings = {"preset": "fast", "model": whole | model}
    return Row(title, None, settings=settings, datasets=("sick",))


MODELS = {
    "overlap": Row("Word overlap", _timed(WORD_OVERLAP), "overlap"),
    "esim": Row("ESIM", _timed("esim"), settings=_slow("esim")),
    "paper": Row("The paper's RE2", _timed("scitail"), settings=_slow("scitail")),
    "fast": Row("`fast`", _timed("fast"), settings={"preset": "fast"}, seeds=3),
    "base": Row("`base`", _timed("base"), seeds=3),
    "distilled": Row(
        "`base` distilled", _timed("base"), "distilled", datasets=("wikiqa", "snli"), seeds=3
    ),
    # The peer is this teacher, in the fastest form that we know.
    "ms-marco": Row(
        "MS MARCO teacher", _timed("MiniLM-L6", "int8"), "teacher", datasets=("wikiqa",)
    ),
    "nli": Row("NLI teacher", _timed(NLI, "teacher"), "teacher", datasets=("sick", "snli")),
}
ABLATIONS = {
    "whole": _ablation("Three blocks, with every part"),
    "plain-residual": _ablation("Plain residual", residual="plain"),
    "no-residual": _ablation("No residual", residual="none"),
    "simple-fusion": _ablation("Simple fusion", fusion="simple"),
    "identity-alignment": _ablation("Identity alignment", alignment="identity"),
    "simple-prediction": _ablation("Simple prediction", prediction="simple"),
}
ROWS = MODELS | ABLATIONS
