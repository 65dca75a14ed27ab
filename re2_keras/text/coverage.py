"""Says what a tokenizer loses of some texts, so that nothing is lost silently."""

from re2_core.console import say
from re2_keras.text.tokenizer import TokenCounts

_UNKNOWN_SHARE_TO_WARN_OF = 0.01


def say_what_is_lost(counts: TokenCounts, max_length: int, *, inherited: bool = False) -> None:
    """`inherited` says that the vocabulary is that of the model which training starts from."""
    if counts.unknown_share > _UNKNOWN_SHARE_TO_WARN_OF:
        start = "without --init, and " if inherited else ""
        say(
            f"Warning: {counts.unknown_share:.1%} of the tokens are unknown to the vocabulary, so "
            f"the model cannot read them. Train {start}with --embeddings that fit the language, "
            "or `none`."
        )
    if counts.truncated:
        say(f"Texts truncated to {max_length} tokens (max_length): {counts.truncated:,}.")
