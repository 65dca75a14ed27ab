"""Test accuracy, with no flags, on what real bots meet: typos, other languages, off-topic talk."""

import argparse
import csv
import gzip
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from re2_keras import Index, Matcher
from re2_keras.data.collection import Collection

Rows = Iterator[tuple[str, float]]

LANGUAGES = {"es": "Spanish", "de": "German", "ja": "Japanese"}
FAQ_SIZE = 12


def labelled(file: Path) -> list[tuple[str, str | None]]:
    rows = Collection(file)
    return list(zip(rows.texts, rows.labels, strict=True))


def right_answers(index: Index, queries: Sequence[tuple[str, str | None]]) -> float:
    results = index.search_many([query for query, _ in queries], top_k=1)
    return float(
        np.mean([r.label == label for r, (_, label) in zip(results, queries, strict=True)])
    )


def typos(data: Path) -> Rows:
    index = Index.build(data / "banking77/train-10.tsv")
    index.threshold = 0
    for title, file in ("with typos", "test-typos.tsv"), ("clean", "test.tsv"):
        yield f"BANKING77 {title}, top-1", right_answers(index, labelled(data / "banking77" / file))


def shop(data: Path, model: Matcher | None = None) -> Rows:
    index = Index.build(data / "hint3/train.csv", model=model)
    rows = labelled(data / "hint3/test.csv")
    queries = [(text, None if label == "NO_NODES_DETECTED" else label) for text, label in rows]
    yield f"HINT3 {'trained' if model else 'untrained'}, right", right_answers(index, queries)


def trained(data: Path) -> Rows:
    return shop(data, Matcher.train(data / "hint3/train.csv"))


def languages(data: Path) -> Rows:
    for code, name in LANGUAGES.items():
        with gzip.open(
            data / f"stsb-translated/{code}-test.csv.gz", "rt", encoding="utf-8"
        ) as file:
            pairs = list(csv.reader(file))
        texts = list(dict.fromkeys(second for _, second, _ in pairs))
        index, ids = Index.build(texts), {text: str(at) for at, text in enumerate(texts, 1)}
        index.threshold = 0
        queries = [(first, ids[second]) for first, second, score in pairs if float(score) >= 4]
        yield f"{name}, top-1", right_answers(index, queries)


def small(data: Path) -> Rows:
    with gzip.open(data / "qbqtc/test.jsonl.gz", "rt", encoding="utf-8") as file:
        chinese = [json.loads(line)["query"] for line in islice(file, 1000)]
    english = Collection(data / "clinc150/out-of-scope-test.txt").texts
    for name, entries, off_topic in (
        ("English", data / "banking77/train-10.tsv", english),
        ("Chinese", data / "cic/train-5.tsv", chinese),
    ):
        firsts: dict[str | None, str] = {}
        for text, label in labelled(entries):
            firsts.setdefault(label, text)
        queries, found = labelled(entries.with_name("test.tsv")), []
        for start in range(0, len(firsts) - FAQ_SIZE + 1, FAQ_SIZE):
            labels = list(firsts)[start : start + FAQ_SIZE]
            index = Index.build([{"text": firsts[label], "intent": label} for label in labels])
            asked = [(text, None) for text in off_topic], [q for q in queries if q[1] in labels]
            found.append([right_answers(index, some) for some in asked])
        away, right = np.mean(found, axis=0)
        yield f"Small {name} FAQs, off-topic turned away", away
        yield f"Small {name} FAQs, right", right


def main() -> None:
    parts = {part.__name__: part for part in (typos, shop, trained, languages, small)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public data sets' folder")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        for title, value in parts[name](options.data):
            print(f"| {title} | {value:.3f} |", flush=True)


if __name__ == "__main__":
    main()
