"""From 50,000 entries to 500,000, on the pretraining corpus and the pretrained model."""

import gzip
import random
import time

import numpy as np
import pytest

from re2_keras.search.scoring import Searcher
from re2_keras.search.stored_index import read_index
from tests.acceptance.usage import measure

pytestmark = pytest.mark.acceptance

SIZES = (50_000, 500_000)
MOST_MEGABYTES = 4000


@pytest.fixture(scope="module")
def texts(shared_data):
    files = sorted((shared_data / "corpus/texts/en").glob("*.gz"))
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    short = sorted({" ".join(line.decode().split()) for line in lines if 10 < len(line) < 160})
    return random.Random(0).sample(short, SIZES[1] + 300)


@pytest.fixture(scope="module")
def files(texts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("collections")
    for size in SIZES:
        (folder / f"{size}.txt").write_text("\n".join(["text", *texts[:size], ""]))
    return [folder / f"{size}.txt" for size in SIZES]


@pytest.fixture(scope="module")
def indexing(files):
    return [measure("index", file, "-o", file.with_suffix("")) for file in files]


def test_indexing_grows_almost_linearly(indexing):
    _, seconds, megabytes = zip(*indexing, strict=True)
    assert seconds[1] <= 15 * seconds[0]
    assert megabytes[1] < MOST_MEGABYTES


def test_a_query_stays_quick_and_the_shortlist_complete(indexing, files, texts):
    queries, medians, recalls = texts[SIZES[1] :], [], []
    for file in files:
        searcher, seconds = read_index(file.with_suffix(""), threads=1).searcher, []
        for query in queries:
            start = time.process_time()
            searcher.results([query], 5, 0)
            seconds.append(time.process_time() - start)
        exact = Searcher(searcher.comparer, searcher.scoring, searcher.entries).nearest(queries, 10)
        found = searcher.nearest(queries, searcher.scoring.shortlist)
        recalls.append(
            np.mean([np.isin(a.rows, b.rows) for a, b in zip(exact, found, strict=True)])
        )
        medians.append(np.median(seconds))
        print(f"{file.stem}: {1000 * medians[-1]:.2f} ms a query, recall {recalls[-1]:.3f}")
    assert medians[1] <= 3 * medians[0]
    assert min(recalls) >= 0.95


def test_dedupe_grows_almost_linearly(files, tmp_path):
    output = tmp_path / "out.jsonl"
    _, seconds, megabytes = zip(*(measure("dedupe", f, "-o", output) for f in files), strict=True)
    with output.open() as lines:
        assert sum(1 for _ in lines) == SIZES[1]
    assert seconds[1] <= 15 * seconds[0]
    assert megabytes[1] < MOST_MEGABYTES
