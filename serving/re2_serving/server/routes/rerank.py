"""The rerank request of Cohere and Jina (`documents`), and of Text Embeddings Inference (`texts`).

Their clients send fields and model names of their own, so unknown ones are ignored.
"""

import json
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import grpc
import numpy as np

from re2_keras.data.pair import Columns, as_utf8, joined, parts_of
from re2_keras.errors import ModelError
from re2_keras.results import Match, matches_from, ranked_from
from re2_serving.server.routes.fields import check_list, estimated_tokens, flag, whole_number
from re2_serving.server.routes.truncation import Truncation
from re2_serving.server.servable import DEFAULT_SIGNATURE, Servable
from re2_serving.server.services import Services
from re2_serving.server.slices import check_query, check_reply_text
from re2_serving.server.status import (
    Caller,
    StatusError,
    invalid_argument,
    not_for_this_model,
    too_large,
)

# An earlier export has only the first.
_OUTPUTS = ("score", "truncated", "span_start", "span_end")

_MOST_FIELDS = 64

_Predict = Callable[[str, list[str]], list[Match]]


def rerank(services: Services, request: Any, caller: Caller) -> Any:
    if not isinstance(request, dict) or not isinstance(request.get("query"), str):
        raise invalid_argument("The body must be an object whose `query` is a string.")
    given = [field for field in ("documents", "texts") if request.get(field) is not None]
    if len(given) != 1:
        raise invalid_argument("The body must have either `documents` or `texts`.")
    query, documents, fields = request["query"], request[given[0]], request.get("rank_fields")
    texts = _texts(documents, given[0], fields, services.servable.columns)
    truncation = Truncation.of(request, by_default=True)
    ranked = partial(_ranked, services, query, texts, truncation, caller)
    results: list[dict[str, Any]]
    if given == ["texts"]:
        with_text, is_raw = flag(request, "return_text"), flag(request, "raw_scores")
        _check_echo(texts if with_text else [], caller)
        results = [
            {"index": index, "score": score} | read | ({"text": texts[index]} if with_text else {})
            for index, score, read in ranked(is_raw=is_raw)
        ]
        services.metrics.count_rows(len(texts))
        return results
    with_text, top_n = flag(request, "return_documents"), whole_number(request, "top_n", lowest=0)
    results = [
        {"index": index, "relevance_score": score} | read
        for index, score, read in ranked(top_n=top_n)
    ]
    if with_text:
        for result in results:
            given_as = documents[index := result["index"]]
            # `span` is a place in the text that was ranked.
            own = given_as if fields and isinstance(given_as, dict) else {}
            result["document"] = own | {"text": texts[index]}
        _check_echo([result["document"] for result in results], caller)
    services.metrics.count_rows(len(texts))
    tokens = estimated_tokens(texts) + len(texts) * estimated_tokens([query])
    return {
        "id": str(uuid.uuid4()),
        "results": results,
        "model": services.name,
        # Jina's, and Cohere's.
        "usage": {"documents": len(texts), "total_tokens": tokens},
        "meta": {"billed_units": {"search_units": 1}, "tokens": {"input_tokens": tokens}},
    }


def _texts(documents: Any, name: str, rank_fields: Any, trained: Columns | None) -> list[str]:
    check_list(documents, name)
    texts: list[Any]
    if rank_fields in (None, []):
        texts = [_text_of(one, trained) if isinstance(one, dict) else one for one in documents]
    else:
        texts = _joined_fields(documents, rank_fields)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise invalid_argument(
                f"`{name}[{index}]` must be a string, or an object whose `text` is one. To rank "
                "by other fields, name them in `rank_fields`."
            )
    return texts


def _text_of(document: dict[str, Any], trained: Columns | None) -> Any:
    """As in training, if it has the columns that the model's second text was made of."""
    names = parts_of(trained.text_b) if trained else ()
    if not (names and all(name in document for name in names)):
        return document.get("text")
    return joined([_as_text(document[str(name)]) for name in names])


def _as_text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _joined_fields(documents: list[Any], fields: Any) -> list[Any]:
    """A line for each of the fields that a document has, in their order."""
    is_list = isinstance(fields, list) and len(fields) <= _MOST_FIELDS
    if not (is_list and all(isinstance(field, str) for field in fields)):
        raise invalid_argument(f"`rank_fields` must be a list of at most {_MOST_FIELDS} names.")
    objects = [one for one in documents if isinstance(one, dict)]
    if objects and not any(field in one for one in objects for field in fields):
        raise invalid_argument(f"No document has any of the `rank_fields` {fields!r:.200}.")

    def lines(document: dict[str, Any]) -> str:
        texts = (_as_text(document.get(field)) for field in dict.fromkeys(fields))
        return "\n".join(text for text in texts if text is not None)

    return [lines(one) if isinstance(one, dict) else one for one in documents]


def _check_echo(documents: list[Any], caller: Caller) -> None:
    """Counts them as they will be written, with their escapes."""
    size = 0
    for document in documents:
        text = document["text"] if isinstance(document, dict) else document
        check_reply_text(size + len(text), caller)  # before a copy is made
        size += len(json.dumps(document))
        check_reply_text(size, caller)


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
    check_query(len(as_utf8(query)))
    servable = services.servable
    if "score" not in servable.ports(DEFAULT_SIGNATURE).outputs:
        raise not_for_this_model(
            "This model has no score to rank by, since none of its classes is the positive "
            "one. Train it with --positive-label."
        )
    matches = _read(partial(_matches, servable, caller), query, texts, truncation)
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
            what = "`query`" if queries_cut([query])[0] else f"The text at index {cut[0]}"
            raise too_large(
                f"{what} has more tokens than this model reads, and `truncate` is false. Shorten "
                "it, or leave out `truncate`."
            )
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
    wanted = [name for name in _OUTPUTS if name in servable.ports(DEFAULT_SIGNATURE).outputs]
    try:
        return matches_from(servable.answer(DEFAULT_SIGNATURE, inputs, wanted, caller))
    except ModelError as error:
        raise StatusError(grpc.StatusCode.INTERNAL, str(error)) from None
