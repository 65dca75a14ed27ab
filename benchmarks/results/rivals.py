"""What a user would pick instead of a pretrained RE2, with no labels and with some."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from benchmarks.results.rows import TFIDF
from re2_keras.audit.word_overlap import feature_tables, words
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.data.training_data import for_task
from re2_keras.tasks import metrics
from re2_keras.utils.files import cache_folder


def measure_rival(
    name: str, metric: str, train: Sequence[Pair], test: Sequence[Pair]
) -> dict[str, float]:
    """Labels fit a linear model over its score and word overlap. It is not fine-tuned."""
    scores = _scores(name, [*train, *test])
    if train:
        features = np.column_stack([np.concatenate(feature_tables(train, test)), scores])
        scores = features @ np.linalg.lstsq(features[: len(train)], _numbers(train))[0]
    truth, scores = _numbers(test), scores[len(train) :]
    if metric == "mrr":
        return metrics.ranking_metrics(truth, scores, (p.group for p in for_task(test, "ranking")))
    if metric == "auc":
        return {"auc": float(roc_auc_score(truth, scores))}
    return metrics.regression_metrics(truth, scores)


def _scores(name: str, pairs: Sequence[Pair]) -> np.ndarray:
    texts_a, texts_b = unzip_texts(pairs)
    if name == TFIDF:
        tfidf = TfidfVectorizer(analyzer=words, sublinear_tf=True).fit({*texts_a, *texts_b})
        return np.asarray(tfidf.transform(texts_a).multiply(tfidf.transform(texts_b)).sum(1))[:, 0]
    from pretraining.teachers import Teacher

    model = Teacher(name, Path(cache_folder(), "rivals"))
    if name.startswith("cross-encoder/"):
        return model([pair[:2] for pair in pairs])[:, 0].astype(float)
    return np.einsum("ij,ij->i", model(texts_a).astype(float), model(texts_b))


def _numbers(pairs: Sequence[Pair]) -> np.ndarray:
    return np.array([pair.label for pair in pairs], float)
