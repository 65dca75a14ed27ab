"""The models of the table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from benchmarks.datasets import DATASETS
from benchmarks.speed.cases import MIXED
from benchmarks.speed.systems import ENGINE, PRETRAINED, WORD_OVERLAP, System

MS_MARCO, NLI = "cross-encoder/ms-marco-MiniLM-L6-v2", "cross-encoder/nli-MiniLM2-L6-H768"
TEACHERS = {"wikiqa": MS_MARCO, "snli": NLI, "sick": NLI}
_BASE = {"preset": "base"}


@dataclass(frozen=True)
class Row:
    """`settings` are a config for `Matcher.train`, and `cost` is what to time for the row.

    A rival's `settings` name its model for each language. `labels` limits the training pairs.
    """

    title: str
    cost: System | None
    kind: Literal["overlap", "trained", "distilled", "teacher", "pretrained", "rival"] = "trained"
    settings: Mapping[str, Any] = field(default_factory=dict)
    datasets: tuple[str, ...] = tuple(DATASETS)
    seeds: int = 1
    labels: int | None = None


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
    "paper": Row("The paper's RE2", _timed("scitail", ENGINE), settings=_slow("scitail")),
    "fast": Row("`fast`", _timed("fast", ENGINE), settings={"preset": "fast"}, seeds=3),
    "base": Row("`base`", _timed("base", ENGINE), settings=_BASE, seeds=3),
    "pretrained": Row(
        "Pretrained (the default)", _timed(PRETRAINED, ENGINE), "pretrained", seeds=3
    ),
    "distilled": Row(
        "`base` distilled", _timed("base", ENGINE), "distilled", _BASE, ("wikiqa", "snli"), seeds=3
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

TFIDF, FEW = "tf-idf", 300
# The table by number of labels, whose metrics need no threshold.
BY_LABELS = {"stsb": "spearman", "quora": "auc", "wikiqa": "mrr", "lcqmc": "auc"}
_RIVALS = {
    "tfidf": ("TF-IDF", {"en": TFIDF, "zh": TFIDF}),
    "tinybert": ("TinyBERT-L2", {"en": "cross-encoder/ms-marco-TinyBERT-L2-v2"}),
    "minilm-bi": (
        "MiniLM bi-encoder",
        {
            "en": "sentence-transformers/all-MiniLM-L6-v2",
            "zh": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        },
    ),
    "minilm-cross": ("MiniLM-L6 cross-encoder", {"en": MS_MARCO}),
}


def _with_labels(labels: int | None) -> dict[str, Row]:
    suffix, seeds = "all" if labels is None else labels, 3 if labels else 1
    ours = Row("Pretrained RE2", None, "pretrained", {}, tuple(BY_LABELS), seeds, labels)
    rows = {f"pretrained-{suffix}": ours}
    for name, (title, models) in _RIVALS.items():
        datasets = tuple(one for one in BY_LABELS if DATASETS[one].language in models)
        rows[f"{name}-{suffix}"] = Row(title, None, "rival", models, datasets, seeds, labels)
    return rows


LABELLED = _with_labels(0) | _with_labels(FEW) | _with_labels(None)
ROWS = MODELS | ABLATIONS | LABELLED
