"""The requests that every system answers."""

import random
from itertools import cycle, islice
from pathlib import Path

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
