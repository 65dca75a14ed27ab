"""Measures `dedupe` with no flags on whole public tables, beside TF-IDF and any installed rival."""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from re2_keras.data.pair import ReadOptions
from re2_keras.records.dedupe import Job

TABLES = ("chicago", "febrl3", "cora", "abt-buy", "amazon-google", "dblp-acm")
_ROUNDS, _QUESTIONS = 5, 20


@dataclass(frozen=True)
class Task:
    """`frames` are one table or two. Rows are numbered through both."""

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
            return cls([table], table["id"].map(truth.set_index("id")["entity"]).tolist(), set())
        left, right = read("left"), read("right")
        a = pd.Index(left["id"]).get_indexer(truth["left_id"])
        b = pd.Index(right["id"]).get_indexer(truth["right_id"]) + len(left)
        return cls([left, right], [], set(zip(a.tolist(), b.tolist(), strict=True)))

    def texts(self) -> list[list[str]]:
        return [[" ".join(row) for row in f.drop(columns="id").to_numpy()] for f in self.frames]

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


def semhash(task: Task) -> dict[str, float]:
    """The vectors of its default model, searched exactly."""
    from semhash import SemHash

    texts = task.texts()
    model = SemHash.from_records(texts[0][:2]).model
    left, right = (normalize(model.encode(side)) for side in (texts[0], texts[-1]))
    return {"SemHash's vectors, best threshold": task.best_f1(left @ right.T)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder with tables/chicago and the others.")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--only", nargs="+", help="Of re2, tf_idf and semhash.")
    arguments = parser.parse_args()
    systems: list[Callable[[Task], dict[str, float]]] = [re2, tf_idf]
    systems += [semhash] if find_spec("semhash") else []
    for name in arguments.tables:
        task = Task.read(arguments.data / "tables" / name)
        for system in systems:
            if system.__name__ in (arguments.only or [system.__name__]):
                start = time.process_time()
                scores = "; ".join(f"{label}: {f1:.3f}" for label, f1 in system(task).items())
                print(f"{name}: {scores} ({time.process_time() - start:.1f} CPU s)", flush=True)


if __name__ == "__main__":
    main()
