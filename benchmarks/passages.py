"""Measures reranking and document search on public sets, beside BM25 and two cross-encoders."""

import argparse
import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.datasets import DATASETS
from re2_keras import Index, Matcher
from re2_keras.data.layouts.beir import read_corpus
from re2_keras.data.pair import Texts
from re2_keras.search.retrieval import BASELINE, NDCG, measures
from re2_keras.tasks import metrics
from re2_keras.utils.files import cache_folder

BM25 = "BM25"
# Each system's model for English and for Chinese.
SYSTEMS = {
    BM25: {},
    "TinyBERT-L2": {"en": "cross-encoder/ms-marco-TinyBERT-L2-v2"},
    "MiniLM-L6": {"en": "cross-encoder/ms-marco-MiniLM-L6-v2"},
    "RE2@1": {"en": "rerank-en@1", "zh": "rerank-zh@1"},
    "RE2": {"en": "rerank-en", "zh": "rerank-zh"},
}


@dataclass(frozen=True)
class Reranking:
    """`judge` turns the pairs' scores into the set's metric. `bm25` is the order given, if any."""

    pairs: Sequence[Texts]
    judge: Callable[[np.ndarray], float]
    language: str = "en"
    bm25: np.ndarray | None = None

    def measure(self, system: str) -> float | None:
        if system == BM25:
            return None if self.bm25 is None else self.judge(self.bm25)
        model = SYSTEMS[system].get(self.language)
        return self.judge(_scores(model, self.pairs)) if model else None


def top_50(folder: Path, split: str) -> Reranking:
    documents, grades = dict(read_corpus(folder, None)), defaultdict[str, dict[str, float]](dict)
    queries = {row["_id"]: row["text"] for row in map(json.loads, _lines(folder / "queries.jsonl"))}
    for query, document, grade in map(str.split, _lines(folder / f"qrels/{split}.tsv")[1:]):
        if float(grade) > 0:
            grades[query][document] = float(grade)
    rows = [row for row in map(str.split, _lines(folder / "bm25-top50.tsv.gz")) if row[0] in grades]

    def ndcg(scores: np.ndarray) -> float:
        ranked: dict[str, list[str]] = {query: [] for query in grades}
        for row in np.argsort(-scores, kind="stable"):
            ranked[rows[row][0]].append(rows[row][1])
        return float(np.mean([measures(ids, grades[query])[NDCG] for query, ids in ranked.items()]))

    pairs = [(queries[query], documents.get(document, "")) for query, document, _ in rows]
    return Reranking(pairs, ndcg, bm25=-np.arange(len(rows)))


def wikiqa(data: Path, split: str) -> Reranking:
    pairs = DATASETS["wikiqa"].read(data, split) or []
    truth, questions = np.array([pair.label for pair in pairs], float), [p.text_a for p in pairs]
    return Reranking(
        [(pair.text_a, pair.text_b) for pair in pairs],
        lambda scores: metrics.ranking_metrics(truth, scores, questions)["mrr"],
    )


def qbqtc(data: Path) -> Reranking:
    rows = list(map(json.loads, _lines(data / "qbqtc/test.jsonl.gz")))
    truth = np.array([row["label"] for row in rows], float)
    return Reranking(
        [(row["query"], row["title"]) for row in rows],
        lambda scores: metrics.regression_metrics(truth, scores)["spearman"],
        "zh",
    )


def whole_corpus(folder: Path, split: str) -> Callable[[str], float | None]:
    found = cache(lambda: Index.build(folder).evaluate(folder, split=split))
    names = {BM25: BASELINE + NDCG, "RE2": NDCG}
    return lambda system: found()[names[system]] if system in names else None


def _scores(model: str, pairs: Sequence[Texts]) -> np.ndarray:
    if not model.startswith("cross-encoder/"):
        return np.array([match.score for match in Matcher.load(model).predict(pairs)])
    from pretraining.teachers import Teacher

    return Teacher(model, Path(cache_folder(), "rivals"), max_length=512)(pairs)[:, 0].astype(float)


def _lines(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().strip().split("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public data sets' folder")
    parser.add_argument("--dev", action="store_true", help="only the sets to choose a model on")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--no-index", action="store_true", help="only reranking")
    options = parser.parse_args()
    data, split = options.data, "dev" if options.dev else "test"
    corpora = {"SciFact": data / "scifact"} | (
        {} if options.dev else {"Cranfield": data / "cranfield"}
    )
    rerankings = {name: partial(top_50, folder, split) for name, folder in corpora.items()}
    rerankings["MS MARCO"] = partial(top_50, data / "msmarco", "dev")
    rows = {f"{name}, nDCG@10": read().measure for name, read in rerankings.items()}
    rows["WikiQA, MRR"] = wikiqa(data, split).measure
    if not options.dev:
        rows["QBQTC, Spearman"] = qbqtc(data).measure
    for name, folder in () if options.no_index else corpora.items():
        rows[f"An index of {name}, nDCG@10"] = whole_corpus(folder, split)

    print(f"| | {' | '.join(options.systems)} |\n{'|---' * (len(options.systems) + 1)}|")
    for title, measure in rows.items():
        cells = ("" if value is None else f"{value:.3f}" for value in map(measure, options.systems))
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
