"""Prints a command's results on standard output."""

from pathlib import Path
from typing import TYPE_CHECKING

from re2_keras.data.pair import Pair
from re2_keras.data.writer import Answers, match_record, to_json, write_predictions
from re2_keras.utils.console import printable, say

if TYPE_CHECKING:
    from re2_keras.audit.evidence import Evidence
    from re2_keras.results import Match


def deliver(answers: Answers, output: Path | None, as_json: bool, *, with_id: bool) -> None:
    """To the file if there is one, and else to standard output."""
    if output is None:
        for pair, match in answers:
            print_match(pair, match, as_json, with_id=with_id)
    else:
        count = write_predictions(answers, output, as_json, with_id=with_id)
        say(f"Wrote {count:,} results to {output}.")


def print_match(pair: Pair, match: "Match", as_json: bool, *, with_id: bool = False) -> None:
    if as_json:
        print(to_json(match_record(pair, match, with_id=with_id)))
        return
    parts = [_on_one_line(pair.id or "")] if with_id else []
    if match.label is not None:
        parts.append(f"{match.label} ({match.confidence:.1%})")
    if match.score is not None:
        parts.append(f"score {match.score:.3f}")
    texts = " | ".join(map(_on_one_line, (pair.text_a, pair.text_b)))
    print(printable("  ".join([*parts, texts])))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def print_metrics(evidence: "Evidence | None", as_json: bool) -> None:
    if as_json:
        print(to_json(evidence.metrics if evidence else {}))
    elif evidence:
        print(*evidence.table(), sep="\n")
