"""The answers that `Matcher` and `Client` give, built from a model's named outputs."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace

import numpy as np

from re2_keras.errors import ModelError, UsageError
from re2_keras.passage_sizes import Span

# A model's outputs by name. Dimension 0 is the pair; strings may be `bytes` or `str`.
Outputs = Mapping[str, np.ndarray]
# What an index keeps with an entry, by name.
Fields = dict[str, str | int | float | bool | None]
# A filter: for each field, the value that an entry must have, or a list of those that it may.
Where = Mapping[str, object]

# The hits that the `search` signature gives, and the most that `search_top_k` may be asked for.
TOP_K, MAX_TOP_K = 5, 1000


@dataclass(frozen=True)
class Match:
    """How two texts relate.

    Attributes:
        score: How well they match: the probability of the positive label, or a value on the
            labels' own scale. `None` when there are more than two classes and none is positive.
        label: The predicted class. This and the fields below are `None` without classes.
        confidence: The probability of `label`.
        probabilities: The probability of each class, by name.
        threshold: With two classes, the score from which `label` is the positive one. It is
            chosen on dev and need not be 0.5, so `confidence` can be under 0.5.
        truncated: Whether either text was too long to be read to its end. `None` from an
            export that does not tell.
        window: For a model with a `window`: the characters of the second text that it aligned.

    Example:
        ```python
        [match] = matcher.predict([("How do I reset my PIN?", "I forgot my PIN")])
        print(match.label, match.score)
        ```
    """

    score: float | None = None
    label: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    # Not compared, since an earlier export of the same model does not give them.
    threshold: float | None = field(default=None, compare=False)
    truncated: bool | None = field(default=None, compare=False, repr=False)
    window: Span | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Ranked:
    """A candidate's place in the list that was passed in, its text and its score.

    Attributes:
        index: Its place among the candidates, from 0.
        text: The candidate.
        score: As in `Match`.

    Example:
        ```python
        [best] = Matcher.load("rerank-en").rank(query, documents, top_k=1)
        print(best.text[slice(*best.span)])
        ```
    """

    index: int
    text: str
    score: float
    # The query, and the match's `window` and `truncated`. A span is worked out only if asked for.
    _reading: InitVar[tuple[str, Span | None, bool | None]] = ("", None, None)

    def __post_init__(self, _reading: tuple[str, Span | None, bool | None]) -> None:
        vars(self)["_reading"] = _reading

    @property
    def span(self) -> Span:
        """Where the sentences that answer start and end. Without a `window`, it is all the text."""
        query, window, _ = vars(self)["_reading"]
        return _answer_span(query, self.text, window)

    @property
    def truncated(self) -> bool | None:
        """Whether the query or the text was too long to be read to its end, as in `Match`."""
        return vars(self)["_reading"][2]


@dataclass(frozen=True)
class Hit:
    """An entry of an index, and its score for the query, from 0 to 1.

    Attributes:
        fields: What is kept with the entry. A document's passage has `path`, `heading` and `line`.
        span: Of a passage, where the part that answers starts and ends in `text`.

    Example:
        ```python
        hit = index.search("I forgot my PIN").hits[0]
        print(hit.id, hit.label, hit.score)
        ```
    """

    id: str
    text: str
    label: str | None
    score: float
    fields: Fields = field(default_factory=dict, hash=False)
    span: Span | None = None


@dataclass(frozen=True)
class Result:
    """What a search found.

    Attributes:
        label: The best hit's label, or its id if it has none. `None` means no match.
        hits: The best entries first, even when there is no match.

    Example:
        ```python
        result = index.search("I forgot my PIN")
        print(result.label or "No match")
        ```
    """

    query: str
    label: str | None
    hits: list[Hit]


@dataclass(frozen=True)
class Explanation:
    """A match, and what each token attended to in the model's last alignment.

    Attributes:
        tokens_b: For a model with a `window`, only the window's tokens.
        alignment_a: `[len(tokens_a)][len(tokens_b)]`. Each row sums to 1.
        alignment_b: The reverse, `[len(tokens_b)][len(tokens_a)]`.

    Example:
        ```python
        why = matcher.explain("I lost my card", "My card is missing")
        for token, weights in zip(why.tokens_a, why.alignment_a):
            print(token, why.tokens_b[weights.index(max(weights))])
        ```
    """

    text_a: str
    text_b: str
    match: Match
    tokens_a: list[str]
    tokens_b: list[str]
    alignment_a: list[list[float]]
    alignment_b: list[list[float]]

    @property
    def span(self) -> Span:
        """The part of `text_b` that answers `text_a`, as in `Ranked`."""
        return _answer_span(self.text_a, self.text_b, self.match.window)


def rank_with(
    predict: Callable[[list[tuple[str, str]]], list[Match]],
    query: str,
    candidates: Iterable[str],
    top_k: int | None,
) -> list[Ranked]:
    pairs = pairs_to_rank(query, candidates, top_k)
    return ranked_from(pairs, predict(pairs), top_k)


def pairs_to_rank(
    query: str, candidates: Iterable[str], top_k: int | None
) -> list[tuple[str, str]]:
    if top_k is not None and top_k < 0:
        raise UsageError(f"`top_k` cannot be negative. Received: top_k={top_k}")
    return [(query, candidate) for candidate in candidates]


def ranked_from(
    pairs: list[tuple[str, str]], matches: list[Match], top_k: int | None
) -> list[Ranked]:
    ranked = []
    for index, match in enumerate(matches):
        if match.score is None:
            raise UsageError(
                "This model has no score to rank by, since none of its classes is the positive "
                "one. Train it with --positive-label."
            )
        query, text = pairs[index]
        ranked.append(Ranked(index, text, match.score, (query, match.window, match.truncated)))
    ranked.sort(key=lambda candidate: -candidate.score)
    # A blank text answers nothing, whatever the model makes of it.
    blank = [replace(one, score=ranked[-1].score) for one in ranked if not one.text.strip()]
    return [*(one for one in ranked if one.text.strip()), *blank][:top_k]


def explanation_from(text_a: str, text_b: str, outputs: Outputs) -> Explanation:
    """Takes the `explain` outputs for that one pair."""
    length_a, length_b = outputs["length_a"][0], outputs["length_b"][0]
    return Explanation(
        text_a,
        text_b,
        matches_from(outputs)[0],
        as_texts(outputs["tokens_a"][0, :length_a]),
        as_texts(outputs["tokens_b"][0, :length_b]),
        _shares(outputs["alignment_a"][0, :length_a, :length_b]),
        _shares(outputs["alignment_b"][0, :length_b, :length_a]),
    )


def _shares(weights: np.ndarray) -> list[list[float]]:
    """A softmax's rows miss 1 by an amount that depends on the CPU and the export's precision."""
    weights = weights.astype(np.float64)
    return (weights / weights.sum(axis=1, keepdims=True)).tolist()


def check_top_k(top_k: int) -> None:
    if not isinstance(top_k, int | np.integer) or top_k < 1:
        raise UsageError(f"`top_k` must be a whole number from 1. Received: {top_k!r}")


def check_one_query(query: str) -> None:
    if not isinstance(query, str):
        raise UsageError(f"`query` must be a text, not {query!r:.60}. See `search_many`.")


def search_outputs(results: Sequence[Result], width: int) -> dict[str, np.ndarray]:
    """Those of the `search` signature. An empty text is no match, no label or no hit."""
    texts, scores = np.full((3, len(results), width), "", object), np.zeros((len(results), width))
    for row, result in enumerate(results):
        for place, hit in enumerate(result.hits):
            texts[:, row, place], scores[row, place] = (
                (hit.id, hit.text, hit.label or ""),
                hit.score,
            )
    return dict(zip(("ids", "texts", "labels"), texts, strict=True)) | {
        "label": np.array([result.label or "" for result in results], object),
        "scores": scores.astype(np.float32),
    }


def detail_outputs(results: Sequence[Result], width: int) -> dict[str, np.ndarray]:
    """Those of an index with passages or fields: a hit's `fields` as JSON, and its span or -1."""
    fields = np.full((len(results), width), "", object)
    spans = np.full((2, len(results), width), -1, np.int32)
    for row, result in enumerate(results):
        for place, hit in enumerate(result.hits):
            fields[row, place], spans[:, row, place] = json.dumps(hit.fields), hit.span or -1
    return {"fields": fields, "span_starts": spans[0], "span_ends": spans[1]}


def _with_details(hit: Hit, outputs: Outputs, at: tuple[int, int]) -> Hit:
    span = int(outputs["span_starts"][at]), int(outputs["span_ends"][at])
    return replace(hit, fields=json.loads(outputs["fields"][at]), span=None if -1 in span else span)


def labels_and_hits_from(outputs: Outputs) -> list[tuple[str | None, list[Hit]]]:
    """The reverse of `search_outputs` and `detail_outputs`."""
    refuse_non_finite(outputs)
    found = []
    for row, best in enumerate(as_texts(outputs["label"])):
        texts = (as_texts(outputs[name][row]) for name in ("ids", "texts", "labels"))
        cells = zip(*texts, outputs["scores"][row].tolist(), strict=True)
        hits = [Hit(id, text, label or None, score) for id, text, label, score in cells if id]
        if "fields" in outputs:
            hits = [_with_details(hit, outputs, (row, place)) for place, hit in enumerate(hits)]
        found.append((best or None, hits))
    return found


def no_vectors() -> UsageError:
    return UsageError(
        "This model gives no vectors, since its encoder reads both texts at once. Use a "
        "pretrained model, one that started from it, or one with a `vector_size`."
    )


def not_numbers() -> ModelError:
    return ModelError(
        "The model's scores are not numbers (NaN or infinity), so its weights are damaged or "
        "its training diverged. Copy it again, or train it with a lower learning rate."
    )


def refuse_non_finite(outputs: Outputs) -> None:
    numbers = (outputs[name] for name in ("score", "scores", "probabilities") if name in outputs)
    if not all(np.isfinite(values).all() for values in numbers):
        raise not_numbers()


def matches_from(outputs: Outputs) -> list[Match]:
    refuse_non_finite(outputs)
    fields: dict[str, list] = {
        name: outputs[name].tolist() for name in ("score", "confidence") if name in outputs
    }
    if "label" in outputs and len(outputs["label"]):
        classes = as_texts(outputs["classes"][0])
        fields["label"] = as_texts(outputs["label"])
        fields["probabilities"] = [
            dict(zip(classes, row, strict=True)) for row in outputs["probabilities"].tolist()
        ]
    if "threshold" in outputs:
        fields["threshold"] = outputs["threshold"].astype(float).round(7).tolist()
    if "truncated" in outputs:
        fields["truncated"] = outputs["truncated"].astype(bool).tolist()
    if "span_start" in outputs:
        edges = outputs["span_start"].tolist(), outputs["span_end"].tolist()
        fields["window"] = list(zip(*edges, strict=True))
    rows = zip(*fields.values(), strict=True)
    return [Match(**dict(zip(fields, row, strict=True))) for row in rows]


def as_texts(values: np.ndarray) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _answer_span(query: str, text: str, window: Span | None) -> Span:
    from re2_keras.spans import answer_span  # its patterns take long to compile

    return answer_span(query, text, window)
