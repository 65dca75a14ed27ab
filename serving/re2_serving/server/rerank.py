"""The rerank request of Cohere and Jina (`documents`), and of Text Embeddings Inference (`texts`).

Their clients send fields and model names of their own, so unknown ones are ignored.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import grpc
import numpy as np

from re2_keras.data.pair import as_utf8
from re2_keras.errors import ModelError
from re2_keras.results import Match, matches_from, ranked_from
from re2_serving.server.protocol import ModelSpec
from re2_serving.server.servable import DEFAULT_SIGNATURE, Servable
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, StatusError, invalid_argument
from re2_serving.server.truncation import Truncation, too_long
from re2_serving.startup import MAX_QUERY_BYTES, MAX_ROWS

# An earlier export has only the first.
_OUTPUTS = ("score", "truncated", "span_start", "span_end")

_Predict = Callable[[str, list[str]], list[Match]]


def rerank(services: Services, request: Any, caller: Caller) -> Any:
    if not isinstance(request, dict) or not isinstance(request.get("query"), str):
        raise invalid_argument("The body must be an object whose `query` is a string.")
    given = [field for field in ("documents", "texts") if request.get(field) is not None]
    if len(given) != 1:
        raise invalid_argument("The body must have either `documents` or `texts`.")
    texts = _texts(request[given[0]], given[0])
    ranked = partial(_ranked, services, request["query"], texts, Truncation.of(request), caller)
    if given == ["texts"]:
        with_text, is_raw = _flag(request, "return_text"), _flag(request, "raw_scores")
        return [
            {"index": index, "score": score} | read | ({"text": texts[index]} if with_text else {})
            for index, score, read in ranked(is_raw=is_raw)
        ]
    with_text, top_n = _flag(request, "return_documents"), request.get("top_n")
    if not (top_n is None or (type(top_n) is int and top_n >= 0)):
        raise invalid_argument("`top_n` must be a whole number from 0, or null for all.")
    results = [
        {"index": index, "relevance_score": score}
        | read
        | ({"document": {"text": texts[index]}} if with_text else {})
        for index, score, read in ranked(top_n=top_n)
    ]
    return {"results": results, "model": services.name, "usage": {"documents": len(texts)}}


def _texts(documents: Any, field: str) -> list[str]:
    if not isinstance(documents, list):
        raise invalid_argument(f"`{field}` must be a list.")
    if len(documents) > MAX_ROWS:
        raise invalid_argument(f"`{field}` may hold {MAX_ROWS:,}, and has {len(documents):,}.")
    texts: list[Any] = [one.get("text") if isinstance(one, dict) else one for one in documents]
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise invalid_argument(
                f"`{field}[{index}]` must be a string, or an object whose `text` is one."
            )
    return texts


def _flag(request: dict[str, Any], name: str) -> bool:
    if not isinstance(request.get(name), bool | None):
        raise invalid_argument(f"`{name}` must be true or false.")
    return bool(request.get(name))


def _ranked(
    services: Services,
    query: str,
    texts: list[str],
    truncation: Truncation,
    caller: Caller,
    *,
    top_n: int | None = None,
    is_raw: bool = False,
) -> list[tuple[int, float, dict[str, Any]]]:
    """Each text's index, score, and what was read, the best first. Ties keep their order."""
    if (size := len(as_utf8(query))) > MAX_QUERY_BYTES:
        raise invalid_argument(f"`query` may have {MAX_QUERY_BYTES:,} bytes, and has {size:,}.")
    with services.turn(ModelSpec(name=services.name), caller) as servable:
        if "score" not in servable.signature(DEFAULT_SIGNATURE).outputs:
            raise StatusError(
                grpc.StatusCode.FAILED_PRECONDITION,
                "This model has no score to rank by, since none of its classes is the positive "
                "one. Train it with --positive-label.",
            )
        matches = _read(partial(_matches, servable, caller), query, texts, truncation)
    services.metrics.count_rows(len(texts))
    lowest, highest = servable.score_range
    width = highest - lowest or 1
    return [
        (
            one.index,
            one.score if is_raw else min(max(0.0, (one.score - lowest) / width), 1.0),
            {"span": one.span, "truncated": one.truncated},
        )
        for one in ranked_from([(query, text) for text in texts], matches, top_n)
    ]


def _read(predict: _Predict, query: str, texts: list[str], truncation: Truncation) -> list[Match]:
    """The matches of the texts as the request would have them cut, with places in the whole."""

    def queries_cut(queries: list[str]) -> list[bool | None]:
        return [predict(one, [""])[0].truncated for one in queries]

    def texts_cut(some: list[str]) -> list[bool | None]:
        return [match.truncated for match in predict("", some)]

    heads = list(map(truncation.head, texts))
    if not truncation.is_allowed:
        matches = predict(query, heads)
        if cut := [index for index, match in enumerate(matches) if match.truncated]:
            raise too_long("`query`" if queries_cut([query])[0] else f"The text at index {cut[0]}")
        skipped, starts = 0, [0] * len(texts)
    else:
        [skipped] = truncation.starts([query], queries_cut)
        starts = truncation.starts(heads, texts_cut)
        parts = [head[start:] for head, start in zip(heads, starts, strict=True)]
        matches = predict(query[skipped:], parts)
    for index, (text, head, start) in enumerate(zip(texts, heads, starts, strict=True)):
        if skipped or start or len(head) < len(text):
            window = matches[index].window
            window = window and (start + window[0], start + window[1])
            matches[index] = replace(matches[index], truncated=True, window=window)
    return matches


def _matches(servable: Servable, caller: Caller, query: str, texts: list[str]) -> list[Match]:
    inputs = {
        "text_a": np.array([as_utf8(query)] * len(texts), object),
        "text_b": np.array(list(map(as_utf8, texts)), object),
    }
    wanted = [name for name in _OUTPUTS if name in servable.signature(DEFAULT_SIGNATURE).outputs]
    try:
        return matches_from(servable.answer(DEFAULT_SIGNATURE, inputs, wanted, caller))
    except ModelError as error:
        raise StatusError(grpc.StatusCode.INTERNAL, str(error)) from None
