"""Which columns the user asked for, and which were found."""

from dataclasses import dataclass

SAME_NAMES = "Give its texts the same column names as in the labelled file."


@dataclass(frozen=True)
class ReadOptions:
    """What the user's flags say. A column is its name, or its position from 1."""

    text_a: str | int | None = None
    text_b: str | int | None = None
    label: str | int | None = None
    group: str | int | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Advice:
    """What errors tell the user to do about a file that the usual flags do not apply to."""

    label_flag: str = "--label"
    for_texts: str | None = None
    group_flag: str = "--group"


# A file's own ids are read as its groups.
FOR_IDS = Advice(group_flag="--id")


@dataclass(frozen=True)
class Columns:
    """Where each part of a pair is: a name where the file has one, else a position from 1."""

    text_a: str | int
    text_b: str | int
    label: str | int | None = None
    group: str | int | None = None
