"""Products' titles from many sellers, and columns that are full of typos."""

import random
from collections import Counter
from string import ascii_lowercase

import pytest

from benchmarks.listings import listings
from re2_keras import dedupe
from re2_keras.records.spellings import usual_spellings
from re2_keras.records.titles import read_title
from tests.records.tables import people


def clusters(rows):
    return [row["cluster"] for row in dedupe(rows)]


def pairs(groups):
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


@pytest.mark.parametrize(
    ("kind", "families"), [("appliances", 30), ("phones", 15), ("groceries", 20)]
)
def test_sellers_titles_are_joined_and_siblings_are_not(kind, families):
    rows, products = listings(kind, families, seed=2)
    found = clusters(rows)
    right = pairs(zip(found, products, strict=True))
    assert right > 0.9 * pairs(found)
    assert right > 0.65 * pairs(products)


def test_a_catalogue_of_siblings_has_no_duplicates():
    rows, _ = listings("groceries", 40, most=1)
    assert len(set(clusters(rows))) >= len(rows) - 1


@pytest.mark.parametrize(
    "titles",
    [
        [
            "Orlo Serie 4 WKN2820GB 8kg 1400 Spin Washing Machine White",
            "Orlo WKN-2820GB freestanding washer, 8 kg, free delivery",
            "Orlo Serie 4 WKN2830GB 8kg 1400 Spin Washing Machine White",
            "Orlo Serie 4 WKN2820GB 8kg 1400 Spin Washing Machine Black",
        ],
        [
            "青禾 KFR-35GW 变频冷暖空调 白色",
            "【包邮】青禾空调KFR35GW 家用壁挂式 变频",
            "青禾 KFR-26GW 变频冷暖空调 白色",
            "青禾 KFR-35GW 变频冷暖空调 黑色",
        ],
    ],
)
def test_a_few_titles_go_by_model_and_colour_and_not_by_seller_or_price(titles):
    sellers, prices = ["Fen", "Kiln", "Fen", "Fen"], [349, 379.99, 349, 349]
    columns = zip(titles, sellers, prices, strict=True)
    found = clusters([{"title": a, "seller": b, "price": c} for a, b, c in columns])
    assert found == [1, 1, 2, 3]


def test_two_orders_of_one_product_stay_apart():
    rows, _ = listings("appliances", 10)
    numbers = random.Random(0).sample(range(10**7, 10**8), len(rows))
    orders = [{"order_no": n, **row} for n, row in zip(numbers, rows, strict=True)]
    assert len(set(clusters(orders))) == len(orders)


def test_a_measure_is_no_model_number():
    title = read_title('Orlo TX-55B 55" 1080p TV, 8-channel, 1400rpm, 10000 mAh, 18-55mm')
    assert (title.codes, title.specs["inch"]) == (("tx55b",), ("55",))
    assert title.has("tx55")
    assert not title.has("tx5")


def test_copies_that_each_have_a_typo_are_one_person():
    chance = random.Random(0)

    def misspelt(name):
        at = chance.choice([at for at, letter in enumerate(name) if letter != " "])
        return name[:at] + chance.choice(["", *ascii_lowercase]) + name[at + 1 :]

    everyone = [(f"{p['last']} {p['street'].split()[1]}", p["town"]) for p in people(900)[:20]]
    rows = [{"name": misspelt(name), "town": town} for name, town in everyone * 15]
    assert clusters(rows) == list(range(1, 21)) * 15


def test_a_rare_name_or_number_is_no_typo_of_a_common_one():
    values = [
        "mary jones",
        "mark jones",
        "mary ito",
        "unit 4401",
        "unit 4402",
        "unit 4403",
        "unit 4404",
    ]
    assert usual_spellings(values, [9, 1, 9, 9, 1, 1, 1]) == values
    names = ["mary", "mark", "marc", "mara"]
    assert usual_spellings(names, [5, 2, 1, 1]) == names
