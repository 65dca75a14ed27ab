"""Chooses the score under which a query has no match.

Without the user's off-topic queries, it is the higher of two bars. One turns away everyday
questions. The other turns away questions on the FAQ's subject that it does not answer, for which
entries stand in.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from re2_keras.model_folder.stored_model import read_model
from re2_keras.pretrained.names import pretrained_folder
from re2_keras.search import passages
from re2_keras.search.comparer import Comparer
from re2_keras.search.off_topic import everyday_questions
from re2_keras.search.scoring import Scoring, Searcher
from re2_keras.search.searcher import BaseSearcher
from re2_keras.search.shortlist import Nearest
from re2_keras.search.stored_index import Details, StoredIndex
from re2_keras.search.veto import Veto
from re2_keras.utils.console import say

_SAMPLE = 400
_BOUNDS = 0.3, 0.55
_MOST_TO_ENCODE_AGAIN = 2000
_PRIORS_ALONE = {"alignment": 0, "judged": 1}
_LEAST_GROWTH = 20
_HIGHEST = np.linspace(0.85, 0.99, 10)
# For each language's model: how far above their median about 95% of off-topic scores end, and
# the least bar. Unlike a high quantile, the median stays put if an FAQ answers greetings.
_MARGIN_AND_FLOOR = {"en": (0.11, 0.2), "zh": (0.06, 0.37)}


def estimated(searcher: Searcher, details: Details) -> StoredIndex:
    """With a threshold from the entries alone."""
    scoring = searcher.scoring.model_copy(update={"veto": None})
    plain = Searcher(searcher.comparer, scoring, searcher.entries, searcher.graph)
    found, threshold = calibrated(plain, ())
    details = details.model_copy(update={"calibrated": (threshold, len(searcher.entries))})
    return StoredIndex(found, threshold, details)


def has_outgrown(index: StoredIndex, size: int) -> bool:
    """The more entries there are, the nearer some entry is to any off-topic query."""
    threshold, before = index.details.calibrated or (None, 0)
    return threshold == index.threshold and size >= max(2 * before, before + _LEAST_GROWTH)


def with_earlier_choice(index: StoredIndex, earlier: StoredIndex) -> StoredIndex:
    """Keeps the `earlier` threshold, unless it is known as an estimate or was for other scores."""
    old, new = earlier.searcher, index.searcher
    usual = None if isinstance(old, Searcher) else passages.THRESHOLD
    if earlier.threshold == (earlier.details.calibrated or [usual])[0]:
        return index
    if type(old) is not type(new) or not new.comparer.equals(old.comparer):
        say(
            f"Warning: the earlier threshold, {earlier.threshold:g}, was for another model or "
            "another kind of entries, so it is not kept. Choose one with --threshold."
        )
        return index
    say(
        f"Kept the earlier threshold. A new index would have {index.threshold:g}; change it with "
        "--threshold."
    )
    return index.with_threshold(earlier.threshold)


def calibrated(searcher: BaseSearcher, off_topic: Sequence[str]) -> tuple[BaseSearcher, float]:
    """The searcher, with a `Veto` if its model was trained on intents, and its threshold."""
    comparer, entries = searcher.comparer, searcher.entries
    is_trained = (
        not comparer.is_pretrained and entries.label_count and comparer.speaks(entries.texts)
    )
    if is_trained and isinstance(searcher, Searcher) and not off_topic:
        return _after_training(searcher)
    return searcher, _threshold(searcher, off_topic)


def _threshold(searcher: BaseSearcher, off_topic: Sequence[str]) -> float:
    if off_topic:
        scores = [ranking.scores[0] for ranking in searcher.rank(off_topic)]
        return round(float(np.quantile(scores, 0.95)), 3)
    if not isinstance(searcher, Searcher):
        return passages.THRESHOLD  # A passage is no stand-in for a query.
    if searcher.scoring.alignment == 1 and searcher.comparer.threshold is not None:
        return searcher.comparer.threshold
    comparer, entries = searcher.comparer, searcher.entries
    if not (entries.label_count and comparer.speaks(entries.texts)):
        return round(max(_BOUNDS[0], _bar_from_entries(searcher)), 3)
    return round(_bar_before_training(searcher), 3)


def _after_training(searcher: Searcher) -> tuple[Searcher, float]:
    # A trained model has learned to keep these very entries apart, so they stand in for nothing.
    # It has not learned what is out of scope either, so its bar is never the lower one.
    untrained = _before_training(searcher)
    questions = everyday_questions(searcher.comparer.language or "")
    before, after = (
        [best.scores[0] for best in one.rank(questions)] for one in (untrained, searcher)
    )
    rise = max(0.0, _mean_of_highest(after) - _mean_of_highest(before))
    threshold = round(min(1.0, _bar_before_training(untrained) + rise), 3)
    comparer, start = searcher.comparer, untrained.comparer
    # On other pairs, it has learned to match texts that the pretrained model finds unlike.
    if not (comparer.model.manifest.config.paraphrases and comparer.vector_size):
        return searcher, threshold
    priors = Searcher(start, untrained.scoring.model_copy(update=_PRIORS_ALONE), untrained.entries)
    bar = round(_bar_before_training(priors), 3)
    veto = Veto(model=start.model.manifest.name or "", bar=bar, ceiling=threshold)
    scoring = searcher.scoring.model_copy(update={"veto": veto})
    return Searcher(comparer, scoring, searcher.entries, searcher.graph), threshold


def _mean_of_highest(everyday: Sequence[float]) -> float:
    """Training draws a few strangers to an intent and drives the rest away. Only the few matter."""
    return float(np.quantile(everyday, _HIGHEST).mean())


def _bar_before_training(searcher: Searcher) -> float:
    margin, floor = _MARGIN_AND_FLOOR[searcher.comparer.language or ""]
    bar = max(floor, float(np.median(_everyday_scores(searcher))) + margin)
    has_variants = searcher.entries.label_count < len(searcher.entries)
    return max(bar, _bar_from_entries(searcher)) if has_variants else bar


def _everyday_scores(searcher: Searcher) -> np.ndarray:
    questions = everyday_questions(searcher.comparer.language or "")
    found = searcher.judge(questions, searcher.nearest(questions, searcher.scoring.shortlist))
    return np.array([best.scores[0] for best in found])


def _before_training(searcher: Searcher) -> Searcher:
    """The same entries, or a sample, under the pretrained model that training started from."""
    name = searcher.comparer.model.manifest.base_model or ""
    if not name.startswith("similarity-"):
        name = f"similarity-{searcher.comparer.language}"
    comparer = Comparer(read_model(pretrained_folder(name)))
    rows = np.random.default_rng(0).permutation(len(searcher.entries))[:_MOST_TO_ENCODE_AGAIN]
    some = searcher.entries.subset(np.sort(rows))
    entries = replace(some, vectors=comparer.vectors_if_read(some.texts)[0])
    return Searcher(comparer, Scoring.for_model(comparer, labelled=True), entries)


def _bar_from_entries(searcher: Searcher) -> float:
    """Without itself, an entry imitates a query in scope; without its label, one that is not."""
    in_scope, strangers = _held_out_scores(searcher)
    bars = [_BOUNDS[1]]
    if len(in_scope):
        bars.append(np.quantile(in_scope, 0.05))
    if len(strangers):
        bars.append(np.median(strangers))
    return float(min(bars))


def _held_out_scores(searcher: Searcher) -> tuple[np.ndarray, np.ndarray]:
    entries, size = searcher.entries, searcher.scoring.shortlist
    sample = np.random.default_rng(0).permutation(len(entries))[:_SAMPLE]
    texts = [entries.texts[row] for row in sample]
    shortlists = searcher.nearest(texts, 3 * size)
    has_others = np.bincount(entries.groups)[entries.groups] > 1

    def best_scores(kept: list[np.ndarray]) -> np.ndarray:
        asked = [at for at, mask in enumerate(kept) if mask.any()]
        found = [Nearest(*(part[kept[at]][:size] for part in shortlists[at])) for at in asked]
        return np.array([r.scores[0] for r in searcher.judge([texts[at] for at in asked], found)])

    pairs = [(row, nearest.rows) for row, nearest in zip(sample, shortlists, strict=True)]
    return (
        best_scores([(rows != row) & has_others[row] for row, rows in pairs]),
        best_scores([entries.groups[rows] != entries.groups[row] for row, rows in pairs]),
    )
