"""Invented product listings. Each seller words a title its own way, and siblings differ little."""

import random
from collections.abc import Callable, Iterator
from string import ascii_uppercase
from typing import NamedTuple

_SYLLABLES = [a + b for a in "bdfghklmnprstvz" for b in "aeiou"]
_COLOURS = ["White", "Black", "Silver", "Graphite", "Red", "Blue", "Rose Gold", "Stainless Steel"]
_PADDING = (
    "Free Delivery|New|2 Year Warranty|UK Model|with 5 Year Guarantee|Energy Efficient|Boxed|"
    "Official|Best Seller|Latest Model|Next Day|In Stock|High Quality|Genuine|Sale"
)


class Part(NamedTuple):
    """Ways to write one part of a title, and how often a seller writes it at all."""

    ways: str
    chance: float


def _name(rng: random.Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=rng.randint(2, 3))).title()


def _appliances(brand: str, rng: random.Random) -> Iterator[list[Part]]:
    """Only the model number is sure to tell two apart."""
    kind, size, detail = rng.choice(
        [
            ("Washing Machine|Washer|Front Load Washing Machine", "#kg|# kg", "1#00 Spin|1#00rpm"),
            ("Fridge Freezer|Frost Free Fridge Freezer", "2#0L|2#0 Litre", "#0cm|#0 cm Wide"),
            ("Dishwasher|Full Size Dishwasher", "1# Place|1# Place Settings", "4#dB|4# dB"),
            ("TV|Smart 4K Ultra HD LED TV|4K UHD Television", '#5"|#5 inch|#5in', "# HDMI"),
            ("Microwave|Microwave Oven|Solo Microwave", "2#L|2# Litre", "#00W|#00 Watt"),
        ]
    )
    start, end = ("".join(rng.choices(ascii_uppercase, k=k)) for k in (3, rng.randrange(3)))
    line, fitting = (
        f"Series {rng.randint(2, 8)}",
        rng.choice(["Freestanding", "Built In|Integrated"]),
    )
    for number in rng.sample(range(base := rng.randrange(100, 9000), base + 30), rng.randint(1, 3)):
        sized, detailed = (one.replace("#", str(rng.randint(4, 9))) for one in (size, detail))
        for colour in rng.sample(_COLOURS, rng.choice([1, 1, 2])):
            tail = end + colour[0] + colour[-1].upper()
            code = f"{start}{number}{tail}|" * 5 + f"{start} {number} {tail}|{start}-{number}{tail}"
            yield [
                *(Part(brand, 0.93), Part(line, 0.3), Part(code, 0.93), Part(sized, 0.55)),
                *(Part(detailed, 0.35), Part(fitting, 0.4), Part(kind, 0.9), Part(colour, 0.65)),
                Part("A++|A++ Rated|A++ Energy Rating", 0.25),
            ]


def _phones(brand: str, rng: random.Random) -> Iterator[list[Part]]:
    """Common words and small numbers tell two apart."""
    line, letter = _name(rng), rng.choice(["", "", "S", "X", "G"])
    for number in rng.sample(range(3, 12), rng.randint(1, 2)):
        for edition in rng.sample(["", "", " Plus", " Pro", " Lite"], rng.randint(1, 2)):
            screen = f"{rng.randint(47, 67) / 10}"
            for size in rng.sample([32, 64, 128, 256], rng.randint(1, 2)):
                for colour in rng.sample(_COLOURS[:7], rng.randint(1, 3)):
                    yield [
                        *(Part(brand, 0.85), Part(f"{line} {letter}{number}{edition}", 1)),
                        *(Part(f'{screen}"|{screen} inch', 0.3), Part(f"{size}GB|{size} GB", 0.95)),
                        *(Part("4G|4G LTE|Android", 0.3), Part("SIM Free|Unlocked", 0.5)),
                        *(Part("Smartphone|Mobile Phone", 0.6), Part(colour, 0.95)),
                    ]


def _groceries(brand: str, rng: random.Random) -> Iterator[list[Part]]:
    """No codes, and a word or an amount tells two apart."""
    kind = rng.choice(["Shampoo", "Hand Wash|Handwash", "Body Lotion", "Green Tea", "Syrup"])
    scents = ["Lemon", "Vanilla", "Coconut", "Mint", "Lavender", "Honey", "Ginger", "Wild Berry"]
    line = f"{_name(rng)} {rng.choice(['Classic', 'Fresh', 'Care', 'Daily', 'Pure'])}"
    for scent in rng.sample(scents, rng.randint(1, 4)):
        for size in rng.sample([100, 250, 400, 500, 750], rng.randint(1, 2)):
            yield [
                *(Part(brand, 0.95), Part(line, 0.95), Part("Natural|Organic|Vegan", 0.2)),
                *(Part(scent, 1), Part(kind, 0.95), Part(f"{size}ml|{size} ml", 0.95)),
            ]


KINDS: dict[str, Callable[[str, random.Random], Iterator[list[Part]]]] = {
    "appliances": _appliances,
    "phones": _phones,
    "groceries": _groceries,
}


def listings(
    kind: str, families: int, most: int = 12, seed: int = 0
) -> tuple[list[dict[str, str]], list[str]]:
    """Rows of a `title` and a `seller`, with up to `most` for a product; and each one's product."""
    rng = random.Random(seed)
    brands = [_name(rng) for _ in range(3 + families // 15)]
    sellers = [f"{_name(rng)} {rng.choice(['Direct', 'Store', 'Online'])}" for _ in range(30)]
    rows, products = [], []
    for _ in range(families):
        for parts in KINDS[kind](rng.choice(brands), rng):
            count = min(most, 1 + int(rng.expovariate(3 / most)))
            for seller in sorted(sellers, key=lambda x: rng.random() * (3 + sellers.index(x)))[
                :count
            ]:
                rows.append({"title": _title(parts, seller, rng), "seller": seller})
                products.append(repr(parts))
    order = rng.sample(range(len(rows)), len(rows))
    return [rows[at] for at in order], [products[at] for at in order]


def _title(parts: list[Part], seller: str, rng: random.Random) -> str:
    habit = random.Random(seller)
    words = []
    for ways, chance in parts:
        usual, way = habit.random(), habit.random()
        if (usual if rng.random() < 0.6 and chance < 0.9 else rng.random()) < chance:
            words.append(ways.split("|")[int(way * (ways.count("|") + 1))])
    habit = random.Random(seller + "'s style")
    moves, padding = habit.random() < 0.5, habit.sample(_PADDING.split("|"), habit.randrange(3))
    if moves and len(words) > 2:
        words.insert(rng.randrange(1, len(words)), words.pop(rng.randrange(1, len(words))))
    stock_number = [str(rng.randrange(10**5, 10**7))] * (habit.random() < 0.15)
    return " ".join([*words, *padding, *stock_number])
