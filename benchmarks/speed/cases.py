"""The requests that every system answers."""

import csv
import gzip
import json
import random
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from re2_keras.data.layouts.beir import read_corpus
from re2_keras.data.reader import PairReader

Request = list[tuple[str, str]]

PUBLIC_FILES = (
    "wikiqa/WikiQA-test.txt",
    "quora/test.txt",
    "snli/snli_1.0_test.jsonl.gz",
    "stsb/sts-test.csv",
)
SAMPLE = Path(__file__).parents[2] / "examples" / "support" / "train.tsv"

ONE, MIXED, RANKING, PAPER = "one pair", "128 mixed pairs", "1 query x 100", "8 pairs of 20 tokens"
TRAINING = "training step, 128 pairs"
SHORT, LONG = "1 query x 50 short passages", "1 query x 50 long passages"
# Each one's data set, and about how many words its passages have.
PASSAGES = {SHORT: ("msmarco", 57), LONG: ("scifact", 240)}
_CANDIDATES = "bm25-top50.tsv.gz"

REQUESTS = 20
_TRAINING_STEPS = 8


def find_files(data: Path) -> list[Path]:
    files = [data / name for name in PUBLIC_FILES]
    return files if all(file.exists() for file in files) else [SAMPLE]


def make_cases(
    files: list[Path], vocabulary: set[str], seed: int, requests: int = REQUESTS
) -> dict[str, list[Request]]:
    """Each mixed request takes equally from every file, in no order."""
    choose = random.Random(seed)
    sources = [[(pair.text_a, pair.text_b) for pair in PairReader(file)] for file in files]

    def mixed(size: int) -> Request:
        return choose.sample(
            [choose.choice(source) for source in islice(cycle(sources), size)], size
        )

    def ranking() -> Request:
        rows = choose.sample(sources[0], 100)
        return [(rows[0][0], candidate) for _, candidate in rows]

    words = (word for pair in mixed(20_000) for word in " ".join(pair).lower().split())
    whole_tokens = (word for word in words if word in vocabulary)

    def twenty_tokens() -> str:
        return " ".join(islice(whole_tokens, 20))

    batches = [mixed(128) for _ in range(requests)]
    return {
        ONE: [[pair] for pair in mixed(10 * requests)],
        MIXED: batches,
        RANKING: [ranking() for _ in range(requests)],
        PAPER: [[(twenty_tokens(), twenty_tokens()) for _ in range(8)] for _ in range(requests)],
        TRAINING: batches[:_TRAINING_STEPS],
    }


def make_passage_cases(data: Path, requests: int = REQUESTS) -> list[dict[str, list[Request]]]:
    """Those to time, and others to rehearse with. Each is a query with its top 50 by BM25."""
    timed, rehearsed = {}, {}
    for case, (name, words) in PASSAGES.items():
        is_here = (data / name / _CANDIDATES).exists()
        found = _retrieved(data / name) if is_here else _joined(words, 2 * requests)
        random.Random(0).shuffle(found)
        timed[case], rehearsed[case] = found[::2][:requests], found[1::2][:REQUESTS]
    return [timed, rehearsed]


def _retrieved(folder: Path) -> list[Request]:
    documents, requests = dict(read_corpus(folder, None)), defaultdict(list)
    rows = map(json.loads, (folder / "queries.jsonl").read_bytes().splitlines())
    queries = {row["_id"]: row["text"] for row in rows}
    with gzip.open(folder / _CANDIDATES, "rt") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            requests[row["query-id"]].append(
                (queries[row["query-id"]], documents[row["corpus-id"]])
            )
    return list(requests.values())


def _joined(words: int, requests: int) -> list[Request]:
    """Without the public data, passages are the sample's sentences end to end."""
    choose, texts = random.Random(0), [pair.text_b for pair in PairReader(SAMPLE)]

    def passage() -> str:
        return " ".join(" ".join(choose.choices(texts, k=words)).split()[:words])

    queries = choose.choices(texts, k=max(requests, REQUESTS))
    return [[(query, passage()) for _ in range(50)] for query in queries]
