"""What a user asks of distillation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from re2_keras.data.pair import Source
from re2_keras.distill.sources import TransferSources
from re2_keras.errors import UsageError
from re2_keras.utils.files import PathLike


@dataclass(frozen=True)
class DistillOptions:
    """Either a `teacher` scores the `sources`, or `scores` has pairs that were scored elsewhere.

    Attributes:
        label_map: From the teacher's labels to the user's, where their names differ.
        passes: Over the scored pairs.
    """

    sources: TransferSources
    teacher: PathLike | None = None
    scores: Source | None = None
    score_columns: Sequence[str] = ()
    label_map: Mapping[str, str] = field(default_factory=dict)
    passes: int | None = None

    def __post_init__(self) -> None:
        sources = self.sources
        if (self.teacher is None) == (self.scores is None):
            raise UsageError(
                "Name one teacher: a cross-encoder with --teacher, or a file of its scores with "
                "--scores. --write-pairs writes the pairs for it to score."
            )
        if self.scores is None and self.score_columns:
            raise UsageError("--score-column is a column of --scores. Leave it out.")
        if self.teacher is None and (sources.unlabelled or sources.texts or sources.size):
            raise UsageError(
                "--scores has all the pairs already. Give --unlabelled, --texts and --pairs to "
                "the run with --write-pairs."
            )
        if isinstance(self.score_columns, str):
            raise UsageError(f"`score_columns` takes a list, such as [{self.score_columns!r}].")
        if self.passes is not None and self.passes < 1:
            raise UsageError(f"--passes cannot be {self.passes}. Give a count of 1 or more.")
