"""A folder of texts and pairs, and the sample of it that the teachers have time to read."""

import gzip
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from re2_keras.data.pair import Texts
from re2_keras.errors import DataError

# Lines in a row are often about one thing, which gives the mining near pairs to find.
_LINES_IN_A_RUN = 8
# Chinese runs on where English would end a sentence, and users' texts are short.
_CLAUSE = re.compile(r".{8,}?(?:[，；。？！]|$)")


@dataclass(frozen=True)
class Corpus:
    """One language's share of the folder.

    Attributes:
        texts: The lines of each file in `texts/LANGUAGE/`.
        answers: A question and its answer, for each `pairs/LANGUAGE/*.answers.tsv`.
        same: Two texts of one meaning, from `pairs/LANGUAGE/*.same.tsv`.
        translations: An English text and its translation, from `pairs/en-LANGUAGE/*.same.tsv`.
    """

    language: str
    texts: list[list[str]]
    answers: list[list[Texts]]
    same: list[Texts]
    translations: list[Texts]

    @classmethod
    def read(cls, folder: Path, language: str) -> Self:
        texts = [_lines(path) for path in sorted(folder.glob(f"texts/{language}/*.txt*"))]
        answers = list(_pairs(folder / "pairs" / language, "answers"))
        if not (texts and answers):
            raise DataError(
                f"{folder} needs texts/{language}/*.txt, with a text on each line, and "
                f"pairs/{language}/*.answers.tsv, with a question, a tab and its answer."
            )
        same, translations = (
            list(chain(*_pairs(folder / "pairs" / name, "same")))
            for name in (language, f"en-{language}")
        )
        return cls(language, texts, answers, same, translations)

    def sample(self, size: int) -> list[str]:
        """About `size` bytes of different texts. A smaller sample is part of a larger one.

        A file's share goes by the root of its size, so that no large file sets the tone.
        """
        sides = [[text for pair in pairs for text in pair] for pairs in (*self.answers, self.same)]
        files = [lines for lines in (*self.texts, *sides) if lines]
        roots = [sum(len(line.encode()) for line in lines) ** 0.5 for lines in files]
        shares = (size * root / sum(roots) for root in roots)
        return unique(chain(*map(_runs, files, shares)))


def unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _runs(lines: list[str], size: float) -> Iterator[str]:
    starts = list(range(0, len(lines), _LINES_IN_A_RUN))
    random.Random(0).shuffle(starts)
    for start in starts:
        for number, line in enumerate(lines[start : start + _LINES_IN_A_RUN]):
            if (size := size - len(line.encode())) < 0:
                return
            yield from (number % 2 and _CLAUSE.findall(line)) or [line]


def _pairs(folder: Path, kind: str) -> Iterator[list[Texts]]:
    for path in sorted(folder.glob(f"*.{kind}.tsv*")):
        rows = [line.split("\t") for line in _lines(path)]
        if odd := [row for row in rows if len(row) != 2]:
            raise DataError(f"{path} must have two texts and one tab a line: {odd[0]!r:.80}")
        yield [(first, second) for first, second in rows]


def _lines(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        return [text for line in file if (text := line.strip())]
