"""Whether a similarity model sees one changed thing: `python -m pretraining.probes MODEL…`.

A probe is a text, another wording of it, and a near copy that means something else. These are for
choosing among models, so training leaves out the words that they swap.
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

from re2_keras.data.pair import Texts
from re2_keras.engine.engine import Engine
from re2_keras.model_folder.stored_model import read_model


class Probe(NamedTuple):
    kind: str
    text: str
    same: str
    different: str


def probes(language: str) -> list[Probe]:
    path = Path(__file__).parent / "words" / f"{language}-probes.txt"
    return [Probe(*line.split(" | ")) for line in path.read_text("utf-8").splitlines()]


def held_out_swaps(language: str) -> set[Texts]:
    """The words that the probes of opposites and abbreviations put for each other."""
    swaps = set()
    for probe in probes(language):
        if probe.kind in ("opposite", "abbreviation"):
            swaps |= {_swap(probe.text, other) for other in (probe.same, probe.different)}
    return swaps


def passed(model: str, language: str) -> dict[str, list[bool]]:
    """For each kind's probes, whether the other wording scores above the near copy."""
    engine, results = Engine(read_model(model)), dict[str, list[bool]]()
    for kind, text, same, different in probes(language):
        high, low = engine.outputs([text, text], [same, different])["score"]
        results.setdefault(kind, []).append(bool(high > low))
    return results


def _swap(first: str, second: str) -> Texts:
    one, other = (re.findall(r"[a-z]+ ?|.", f"{text.lower()} ") for text in (first, second))
    for end in (0, -1):
        while one and other and one[end] == other[end]:
            del one[end], other[end]
    return "".join(one).strip(), "".join(other).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--language", choices=("en", "zh"), default="en")
    options = parser.parse_args()
    for model in options.models:
        results = passed(model, options.language)
        results["all"] = [one for some in results.values() for one in some]
        print(model, *(f"{kind} {sum(x)}/{len(x)}" for kind, x in results.items()), sep="  ")


if __name__ == "__main__":
    main()
