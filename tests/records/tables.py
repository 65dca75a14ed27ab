"""Invented people, for tables of any size."""

import random

_SYLLABLES = [a + b for a in "bdfghklmnprstvz" for b in "aeiou"]


def people(count, seed=0):
    chance = random.Random(seed)

    def words(size, syllables):
        return ["".join(chance.choices(_SYLLABLES, k=syllables)).title() for _ in range(size)]

    firsts, lasts, streets, towns = words(300, 2), words(count // 5, 3), words(500, 3), words(40, 3)
    return [
        {
            "first": chance.choice(firsts),
            "last": chance.choice(lasts),
            "street": f"{chance.randint(1, 200)} {chance.choice(streets)} Road",
            "town": chance.choice(towns),
            "born": f"{chance.randint(1940, 2005)}-{chance.randint(1, 12)}-{chance.randint(1, 28)}",
            "phone": f"555-{chance.randint(100, 999)}-{chance.randint(1000, 9999)}",
        }
        for _ in range(count)
    ]


def retyped(person, chance):
    """With a typo in one cell, and another left empty."""
    wrong, empty = chance.sample(sorted(person), 2)
    at = chance.randrange(len(cell := person[wrong]))
    return person | {wrong: cell[:at] + cell[at + 1 :], empty: ""}
