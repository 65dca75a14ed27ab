"""`POST /search`, which answers as `re2 search --json` does."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from re2_keras.data.pair import as_utf8
from re2_keras.results import MAX_TOP_K, TOP_K, Result, labels_and_hits_from
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, invalid_argument, not_for_this_model


def search(services: Services, request: Any, caller: Caller) -> Any:
    if "search" not in services.servable.signatures:
        raise not_for_this_model(
            "This model has no entries to search. Serve an index, from `re2 index`, or send the "
            "texts with the query to POST /rerank."
        )
    if not isinstance(request, dict) or not isinstance(query := request.get("query"), str):
        raise invalid_argument("The body must be an object whose `query` is a string.")
    # A misspelled filter must not pass for none.
    if unknown := request.keys() - {"query", "top_k", "where"}:
        raise invalid_argument(f"The body takes query, top_k and where, not {min(unknown)!r:.60}.")
    top_k = TOP_K if request.get("top_k") is None else request["top_k"]
    if not (type(top_k) is int and 1 <= top_k <= MAX_TOP_K):
        raise invalid_argument(f"`top_k` must be a whole number from 1 to {MAX_TOP_K}.")
    signature = "search_top_k"
    inputs = {"query": np.array([as_utf8(query)], object), "top_k": np.array([top_k], np.int32)}
    if (where := request.get("where")) not in (None, {}):
        signature, inputs["where"] = "search_where", np.array([json.dumps(where).encode()], object)
    [found] = labels_and_hits_from(services.servable.answer(signature, inputs, (), caller))
    services.metrics.count_rows(1)
    return asdict(Result(query, *found))
