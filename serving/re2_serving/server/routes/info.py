"""`GET /info`, with the fields of Text Embeddings Inference that its clients read."""

from functools import cache
from typing import Any

from re2_keras.utils.install import distribution
from re2_serving.server.servable import DEFAULT_SIGNATURE, public_names
from re2_serving.server.services import Services

# Clients cut their work into batches of this size. The limits allow far more.
_CLIENT_BATCH = 1024


def info(services: Services) -> dict[str, Any]:
    servable = services.servable
    # Clients take the only key for the model's type, though ours may have vectors as well.
    outputs = servable.ports(DEFAULT_SIGNATURE).outputs
    return {
        "model_id": services.name,
        "model_type": {"reranker" if "score" in outputs else "classifier": {}},
        "max_input_length": servable.max_length,
        "max_client_batch_size": _CLIENT_BATCH,
        "version": _release(),
        "model_version": servable.version,
        "reads_passages": "span_start" in outputs,
        "signatures": public_names(servable.signatures),
    }


@cache
def _release() -> str:
    return distribution().version
