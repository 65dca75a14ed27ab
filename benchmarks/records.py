"""Measures `dedupe` with no flags, beside TF-IDF, and Splink and SemHash if they are installed.

The public tables give F1. `sellers/NAME` is one table of titles and sellers, made from the two
sides of a public table or invented. `texts` times 100,000 short texts from the corpus.
"""

import argparse
import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.listings import KINDS, listings
from pretraining.corpus import Corpus, unique
from re2_keras import dedupe
from re2_keras.data.pair import ReadOptions
from re2_keras.records.clusters import components
from re2_keras.records.job import Job

TABLES = ("chicago", "febrl3", "cora", "abt-buy", "amazon-google", "dblp-acm")
SELLERS = tuple(f"sellers/{name}" for name in ("abt-buy", "amazon-google", *KINDS))
_TEXTS = 100_000
# What a user of Splink would write: columns with typos, columns without, and blocking rules.
_SPLINK = {
    "chicago": (
        ["Site_name", "Address"],
        ["Zip", "Phone"],
        ["Phone", "Address", "Site_name", "Zip"],
    ),
    "febrl3": (
        ["given_name", "surname", "address_1", "suburb", "date_of_birth", "soc_sec_id"],
        ["street_number", "postcode", "state"],
        ["date_of_birth", "postcode", "soc_sec_id", "given_name", "surname"],
    ),
}
_ROUNDS, _QUESTIONS = 5, 20


@dataclass(frozen=True)
class Task:
    """`frames` are one table or two. Rows are numbered through both."""

    name: str
    frames: list[pd.DataFrame]
    entities: list[str]
    matches: set[tuple[int, int]]

    @classmethod
    def read(cls, folder: Path) -> "Task":
        def read(name: str) -> pd.DataFrame:
            return pd.read_csv(folder / f"{name}.csv.gz", dtype=str, keep_default_na=False)

        truth = read("truth")
        if "entity" in truth:
            table = read("table")
            entities = table["id"].map(truth.set_index("id")["entity"]).tolist()
            return cls(folder.name, [table], entities, set())
        left, right = read("left"), read("right")
        a = pd.Index(left["id"]).get_indexer(truth["left_id"])
        b = pd.Index(right["id"]).get_indexer(truth["right_id"]) + len(left)
        return cls(folder.name, [left, right], [], set(zip(a.tolist(), b.tolist(), strict=True)))

    @classmethod
    def of_sellers(cls, folder: Path) -> "Task":
        """Of a public table, each side's rows go to four sellers of its own, by chance."""
        if folder.name in KINDS:
            rows, entities = listings(folder.name, families=80, seed=1)
        else:
            task, rng = cls.read(folder), random.Random(0)
            rows = [
                {"title": title, "seller": rng.choice(sellers) * 4}
                for frame, sellers in zip(task.frames, ("abcd", "efgh"), strict=True)
                for title in frame.iloc[:, 1]
            ]
            firsts = {right: left for left, right in task.matches}
            entities = [str(firsts.get(row, row)) for row in range(len(rows))]
        return cls("sellers", [pd.DataFrame(rows).reset_index(names="id")], entities, set())

    def texts(self) -> list[list[str]]:
        """Without a seller, which would only mislead a rival."""
        frames = (frame.drop(columns=["id", "seller"], errors="ignore") for frame in self.frames)
        return [[" ".join(row) for row in frame.to_numpy()] for frame in frames]

    def are_same(self, a: int, b: int) -> bool:
        return self.entities[a] == self.entities[b] if self.entities else (a, b) in self.matches

    def f1(self, found: np.ndarray) -> float:
        """`found` is each row's cluster; or, between two tables, each left row's match or -1."""
        if self.entities:
            right = _pairs(zip(found.tolist(), self.entities, strict=True))
            return 2 * right / (_pairs(found.tolist()) + _pairs(self.entities))
        pairs = {(row, match) for row, match in enumerate(found.tolist()) if match >= 0}
        return 2 * len(pairs & self.matches) / (len(pairs) + len(self.matches))

    def best_f1(self, cosines: np.ndarray) -> float:
        """Of the first table's rows with the last's, at the best threshold in hindsight."""
        thresholds = np.arange(0.1, 1, 0.01)
        if not self.entities:
            matches, scores = cosines.argmax(axis=1) + len(cosines), cosines.max(axis=1)
            return max(self.f1(np.where(scores >= least, matches, -1)) for least in thresholds)
        distances = squareform((1 - cosines).clip(0), checks=False)
        trees = [linkage(distances, method) for method in ("single", "average")]
        return max(self.f1(fcluster(tree, 1 - t, "distance")) for tree in trees for t in thresholds)


def _pairs(groups: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def re2(task: Task) -> dict[str, float]:
    job = Job([(frame, ReadOptions()) for frame in task.frames])

    def f1() -> float:
        found = job.decide()
        return task.f1(found.firsts if task.entities else found.matches)

    alone = f1()
    for _ in range(_ROUNDS):
        asked = job.linkage.questions(job.threshold, _QUESTIONS)
        job.answers |= {pair: task.are_same(*pair) for pair in asked}
        job.linkage.learn(job.answers)
    return {"RE2, no labels": alone, f"RE2, {_ROUNDS * _QUESTIONS} answers": f1()}


def tf_idf(task: Task) -> dict[str, float]:
    texts = task.texts()
    words = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True)
    words.fit([text for side in texts for text in side])
    cosines = (words.transform(texts[0]) @ words.transform(texts[-1]).T).toarray()
    return {"TF-IDF, best threshold": task.best_f1(cosines)}


def splink(task: Task) -> dict[str, float]:
    """Trained without labels, as its tutorial does. It is meant for people and organisations."""
    if task.name not in _SPLINK:
        return {}
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on
    from splink import comparison_library as compare

    fuzzy, exact, blocks = _SPLINK[task.name]
    frame = task.frames[0].rename(columns=lambda name: name.replace(" ", "_"))[fuzzy + exact]
    frame = frame.map(lambda cell: " ".join(cell.lower().split()) or None)
    settings = SettingsCreator(
        "dedupe_only",
        comparisons=[
            *(compare.JaroWinklerAtThresholds(name, [0.9, 0.8]) for name in fuzzy),
            *(
                compare.ExactMatch(name).configure(term_frequency_adjustments=True)
                for name in exact
            ),
        ],
        blocking_rules_to_generate_predictions=list(map(block_on, blocks)),
    )
    table = DuckDBAPI().register(frame.reset_index(names="unique_id"))
    linker = Linker(table, settings, log_level=logging.ERROR)
    sure = [block_on(*blocks[:2]), block_on(*blocks[1:3])]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for name in blocks[:2]:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(name))
    scored = linker.inference.predict(threshold_match_probability=0.01).as_pandas_dataframe()
    pairs = scored[["unique_id_l", "unique_id_r"]].to_numpy()

    def f1(least: float) -> float:
        return task.f1(components(len(frame), pairs[scored["match_probability"] >= least]))

    best = max(map(f1, (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99, 0.999, 0.9999)))
    return {"Splink, from 0.5": f1(0.5), "Splink, best threshold": best}


@cache
def _static_model() -> object:
    """Stands in for SemHash's default, with a table of that shape: MiniLM's, cut by PCA to 256."""
    from huggingface_hub import hf_hub_download
    from model2vec import StaticModel
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    source = "sentence-transformers/all-MiniLM-L6-v2"
    weights = load_file(hf_hub_download(source, "model.safetensors"))
    vectors = PCA(256).fit_transform(weights["embeddings.word_embeddings.weight"])
    tokenizer = Tokenizer.from_file(hf_hub_download(source, "tokenizer.json"))
    tokenizer.no_padding()
    return StaticModel(vectors.astype(np.float32), tokenizer, normalize=True)


def semhash(task: Task) -> dict[str, float]:
    """The stand-in's vectors, searched exactly. Its default model may score otherwise."""
    texts, model = task.texts(), _static_model()
    left, right = (normalize(model.encode(side)) for side in (texts[0], texts[-1]))
    return {"SemHash with MiniLM's table, best threshold": task.best_f1(left @ right.T)}


def time_texts(corpus: Path, systems: list[str]) -> None:
    lines = unique(chain(*Corpus.read(corpus, "en").texts))
    texts = random.Random(0).sample([line for line in lines if 10 < len(line) < 160], _TEXTS)
    runs: dict[str, Callable[[], list]] = {}
    if "re2" in systems:
        runs["RE2"] = lambda: dedupe(texts, header=False, keep="first")
    if "semhash" in systems:
        from semhash import SemHash

        model = _static_model()
        runs["SemHash"] = lambda: (
            SemHash.from_records(texts, model=model).self_deduplicate().selected
        )
    for name, run in runs.items():
        start = time.process_time()
        kept = len(run())
        seconds = time.process_time() - start
        print(f"texts: {name} keeps {kept:,} of {_TEXTS:,} ({seconds:.1f} CPU s)", flush=True)


def main() -> None:
    systems = {system.__name__: system for system in (re2, tf_idf, splink, semhash)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder with tables/ and corpus/.")
    parser.add_argument("--tables", nargs="+", default=[*TABLES, *SELLERS, "texts"])
    parser.add_argument("--only", nargs="+", choices=systems, default=list(systems))
    arguments = parser.parse_args()
    for rival in ("splink", "semhash"):
        if rival in arguments.only and not find_spec(rival):
            print(f"Skipping {rival}, which is not installed: pip install {rival}")
            arguments.only.remove(rival)
    for name in arguments.tables:
        if name == "texts":
            time_texts(arguments.data / "corpus", arguments.only)
            continue
        read = Task.of_sellers if name in SELLERS else Task.read
        task = read(arguments.data / "tables" / Path(name).name)
        for system in arguments.only:
            start = time.process_time()
            if found := systems[system](task):
                scores = "; ".join(f"{label}: {f1:.3f}" for label, f1 in found.items())
                print(f"{name}: {scores} ({time.process_time() - start:.1f} CPU s)", flush=True)


if __name__ == "__main__":
    main()
