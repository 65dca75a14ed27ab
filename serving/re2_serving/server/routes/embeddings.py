"""Vectors, as Text Embeddings Inference (`/embed`) and OpenAI (`/v1/embeddings`) give them.

Their clients read nothing but the vectors, so a text is cut only if the request allows it.
"""

import base64
from typing import Any

import numpy as np

from re2_keras.data.pair import as_utf8
from re2_serving.limits import MAX_PADDED_ROWS
from re2_serving.server.routes.fields import check_list, estimated_tokens, whole_number
from re2_serving.server.routes.truncation import Truncation
from re2_serving.server.servable import DEFAULT_SIGNATURE, Servable
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, invalid_argument, not_for_this_model, too_large


def embed(services: Services, request: Any, caller: Caller) -> np.ndarray:
    return _vectors(services, request, _texts(request, "inputs"), caller)[0]


def openai_embeddings(services: Services, request: Any, caller: Caller) -> dict[str, Any]:
    texts = _texts(request, "input")
    if (form := request.get("encoding_format")) not in (None, "float", "base64"):
        raise invalid_argument('`encoding_format` must be "float" or "base64".')
    vectors, are_cut = _vectors(services, request, texts, caller)
    data = [
        {
            "object": "embedding",
            "index": index,
            "embedding": base64.b64encode(vector.astype("<f4")) if form == "base64" else vector,
            "truncated": are_cut[index],
        }
        for index, vector in enumerate(vectors)
    ]
    usage = dict.fromkeys(["prompt_tokens", "total_tokens"], estimated_tokens(texts))
    return {"object": "list", "data": data, "model": services.name, "usage": usage}


def _texts(request: Any, field: str) -> list[str]:
    if not isinstance(request, dict) or not isinstance(given := request.get(field), str | list):
        raise invalid_argument(f"The body must be an object whose `{field}` is a text or a list.")
    texts = [given] if isinstance(given, str) else given
    for index, text in enumerate(texts):
        if type(text[0] if isinstance(text, list) and text else text) is int:
            raise invalid_argument(
                f"`{field}` holds token ids, and this model has a vocabulary of its own. Send "
                "texts. In LangChain's OpenAIEmbeddings, set check_embedding_ctx_length=False."
            )
        if not isinstance(text, str):
            raise invalid_argument(f"`{field}[{index}]` must be a string.")
    check_list(texts, field)
    return texts


def _vectors(
    services: Services, request: dict[str, Any], texts: list[str], caller: Caller
) -> tuple[np.ndarray, list[bool | None]]:
    """Returns them, and whether each text was cut."""
    servable, truncation = services.servable, Truncation.of(request, by_default=False)
    if "embed" not in servable.signatures:
        raise not_for_this_model(
            "This model gives no vectors. Serve a pretrained one, or one with a `vector_size`."
        )
    size = servable.ports("embed").widths["vector"]
    if whole_number(request, "dimensions", lowest=1) not in (None, size):
        raise invalid_argument(f"This model's vectors have {size} `dimensions`. Leave that out.")
    starts = truncation.starts(texts, lambda some: _are_cut(servable, _encoded(some), caller))
    parts = _encoded([text[start:] for text, start in zip(texts, starts, strict=True)])
    outputs = servable.answer("embed", {"text": parts}, (), caller)
    told = outputs["truncated"].tolist() if "truncated" in outputs else None
    cuts = _are_cut(servable, parts, caller) if told is None else told
    if any(cuts) and not truncation.is_allowed:
        most = f"{servable.max_length:,} " if servable.max_length else ""
        raise too_large(
            f"The text at index {cuts.index(True)} is longer than the {most}tokens that this model "
            'reads. Split it, or send "truncate": true to have it cut (with OpenAI\'s client, as '
            "extra_body). `rerank-en` and `rerank-zh` read whole passages."
        )
    services.metrics.count_rows(len(texts))
    return outputs["vector"], [bool(start) or cut for start, cut in zip(starts, cuts, strict=True)]


def _are_cut(servable: Servable, texts: np.ndarray, caller: Caller) -> list[bool | None]:
    """An export's `embed` does not tell, but reads as much as is read of a pair's second text."""

    def output(signature: str, name: str, some: np.ndarray) -> list[Any]:
        pairs = {"text_a": np.full(len(some), b"", object), "text_b": some}
        return servable.answer(signature, pairs, [name], caller)[name].tolist()

    if "truncated" in servable.ports(DEFAULT_SIGNATURE).outputs:
        return output(DEFAULT_SIGNATURE, "truncated", texts)
    if not (servable.max_length and "explain" in servable.signatures):
        return [None] * len(texts)
    # Nor do an earlier export's scores tell, so a text that fills the model is taken to be cut.
    batches = np.array_split(texts, 1 + len(texts) // MAX_PADDED_ROWS)
    lengths = (length for some in batches for length in output("explain", "length_b", some))
    return [length >= servable.max_length for length in lengths]


def _encoded(texts: list[str]) -> np.ndarray:
    return np.array(list(map(as_utf8, texts)), object)
