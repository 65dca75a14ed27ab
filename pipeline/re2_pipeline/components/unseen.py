"""Writes the gate's pairs and questions that neither the new model nor the served one has seen."""

from collections.abc import Iterable
from itertools import compress

import tensorflow as tf
from tfx.types import Artifact, artifact_utils

from re2_keras.data.pair import GATE, Pair
from re2_keras.data.task_choice import pair_hash
from re2_keras.errors import DataError
from re2_keras.utils.console import counted
from re2_pipeline.components.base import Records
from re2_pipeline.data.faq import Faq
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.root.history import Seen, query_hash
from re2_pipeline.storage import write_record

_LEAST_LEFT = 20


def write_unseen(
    examples: list[Artifact], data: DataSummary, seen: Seen, unseen: list[Artifact]
) -> list[str]:
    """Returns what to tell the user. Raises if too little is left to judge a model by."""
    pairs = Records.of(examples, GATE)
    is_new = ~seen.has(map(pair_hash, pairs))
    if data.gate_is_mined:
        is_new &= ~seen.has(query_hash(pair.text_a) for pair in pairs)
    unseen[0].split_names = artifact_utils.encode_split_names([GATE])
    tf.io.gfile.makedirs(folder := artifact_utils.get_split_uri(unseen, GATE))
    with tf.io.TFRecordWriter(f"{folder}/pairs.gz", "GZIP") as writer:
        for record in compress(pairs.serialized().as_numpy_iterator(), is_new):
            writer.write(record)
    noun, faq = "pair", Faq.in_artifact(examples[0].uri)
    if faq and faq.questions:
        noun, is_new = "question", ~seen.has(query_hash(text) for text, _ in faq.questions)
        questions = list(compress(faq.questions, is_new))
        write_record(unseen[0].uri, faq.model_copy(update={"questions": questions}))
    if is_new.all():
        return []
    left, whole = int(is_new.sum()), f"the gate's {counted(len(is_new), noun)}"
    if left < min(_LEAST_LEFT, len(is_new) / 2) or not (
        noun == "question" or _labels_differ(compress(pairs, is_new), data)
    ):
        raise DataError(
            f"The new model, one that it starts from or the served one was trained on "
            f"{len(is_new) - left:,} of {whole}, which leaves too few to judge by. Pass --gate a "
            f"file of new {noun}s."
        )
    return [f"Left {len(is_new) - left:,} of {whole} out, since a model was trained on them."]


def _labels_differ(pairs: Iterable[Pair], data: DataSummary) -> bool:
    labelled = {(pair.group if data.task == "ranking" else None, pair.label) for pair in pairs}
    return len(labelled) > len({query for query, _ in labelled})
