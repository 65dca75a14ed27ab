"""A cross-encoder on a GPU, through PyTorch, which reads in a minute what takes a CPU a day."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

_TOKENS_PER_BATCH = 1 << 18
_QUERY_TOKENS = 64


class TorchCrossEncoder:
    """Gives logits for pairs, as `OnnxTransformer` does."""

    def __init__(self, name: str, *, max_length: int, device: str = "cuda") -> None:
        self._tokenizer, self._device = AutoTokenizer.from_pretrained(name), device
        precision = torch.float16 if device == "cuda" else torch.float32
        model = AutoModelForSequenceClassification.from_pretrained(name, dtype=precision)
        self._model, self._max_length = model.to(device).eval(), max_length
        torch.backends.cuda.enable_cudnn_sdp(False)  # it makes a new plan for every shape

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        # A text is in many pairs, so it is tokenised once and the pairs are put together here.
        separators = self._tokenizer.num_special_tokens_to_add(pair=True) - 3
        ids_a, start_a, length_a = self._ids([pair[0] for pair in pairs], _QUERY_TOKENS, separators)
        room = self._max_length - _QUERY_TOKENS - separators
        ids_b, start_b, length_b = self._ids([pair[1] for pair in pairs], room, 0)
        lengths, offsets = length_a + length_b - 1, start_b + 1 - length_a
        order, start = torch.argsort(lengths, descending=True), 0
        sorted_lengths = lengths[order].tolist()
        logits = torch.zeros(len(pairs), self._model.config.num_labels, device=self._device)
        while start < len(order):
            rows = order[start : start + _TOKENS_PER_BATCH // sorted_lengths[start]]
            places = torch.arange(sorted_lengths[start], device=self._device)
            is_second, is_real = places >= length_a[rows, None], places < lengths[rows, None]
            first = ids_a[(start_a[rows, None] + places) * ~is_second]
            second = ids_b[(offsets[rows, None] + places) * (is_second & is_real)]
            ids = torch.where(is_second, second, first)
            logits[rows] = self._model(
                input_ids=torch.where(is_real, ids, self._tokenizer.pad_token_id),
                attention_mask=is_real.long(),
                token_type_ids=is_second.long() * (self._model.config.type_vocab_size > 1),
            ).logits.float()
            start += len(rows)
        return logits.cpu().numpy()

    def _ids(self, texts: Sequence[str], most: int, separators: int) -> list[torch.Tensor]:
        """All the texts' ids in a row, and each text's start and length there."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        tokenizer = self._tokenizer.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(most)
        end = [self._tokenizer.sep_token_id] * separators
        ids = [one.ids + end for one in tokenizer.encode_batch_fast(list(rows))]
        lengths, chosen = np.array(list(map(len, ids))), np.array([rows[text] for text in texts])
        starts = lengths.cumsum() - lengths
        arrays = np.fromiter(chain(*ids), np.int64), starts[chosen], lengths[chosen]
        return [torch.as_tensor(array, device=self._device) for array in arrays]
