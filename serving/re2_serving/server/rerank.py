"""The rerank request of Cohere and Jina (`documents`), and of Text Embeddings Inference (`texts`).

Their clients send fields and model names of their own, so unknown ones are ignored.
"""

from typing import Any

import grpc
import numpy as np

from re2_keras.data.pair import as_utf8
from re2_serving.server.protocol import ModelSpec
from re2_serving.server.servable import DEFAULT_SIGNATURE
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, StatusError, invalid_argument
from re2_serving.startup import MAX_QUERY_BYTES, MAX_ROWS


def rerank(services: Services, request: Any, caller: Caller) -> Any:
    if not isinstance(request, dict) or not isinstance(request.get("query"), str):
        raise invalid_argument("The body must be an object whose `query` is a string.")
    given = [field for field in ("documents", "texts") if request.get(field) is not None]
    if len(given) != 1:
        raise invalid_argument("The body must have either `documents` or `texts`.")
    texts = _texts(request[given[0]], given[0])
    if given == ["texts"]:
        with_text, is_raw = _flag(request, "return_text"), _flag(request, "raw_scores")
        return [
            {"index": index, "score": score} | ({"text": texts[index]} if with_text else {})
            for index, score in _ranked(services, request["query"], texts, caller, is_raw=is_raw)
        ]
    with_text, top_n = _flag(request, "return_documents"), request.get("top_n")
    if not (top_n is None or (type(top_n) is int and top_n >= 0)):
        raise invalid_argument("`top_n` must be a whole number from 0, or null for all.")
    results = [
        {"index": index, "relevance_score": score}
        | ({"document": {"text": texts[index]}} if with_text else {})
        for index, score in _ranked(services, request["query"], texts, caller)[:top_n]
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
    services: Services, query: str, texts: list[str], caller: Caller, *, is_raw: bool = False
) -> list[tuple[int, float]]:
    """Each text's index and score, the best first. Equal scores keep their order."""
    if len(encoded := as_utf8(query)) > MAX_QUERY_BYTES:
        raise invalid_argument(
            f"`query` may have {MAX_QUERY_BYTES:,} bytes, and has {len(encoded):,}."
        )
    inputs = {
        "text_a": np.array([encoded] * len(texts), object),
        "text_b": np.array(list(map(as_utf8, texts)), object),
    }
    with services.turn(ModelSpec(name=services.name), caller) as servable:
        if "score" not in servable.signature(DEFAULT_SIGNATURE).outputs:
            raise StatusError(
                grpc.StatusCode.FAILED_PRECONDITION,
                "This model has no score to rank by, since none of its classes is the positive "
                "one. Train it with --positive-label.",
            )
        scores = servable.answer(DEFAULT_SIGNATURE, inputs, ["score"], caller)["score"]
    services.metrics.count_rows(len(texts))
    order = np.argsort(-scores, kind="stable")
    if not is_raw:
        lowest, highest = servable.score_range
        scores = ((scores - lowest) / ((highest - lowest) or 1)).clip(0, 1)
    return list(zip(order.tolist(), scores[order].tolist(), strict=True))
