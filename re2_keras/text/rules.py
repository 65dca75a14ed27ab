"""Version 2 of the tokenizer's rules, in plain Python: the definition that every engine follows.

1. Fold: replace each character by its entry in `Characters.folding`.
2. Sort each run of marks by combining class, keeping the order of equal ones.
3. Spell: replace each character by its entry in `Alphabet.spelling`, or else by `UNREADABLE`.
4. Split at spaces, and after each `LONGEST_WORD` characters of a word.
5. Match `Alphabet.pieces` against each word, the longest first, as WordPiece does.

All that they know of Unicode is in `characters.json`, which never changes, so a saved model's ids
do not depend on the version of Python or of any library.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, groupby, product
from pathlib import Path

PAD, UNKNOWN, SUFFIX = "[PAD]", "[UNK]", "##"
LONGEST_WORD = 100
# Folding leaves no control character, so this word matches no piece.
UNREADABLE = " \x01 "

Ranges = list[range]

_BYTES_READ_A_TOKEN, _LEAST_BYTES_READ = 128, 32_768

# For a vocabulary that lacks the typographic form, as bert-base-chinese does.
_PLAIN_FORMS = {
    "'": "\u2018\u2019",
    '"': "\u201c\u201d",
    "-": "\u2010\u2012\u2013\u2014\u2015\u2212",
}

_FIRST_HANGUL = 0xAC00
_JAMO = (
    [*map(chr, range(0x1100, 0x1113))],
    [*map(chr, range(0x1161, 0x1176))],
    ["", *map(chr, range(0x11A8, 0x11C3))],
)


class Characters:
    """What the rules know of each character, whatever the vocabulary.

    Attributes:
        ignored: Invisible characters, such as the soft hyphen.
        spaces: Spaces and control characters.
        abbreviations: Symbols that fold to letters or digits, such as ™ and ½. They are set
            apart, so that they do not run into a neighbour.
        unassigned: Code points that were free in Unicode 14.0. Each stands alone, as symbols do.
        marks: Accents, vowel signs and tones. The stroke of ≠ is not one: it is a symbol, so that
            it is never dropped.
        joining: The letters, digits and marks of scripts that put spaces between words. Any
            other character is a word by itself.
        combining_class: The place of a mark among those on one letter, where it has one.
        folding: Code point to lower-case, decomposed (NFKD) text. Others stay as they are.
        decomposition: The entries of `folding` that only take a composed letter apart.
    """

    def __init__(self) -> None:
        table = json.loads(Path(__file__).with_name("characters.json").read_bytes())
        self.ignored = _parse(table["ignored"])
        self.spaces = _parse(table["spaces"])
        self.abbreviations = _parse(table["abbreviations"])
        self.unassigned = _parse(table["unassigned"])
        self.marks = frozenset(map(chr, _codes(_parse(table["marks"]))))
        self.joining = frozenset(map(chr, _codes(_parse(table["joining"]))))
        self.combining_class = {
            chr(code): int(number)
            for number, members in table["combining_classes"].items()
            for code in _codes(_parse(members))
        }
        hangul = dict(enumerate(map("".join, product(*_JAMO)), _FIRST_HANGUL))
        folded = {ord(old): new for old, new in table["folded"].items()}
        self.decomposition = hangul | {c: folded[c] for c in _codes(_parse(table["composed"]))}
        self.folding: dict[int, str] = {
            **hangul,
            **folded,
            **{code: f" {folded[code]} " for code in _codes(self.abbreviations)},
            **dict.fromkeys(_codes(self.spaces), " "),
            **dict.fromkeys(_codes(self.ignored), ""),
        }

    def fold(self, text: str) -> str:
        """Steps 1 and 2."""
        return self._sort_marks(text.translate(self.folding))

    def decompose(self, token: str) -> str:
        return self._sort_marks(token.translate(self.decomposition))

    def words(self, text: str) -> list[str]:
        """The words that a vocabulary would see if it had every character."""
        return self._word.findall(self.fold(text))

    def _sort_marks(self, text: str) -> str:
        if text.isascii() or self.combining_class.keys().isdisjoint(text):
            return text
        place = self.combining_class.__getitem__
        return self._run_of_marks.sub(lambda run: "".join(sorted(run[0], key=place)), text)

    @cached_property
    def _run_of_marks(self) -> re.Pattern[str]:
        return re.compile(f"[{_python_class(self.combining_class)}]{{2,}}")

    @cached_property
    def _word(self) -> re.Pattern[str]:
        return re.compile(f"[{_python_class(self.joining)}]{{1,{LONGEST_WORD}}}|[^ ]")


@cache
def characters() -> Characters:
    return Characters()


class BertCharacters:
    """Version 1 of the rules, as tensorflow-text follows them. A test holds the two equal.

    Attributes:
        folding: Code point to its replacement.
        spaces: Where folded text is split.
        alone: Punctuation and Han characters, each a word by itself.
    """

    def __init__(self) -> None:
        table = json.loads(Path(__file__).with_name("bert_characters.json").read_bytes())
        self.spaces, self.alone = _parse(table["spaces"]), _parse(table["alone"])
        # The file holds only the differences from version 2.
        self.folding: dict[int, str] = {
            **characters().folding,
            **dict.fromkeys(_codes(_parse(table["dropped"])), ""),
            **{ord(old): new for old, new in table["folded"].items()},
        }


def bytes_read(max_length: int) -> int:
    """How much of a text is tokenised, so that a huge one costs no more than a long one."""
    return max(_LEAST_BYTES_READ, _BYTES_READ_A_TOKEN * max_length)


class Alphabet:
    """How one vocabulary reads folded text.

    Attributes:
        pieces: The tokens in id order, decomposed as the texts are.
        joining: The characters that make up longer words.
        alone: The characters that are known, each as a word by itself.
        lost_marks: The marks that cannot be spelled. They are dropped, leaving the bare letter.
        plain_forms: Quotation marks and dashes that no piece has, to the ASCII ones.
        spelling: Character to its replacement, for those four kinds and the space.
        sorts_marks: False if step 2 can change nothing that step 3 keeps.

    Example:
        >>> Alphabet(["[PAD]", "[UNK]", "refund", "##s"]).ids("Refunds😡")
        [2, 3, 1]
    """

    def __init__(self, vocabulary: Sequence[str]) -> None:
        known = characters()
        self.pieces = _decomposed(vocabulary)
        self.joining: set[str] = set()
        single = set()
        for piece in self.pieces:
            letters = piece.removeprefix(SUFFIX)
            if len(piece) > 1 and self.joining.issuperset(letters):  # as most soon are
                continue
            if letters.translate(known.folding) != letters:
                continue
            if len(piece) == 1:
                single.add(piece)
            elif known.joining.issuperset(letters):
                self.joining.update(letters)
        if f"{SUFFIX}a" in self.pieces:
            # Where words are spelled out, a mark that cannot follow every piece would erase some.
            self.joining -= known.marks - {
                piece[2:] for piece in self.pieces if piece[:2] == SUFFIX
            }
        self.alone = single - self.joining - {" "}
        self.lost_marks = known.marks - self.joining - self.alone
        self.plain_forms = {
            form: plain
            for plain, forms in _PLAIN_FORMS.items()
            for form in forms
            if plain in self.alone and form not in self.alone
        }
        self.spelling = {
            " ": " ",
            **{character: character for character in self.joining},
            **{character: f" {character} " for character in self.alone},
            **{form: f" {plain} " for form, plain in self.plain_forms.items()},
            **dict.fromkeys(self.lost_marks, ""),
        }
        kept = known.combining_class.keys() - self.lost_marks
        self.sorts_marks = len({known.combining_class[mark] for mark in kept}) > 1

    def ids(self, text: str) -> list[int]:
        """All five steps, written to be read; the engines are checked against it."""
        spelled = "".join(self.spelling.get(c, UNREADABLE) for c in characters().fold(text))
        words = re.findall(f"[^ ]{{1,{LONGEST_WORD}}}", spelled)
        return [token for word in words for token in self._match(word)]

    def _match(self, word: str) -> list[int]:
        ids: list[int] = []
        while word:
            prefix = SUFFIX if ids else ""
            ends = (end for end in range(len(word), 0, -1) if prefix + word[:end] in self._ids)
            if not (end := next(ends, 0)):
                return [self._ids[UNKNOWN]]
            ids.append(self._ids[prefix + word[:end]])
            word = word[end:]
        return ids

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self.pieces)}


def _decomposed(vocabulary: Sequence[str]) -> tuple[str, ...]:
    """Where two tokens come to one spelling, the other stays as it is, and is never matched."""
    taken, pieces = set(vocabulary), list(vocabulary)
    for place, token in enumerate(vocabulary):
        if not token.isascii() and (piece := characters().decompose(token)) not in taken:
            pieces[place] = piece
            taken.add(piece)
    return tuple(pieces)


def ranges_of(members: Iterable[str]) -> Ranges:
    runs = groupby(enumerate(sorted(map(ord, members))), key=lambda item: item[1] - item[0])
    spans = ([code for _, code in run] for _, run in runs)
    return [range(span[0], span[-1] + 1) for span in spans]


def character_class(ranges: Ranges) -> str:
    """The inside of a regular expression's `[...]`, for RE2 and Oniguruma."""
    return "".join(rf"\x{{{span[0]:x}}}-\x{{{span[-1]:x}}}" for span in ranges)


def _python_class(members: Iterable[str]) -> str:
    ends = ((re.escape(chr(span[0])), re.escape(chr(span[-1]))) for span in ranges_of(members))
    return "".join(map("-".join, ends))


def _parse(ranges: str) -> Ranges:
    spans = (span.split("-") for span in ranges.split())
    return [range(int(first, 16), int(last, 16) + 1) for first, last in spans]


def _codes(ranges: Ranges) -> Iterator[int]:
    return chain.from_iterable(ranges)
