"""Test accuracy on intents and on product records, with no flags, beside TF-IDF and MiniLM."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_curve

from pretraining.transformers import OnnxTransformer
from re2_keras import Index, Matcher
from re2_keras.data.collection import Collection
from re2_keras.data.reader import PairReader
from re2_keras.embedding_sources import ENGLISH
from re2_keras.tasks.metrics import auc

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
INTENTS = {
    "banking77": ("BANKING77", "train-10.tsv", ENGLISH),
    "clinc150": ("CLINC150", "train-10.tsv", ENGLISH),
    "cic": ("Chinese shop intents", "train-5.tsv", MULTILINGUAL),
}
RECORDS = {"amazon-google": "Amazon-Google", "abt-buy": "Abt-Buy"}
COLUMNS = ("TF-IDF", "MiniLM", "No training", "Trained")

Embed = Callable[[Sequence[str]], Any]
Row = tuple[str, dict[str, float]]


class Choices(NamedTuple):
    columns: Sequence[str]
    model: str | None


def baselines(texts: list[str], transformer: str, choices: Choices) -> Iterator[tuple[str, Embed]]:
    if "TF-IDF" in choices.columns:
        lengths = (1, 2) if transformer == MULTILINGUAL else (2, 5)
        tf_idf = TfidfVectorizer(analyzer="char_wb", ngram_range=lengths, sublinear_tf=True)
        yield "TF-IDF", tf_idf.fit(texts).transform
    if "MiniLM" in choices.columns:
        yield "MiniLM", OnnxTransformer(transformer)


def intent_rows(folder: Path, choices: Choices) -> Iterator[Row]:
    """A baseline gets the better, on test, of an intent's nearest entry and its nearest three."""
    title, file, transformer = INTENTS[folder.name]
    entries, test = Collection(folder / file), Collection(folder / "test.tsv")
    others = next(folder.glob("out-of-scope-test.txt"), None)
    queries = test.texts + (Collection(others).texts if others else [])
    names, labels = np.unique(entries.labels, return_inverse=True)
    top_1, areas = {}, {}
    for name, embed in baselines(entries.texts, transformer, choices):
        cosines = embed(queries) @ embed(entries.texts).T
        cosines = cosines.toarray() if sparse.issparse(cosines) else cosines
        ranked = [np.sort(cosines[:, labels == label]) for label in range(len(names))]
        pooled = [np.stack([one[:, -n:].mean(axis=1) for one in ranked], 1) for n in (1, 3)]
        top_1[name] = max(np.mean(names[p[: len(test)].argmax(1)] == test.labels) for p in pooled)
        if others:
            areas[name] = max(auc(np.arange(len(p)) < len(test), p.max(axis=1)) for p in pooled)
    for name in {"No training", "Trained"}.intersection(choices.columns):
        model = choices.model
        if name == "Trained":
            model = Matcher.train(folder / file, init=model)
        index = Index.build(folder / file, model=model)
        metrics = index.evaluate(folder / "test.tsv", off_topic=others)
        top_1[name], areas[name] = metrics["top_1_accuracy"], metrics.get("no_match_auc")
    yield f"{title}, top-1 accuracy", top_1
    if others:
        yield f"{title}, in scope against out of scope, AUC", areas


def record_rows(folder: Path, choices: Choices) -> Iterator[Row]:
    """Each threshold is chosen on dev."""
    train, dev, test = (folder / f"{split}.tsv.gz" for split in ("train", "dev", "test"))
    splits = [PairReader(file).read() for file in (dev, test)]
    truths = [[pair.label == "1" for pair in pairs] for pairs in splits]
    texts = sorted({text for pairs in splits for pair in pairs for text in pair[:2]})
    found = {}
    for name, embed in baselines(texts, ENGLISH, choices):
        vectors, scores = sparse.csr_array(embed(texts)), []
        for pairs in splits:
            a, b = np.searchsorted(texts, [pair[:2] for pair in pairs]).T
            scores.append((vectors[a] * vectors[b]).sum(axis=1))
        precision, recall, bars = precision_recall_curve(truths[0], scores[0])
        bar = bars[np.argmax((precision * recall / (precision + recall + 1e-9))[:-1])]
        found[name] = f1_score(truths[1], scores[1] >= bar)
    if "Trained" in choices.columns:
        matcher = Matcher.train(train, validation=dev, init=choices.model)
        found["Trained"] = matcher.evaluate(test)["f1"]
    yield f"{RECORDS[folder.name]}, F1", found


def main() -> None:
    sets = [*INTENTS, *RECORDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public data sets' folder")
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS)
    parser.add_argument("--model", help="default: the pretrained one for each set's language")
    options = parser.parse_args()
    print("| Test set | " + " | ".join(options.columns) + " |")
    print("|---" * (1 + len(options.columns)) + "|")
    for name in options.sets:
        rows = intent_rows if name in INTENTS else record_rows
        for title, found in rows(options.data / name, Choices(options.columns, options.model)):
            cells = (f"{found[one]:.3f}" if one in found else "" for one in options.columns)
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
