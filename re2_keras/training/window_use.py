"""Whether a task is one for a model with a window, which takes a query and then a passage."""

from collections.abc import Sequence

from re2_keras.config import Config
from re2_keras.data.pair import Pair
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.registry import AnyTask
from re2_keras.text.tokenizer import Tokenizer, count_tokens
from re2_keras.training.fine_tuning import may_depend_on_order

_LONGEST_QUERY, _MOST_LONGER = 128, 0.1


def against_a_window(
    config: Config, task: AnyTask, pairs: Sequence[Pair], tokenizer: Tokenizer
) -> str | None:
    """The reason, if there is one, why all of both texts should be aligned."""
    if config.paraphrases or (isinstance(task, Classification) and not may_depend_on_order(task)):
        return "the matching texts here say the same thing"
    longer = count_tokens(tokenizer, (pair.text_a for pair in pairs), _LONGEST_QUERY).truncated
    if longer > _MOST_LONGER * len(pairs):
        return f"{longer / len(pairs):.0%} of the first texts have over {_LONGEST_QUERY} tokens"
    return None
