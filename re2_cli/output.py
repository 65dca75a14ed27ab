"""Results on standard output, for people or as JSON."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from re2_core.console import printable
from re2_core.pairs.pair import Pair

if TYPE_CHECKING:
    from re2_core.results import Match


def match_record(pair: Pair, match: "Match", *, with_id: bool = False) -> dict[str, Any]:
    fields = {name: value for name, value in vars(match).items() if value is not None}
    identity = {"id": pair.group} if with_id else {}
    return {**identity, "text_a": pair.text_a, "text_b": pair.text_b, **fields}


def to_json(record: Mapping[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    # Escaped, a lone surrogate can be written and a Unicode line break cannot split the line.
    return line if line.isprintable() else json.dumps(record)


def print_match(pair: Pair, match: "Match", as_json: bool, *, with_id: bool = False) -> None:
    if as_json:
        print(to_json(match_record(pair, match, with_id=with_id)))
        return
    parts = [_on_one_line(pair.group or "")] if with_id else []
    if match.label is not None:
        parts.append(f"{match.label} ({match.confidence:.1%})")
    if match.score is not None:
        parts.append(f"score {match.score:.3f}")
    texts = " | ".join(map(_on_one_line, (pair.text_a, pair.text_b)))
    print(printable("  ".join([*parts, texts])))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def print_metrics(metrics: Mapping[str, float], as_json: bool) -> None:
    if as_json:
        print(to_json(metrics))
        return
    for name, value in metrics.items():
        print(f"{name:<18}{value:.4f}")
