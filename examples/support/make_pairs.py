"""Pairs up questions.yaml into train.tsv, dev.tsv, gate.tsv and test.tsv beside it.

faq.tsv and faq-test.tsv hold the phrasings of train and test, each with its topic.
The test split's phrasings appear in no other split, and dev's and gate's never in training.
"""

import random
from itertools import combinations
from pathlib import Path

import yaml

HERE = Path(__file__).parent
PHRASINGS = {"train": slice(0, 10), "held_out": slice(10, 13), "test": slice(13, 16)}
SHARE_FROM_SAME_FAMILY = 0.75

Row = tuple[str, ...]


def make_splits() -> dict[str, list[Row]]:
    families = yaml.safe_load((HERE / "questions.yaml").read_text("utf-8"))
    choose = random.Random(0)
    topics = [
        (family, choose.sample(phrasings, len(phrasings)))
        for family, members in families.items()
        for phrasings in members.values()
    ]
    train, held_out, test = (
        _pair_up([(family, phrasings[part]) for family, phrasings in topics], choose)
        for part in PHRASINGS.values()
    )
    names = [f"{family}_{topic}" for family, members in families.items() for topic in members]
    faq, faq_test = (
        [
            (text, name)
            for name, (_, phrasings) in zip(names, topics, strict=True)
            for text in phrasings[PHRASINGS[split]]
        ]
        for split in ("train", "test")
    )
    pairs = {"train": train, "dev": held_out[::2], "gate": held_out[1::2], "test": test}
    return pairs | {"faq": faq, "faq-test": faq_test}


def _pair_up(topics: list[tuple[str, list[str]]], choose: random.Random) -> list[Row]:
    rows: dict[frozenset[str], Row] = {}
    for family, phrasings in topics:
        others = [topic for topic in topics if topic[1] is not phrasings]
        siblings = [topic for topic in others if topic[0] == family]
        for texts in combinations(phrasings, 2):
            first, second = choose.sample(texts, 2)
            rows[frozenset(texts)] = (first, second, "duplicate")
            rivals = siblings if choose.random() < SHARE_FROM_SAME_FAMILY else others
            unused = [
                text
                for _, rival in rivals
                for text in rival
                if frozenset((first, text)) not in rows
            ]
            negative = choose.choice(unused)
            rows[frozenset((first, negative))] = (first, negative, "different")
    return choose.sample(list(rows.values()), len(rows))


def as_tsv(rows: list[Row]) -> str:
    header = ("text_a", "text_b", "label") if len(rows[0]) == 3 else ("text", "intent")
    return "".join("\t".join(row) + "\n" for row in [header, *rows])


if __name__ == "__main__":
    for split, rows in make_splits().items():
        (HERE / f"{split}.tsv").write_text(as_tsv(rows), "utf-8")
