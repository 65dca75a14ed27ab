"""Turns evidence into the probability that two rows are the same.

The judge is a logistic regression. It starts from weights that are right for a table of five rows.
A larger table moves them by its clear pairs, and the user's answers move them further.
"""

from collections.abc import Iterator

import numpy as np

from re2_keras.records.evidence import Evidence, Records
from re2_keras.records.sparse import ranks

# The likeness from which two rows are the same, where the table shows no better place.
_CUT = 0.72
_SLOPE = 20
_CONFLICT = 5
_VETOED = 0.2
_BINS = 100
_LEAST_CLEAR, _LEAST_MUTUAL = 20, 4
# Matches between two tables that are mostly less alike than this are chance.
_LEAST_USUAL = 0.25
_MOST_CLEAR = 50_000
# Beside the user's answers, the clear pairs of each class weigh as much as so many.
_CLEAR_AS_ANSWERS = 20
_RIDGE = 0.01
# In one table the clear pairs were chosen by their likeness alone, and teach little else.
_RIDGE_IN_ONE_TABLE = 1
# Without clear pairs, so many of each class that the first weights are this sure of hold the fit.
_ANCHORS, _SURE_LOGIT = 200, 3
_PAIRED_BY_CHANCE = 0.35
# Pairs just over the dip are less sure than those just under it, which leaves doubtful rows apart.
_CLEARLY_OVER, _CLEARLY_UNDER = 0.15, 0.05
_TWIN = 0.1
_VARIANTS_SHARE = 0.2
# Where many products have a sure duplicate, more have a loose one.
_TITLE_CUT = 0.55


class Judge:
    """Fitted to one table's candidates, and then asked about those or any other pairs."""

    def __init__(self, records: Records, evidence: Evidence) -> None:
        self._records = records
        labels = self._find_clear(evidence)
        if records.split is not None and np.any(labels == 1):
            records.discount_unreliable(evidence.columns[labels == 1])
            labels = self._find_clear(evidence)
        least = _LEAST_CLEAR if records.split is None else _LEAST_MUTUAL
        is_enough = min(np.sum(labels == 0), np.sum(labels == 1)) >= least
        (clear,) = (is_enough & ~np.isnan(labels)).nonzero()
        clear = clear[:: len(clear) // _MOST_CLEAR + 1]
        self._clear = self._features(evidence.subset(clear)), labels[clear]
        self._prior = np.zeros(self._clear[0].shape[1])
        self._prior[1:3] = _SLOPE, -_CONFLICT

    def scores(self, evidence: Evidence, answers: np.ndarray) -> np.ndarray:
        """`answers` are 1, 0 or NaN for each pair. Seconds are enough to learn from them."""
        (answered,) = (~np.isnan(answers)).nonzero()
        features, labels = self._clear
        sizes = np.bincount(labels.astype(int), minlength=2)
        importance, ridge = _CLEAR_AS_ANSWERS / sizes[labels.astype(int)], _RIDGE
        if self._records.split is None or not len(labels):
            ridge += _RIDGE_IN_ONE_TABLE / (1 + len(answered) / 5)
        else:
            importance = _CLEAR_AS_ANSWERS / sizes[1] * np.where(labels, 1, 0.25)
        if len(answered) and not len(labels):
            features, labels = self._anchors(evidence, np.isnan(answers))
            importance = np.ones(len(labels))
        weights = _fit(
            np.concatenate([features, self._features(evidence.subset(answered))]),
            np.concatenate([labels, answers[answered]]),
            np.concatenate([importance, np.ones(len(answered))]),
            self._prior,
            ridge,
        )
        scores = _sigmoid(self._logits(evidence, weights))
        scores[(evidence.whole > 1 - 1e-5) & ~(evidence.columns < 1).any(axis=1)] = 1
        return np.where(evidence.vetoes, _VETOED * scores, scores)

    def _logits(self, evidence: Evidence, weights: np.ndarray) -> np.ndarray:
        count = len(evidence.pairs)
        parts = np.array_split(np.arange(count), count // 200_000 + 1)
        return np.concatenate([self._features(evidence.subset(part)) @ weights for part in parts])

    def _anchors(self, evidence: Evidence, is_open: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sure pairs that answers would move first, each labelled with its present score."""
        logits = self._logits(evidence, self._prior)
        order = np.argsort(np.abs(logits), kind="stable")
        sides = (is_open & (sign * logits > _SURE_LOGIT) for sign in (-1, 1))
        places = np.concatenate([order[is_sure[order]][:_ANCHORS] for is_sure in sides])
        return self._features(evidence.subset(places)), _sigmoid(logits[places])

    def _find_clear(self, evidence: Evidence) -> np.ndarray:
        """Sets the cut. Returns 1 for a pair that is clearly the same, 0 if clearly not, or NaN."""
        records = self._records
        likeness = records.likeness(evidence.columns, evidence.whole)
        rows, both = evidence.pairs.T.ravel(), np.tile(likeness, 2)
        places = ranks(rows, both)
        # For each row, its likeness with its nearest three, and with a distant one.
        self._nearest = np.zeros((len(records), 4), np.float32)
        is_kept = (places < 3) | (places == np.bincount(rows).clip(max=20)[rows] - 1)
        self._nearest[rows[is_kept], places[is_kept].clip(max=3)] = both[is_kept]
        if records.split is None:
            self._cut, labels = _clear_in_one_table(records, evidence, likeness)
        else:
            self._cut, labels = self._clear_between_tables(evidence, likeness)
        return labels

    def _features(self, evidence: Evidence) -> np.ndarray:
        likeness = self._records.likeness(evidence.columns, evidence.whole)
        nearest = self._nearest[evidence.pairs]
        behind = (likeness[:, None] - nearest[..., 0]).clip(max=0)
        columns = np.nan_to_num(evidence.columns - likeness[:, None]) * self._records.weights
        features = [
            np.ones(len(likeness)),
            likeness - self._cut,
            evidence.conflicts,
            evidence.whole - likeness,
            likeness - nearest[..., 3].mean(axis=1) - self._cut / 2,
            *np.sort(behind).T,
            *columns.T,
        ]
        if self._records.split is not None:
            lead = (likeness[:, None] - nearest[..., 1]).clip(0, 0.2)
            features += [*(3 * lead.T), *(3 * behind.T), (behind == 0).all(axis=1) / 4]
        return np.stack(features, 1)

    def _clear_between_tables(
        self, evidence: Evidence, likeness: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Rows that are each other's best are the same, less the weakest, which chance paired."""
        nearest = self._nearest[evidence.pairs]
        is_mutual = (likeness[:, None] >= nearest[..., 0]).all(axis=1) & (likeness > 0)
        is_twin = (likeness >= _CUT) & (likeness > nearest[..., 0].max(axis=1) - _TWIN)
        labels = np.where(is_mutual | is_twin, np.nan, 0)
        (mutual,) = is_mutual.nonzero()
        unclear = _CUT, np.full(len(labels), np.nan)
        if len(mutual) < _LEAST_MUTUAL:
            return unclear
        lead, next_lead = (-np.diff(nearest[mutual, :, :3]).mean(axis=1)).T
        split = self._records.split or 0
        paired = min(1, len(mutual) / min(split, len(self._records) - split))
        # Three signs of chance: few rows are paired, a best leads no more than a runner-up does,
        # and the weak pairs are a group apart.
        false = max(
            _PAIRED_BY_CHANCE * (1 - paired) / (1 - _PAIRED_BY_CHANCE) / paired,
            5 * np.mean(lead <= np.quantile(next_lead, 0.8)) - 1.2,
            *(np.mean(likeness[mutual] < dip) for dip in _dips(likeness[mutual]) if dip < 0.7),
        )
        order = mutual[np.argsort(likeness[mutual] + lead)]
        labels[order[: int(max(0, false - 0.15) * len(order))]] = 0
        same = order[int(false * len(order)) :]
        same = same[~evidence.vetoes[same]]
        if len(same) < _LEAST_MUTUAL or false > 2 / 3:
            return unclear
        usual = np.median(likeness[same])
        # A few namesakes are each other's best too, and are too few to show the signs of chance.
        is_few = len(same) < 5 * _LEAST_CLEAR
        if usual < _LEAST_USUAL or (
            is_few and _are_relatives(self._records, evidence.columns[same])
        ):
            return unclear
        labels[same] = likeness[same] > usual / 2
        return min(_CUT, float(np.quantile(likeness[labels == 1], 0.02))), labels


def _clear_in_one_table(
    records: Records, evidence: Evidence, likeness: np.ndarray
) -> tuple[float, np.ndarray]:
    """The cut, and labels for the pairs well to each side of it, if the table shows where it is."""
    labels = np.full(len(likeness), np.nan)
    if records.listings:
        return _CUT + records.listings.plenty * (_TITLE_CUT - _CUT), labels
    is_text = records.only_field is not None
    for dip in () if records.prose and is_text else _dips(likeness[~evidence.vetoes]):
        is_above = ~evidence.vetoes & (likeness > dip)
        if np.median(likeness[is_above]) < 0.6 or (is_text and dip < 0.5):
            continue
        nearest = likeness <= np.median(likeness[is_above])
        if not _are_relatives(records, evidence.columns[is_above & nearest]):
            labels[is_above & (likeness > dip + _CLEARLY_OVER)] = 1
            labels[(likeness < dip - _CLEARLY_UNDER) & (likeness > dip - 0.3)] = 0
            return dip, labels
    return _CUT, labels


def _dips(likeness: np.ndarray) -> Iterator[float]:
    """The places where the histogram is clearly lower than to both sides, the deepest first."""
    bell = np.exp(-0.5 * (np.arange(-9, 10) / 3) ** 2)
    counts = np.convolve(np.histogram(likeness, _BINS, (0, 1))[0], bell, "same")
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    places = (np.arange(_BINS) + 0.5) / _BINS
    is_clear = (peaks - counts > 3 * np.sqrt(peaks + counts)) & (counts < 0.9 * peaks)
    depths = (counts + 1) / (peaks + 1) + 0.01 * np.abs(places - _CUT)
    is_lowest = (depths <= np.roll(depths, 1)) & (depths <= np.roll(depths, -1))
    (found,) = (is_clear & is_lowest & (places > 0.25) & (places < 0.8)).nonzero()
    return map(float, places[found[np.argsort(depths[found])]])


def _are_relatives(records: Records, columns: np.ndarray) -> bool:
    """Whether a name hardly ever agrees, as in a household, or a third of what identifies a row.

    One such column among many, such as the day of signing up, is only no evidence. Variants
    show in another way: a good part of the weight is in categories that agree only by chance.
    """
    filled, agreeing = (~np.isnan(columns)).sum(axis=0), (columns > 0.4).sum(axis=0)
    fields = zip(records.fields, agreeing < 0.15 * filled, strict=True)
    telling = [(field, differs) for field, differs in fields if field.weight > 0.5]
    kinds = [field.kind for field, differs in telling if differs and not field.has_titles]
    chances = np.array([field.chance for field in records.fields])
    is_category = (chances > 0.05) & (chances < 0.6)
    is_chance = is_category & ((columns == 1).sum(axis=0) < chances * filled)
    return (
        records.shares @ is_chance >= _VARIANTS_SHARE
        or "name" in kinds
        or 3 * sum(k in ("code", "date", "phone") for k in kinds) >= len(telling) > 0
    )


def _fit(
    features: np.ndarray,
    labels: np.ndarray,
    importance: np.ndarray,
    prior: np.ndarray,
    ridge: float,
) -> np.ndarray:
    """Newton's method, with a penalty on leaving `prior`."""

    def loss(weights: np.ndarray) -> float:
        logits = features @ weights
        misfit = importance @ (np.logaddexp(0, logits) - labels * logits)
        return misfit + ridge * np.sum((weights - prior) ** 2) / 2

    weights, stiffness = prior, ridge * np.eye(len(prior))
    for _ in range(50):
        scores = _sigmoid(features @ weights)
        slope = features.T @ (importance * (scores - labels)) + ridge * (weights - prior)
        curve = features.T * (importance * scores * (1 - scores)) @ features + stiffness
        step, before = np.linalg.solve(curve, slope), loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-3:
            break
    return weights


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
