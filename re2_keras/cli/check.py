"""`re2 check`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from re2_keras.cli import options
from re2_keras.data.pair import Pair
from re2_keras.data.writer import to_json
from re2_keras.errors import DataError
from re2_keras.utils.console import printable
from re2_keras.utils.imports import import_tensorflow

if TYPE_CHECKING:
    from re2_keras.audit.audit import Tokens
    from re2_keras.config import Config


@options.with_groups
def check(
    file: options.PairsFile,
    validation: options.Validation = None,
    task: options.Task = None,
    layout: options.Layout = None,
    positive_label: options.PositiveLabel = None,
    tokens: Annotated[
        bool, typer.Option("--tokens", help="Load the tokenizer and count unknown tokens.")
    ] = False,
    embeddings: options.EmbeddingsSource = None,
    *,
    flags: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Say how a file is read, and what in it would stop or spoil training."""
    from re2_keras.audit.audit import Rows, audit_layout, audit_pairs, limits_in_training
    from re2_keras.audit.messages import audit_lines, warnings_of
    from re2_keras.config import resolve_config
    from re2_keras.data.layouts.splits import MinedSplits, open_layout
    from re2_keras.data.pair import DEV, TRAIN
    from re2_keras.data.reader import PairReader
    from re2_keras.data.training_data import held_out_reader

    config = resolve_config(
        task=task, positive_label=positive_label, embeddings=embeddings, layout=layout
    )
    reading = flags.options()
    opened = open_layout(file, reading, config.layout)
    if isinstance(opened, PairReader):
        reader = opened.for_use(TRAIN)
        train, held_out = Rows(reader.read(), reader.skipped), None
        if other := held_out_reader(reader, validation, reading):
            held_out = Rows(other.read(), other.skipped)
        audit = audit_pairs(config, train, held_out)
    else:
        mined = MinedSplits(config, opened, reading, {DEV: validation})
        mined.notes.say()
        train, audit, config = Rows(mined.pairs[TRAIN]), audit_layout(mined), mined.config

    if tokens or embeddings:
        audit.tokens = _count_tokens(config, train.pairs, limits_in_training(config, audit.task))
    if as_json:
        print(to_json(asdict(audit) | {"warnings": warnings_of(audit)}))
    else:
        print(printable("\n".join(audit_lines(audit))))
    if audit.problems:
        raise DataError(" ".join(audit.problems))


def _count_tokens(config: "Config", pairs: Sequence[Pair], limits: tuple[int, int]) -> "Tokens":
    import_tensorflow()
    from re2_keras.audit.audit import Tokens
    from re2_keras.pretrained.names import pretrained_folder
    from re2_keras.text.embeddings import choose_embeddings
    from re2_keras.text.tokenizer import Tokenizer, count_pair_tokens, share_losing_marks
    from re2_keras.training.default_start import language_to_start_from

    texts = [text for pair in pairs for text in pair[:2]]
    if language := language_to_start_from(config, texts):
        source = f"similarity-{language}"
        tokenizer = Tokenizer.from_preset(pretrained_folder(source), max_length=max(limits))
    else:
        source, tokenizer, _ = choose_embeddings(config, texts)
        limits = config.limits
    counts = count_pair_tokens(tokenizer, pairs, limits)
    share = round(counts.unknown_share, 6)
    unmarked = round(share_losing_marks(tokenizer, texts), 6)
    return Tokens(source, counts.tokens, counts.unknown, share, counts.truncated, unmarked)
