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


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize(
    "names",
    [
        "Ruth Bell,Ian Bell,Joy Bell,Ruth Ball,Ruth Bull,Ruth Dell",
        "Min Chang,Bo Chang,Yu Chang,Min Zhang,Min Cheng,Min Chung",
    ],
)
def test_a_real_name_is_no_typo_of_a_common_one(names, copies):
    first, *others = names.split(",")
    found = clusters([{"name": name, "city": "Ely"} for name in [first] * copies + others])
    assert found == [1] * copies + [2, 3, 4, 5, 6]


def test_one_common_word_does_not_make_a_common_name():
    names = ["ada kovel", "ben kovel", "cy kovel", "ada kovet", "ada kavel", "ada rovel"]
    assert usual_spellings(names, [1] * 6) == names


def test_a_mended_typo_scores_less_than_a_copy():
    names = ["Ann Marsh"] * 3 + ["Ann Mrash", "Ann Marh", "Ann Narsh", "Omar Haddad"]
    rows = dedupe([{"name": name} for name in names])
    assert [row["cluster"] for row in rows] == [1] * 6 + [2]
    assert [row["score"] > 0.999 for row in rows[:6]] == [True] * 3 + [False] * 3


def offers(titles, prices=(50, 50)):
    """Two of them, in a table where other products have duplicates."""
    others = [
        (f"Pixo {code} {words}", 30)
        for code in ("KT400", "RM8210", "ZB77X", "HD9150", "LW3300", "CV615")
        for words in ("kettle", "kettle boxed")
    ]
    return [
        {"seller": ("Fen", "Kiln", "Dock")[at % 3], "title": title, "price": price}
        for at, (title, price) in enumerate([*zip(titles, prices, strict=True), *others])
    ]


@pytest.mark.parametrize(
    "titles",
    [
        "Orlo VX-900B Cordless Vacuum Cleaner|Filter for Orlo VX-900B Cordless Vacuum Cleaner",
        "Orlo VX-900B Vacuum Cleaner with Battery|Battery fits Orlo VX900B Vacuum Cleaner",
        "Orlo VX-900B Vacuum Cleaner|Compatible with Orlo VX-900B Vacuum Cleaner Hose",
        "New Filter for Orlo VX-900B Vacuum Cleaner|Spare Hose for Orlo VX-900B Vacuum Cleaner",
        "Nova Tab Seven Tablet Black|Case for Nova Tab Seven Tablet Black",
        "青禾 VX-900B 无线吸尘器|适用于青禾 VX-900B 无线吸尘器滤芯",
        "Volta AA Alkaline Batteries 12 Pack|Volta AAA Alkaline Batteries 12 Pack",
        "Nova Glide 2 Wireless Mouse Grey|Nova Glide 2S Wireless Mouse Grey",
        "Lumo Z70 Mirrorless Camera Body Only|Lumo Z70 Mirrorless Camera with 16-50mm Lens",
        "Fizzo Cola Soft Drink 330ml 24 Pack|Fizzo Cola Zero Soft Drink 330ml 24 Pack",
    ],
)
def test_an_accessory_or_a_sibling_is_another_product(titles):
    assert clusters(offers(titles.split("|")))[:4] == [1, 2, 3, 3]


@pytest.mark.parametrize(
    "titles",
    [
        "Hearth Duo 7-in-1 Electric Slow Cooker 5 Quart|Hearth Duo 5 Qt 7-in-1 Slow Cooker",
        "Volta AA Alkaline Batteries 12 Pack|Volta Longlife AA Alkaline Batteries 12 Count",
        "Nova Glide 2 S Wireless Mouse Grey|Nova Glide 2S Wireless Mouse Grey",
        "Filter for Orlo VX-900B Vacuum Cleaner|Filters for Orlo VX900B Vacuum Cleaner",
    ],
)
def test_one_product_in_other_words_is_joined(titles):
    assert clusters(offers(titles.split("|")))[:2] == [1, 1]


@pytest.mark.parametrize(
    ("prices", "second"), [((240, 199), 1), ((240, 12), 2), ((240, 0), 1), (("$240", "¥36000"), 1)]
)
def test_a_far_lower_price_is_of_another_product(prices, second):
    titles = ["Orlo VX-900B Cordless Vacuum Cleaner", "Orlo VX-900B Vacuum Cleaner Wall Mount"]
    assert clusters(offers(titles, prices))[:2] == [1, second]


def test_a_model_number_is_found_after_a_longer_one():
    assert read_title("Orlo TX 550 series, model TX 55").has("tx55")


def test_a_row_that_a_cluster_refuses_scores_under_the_threshold():
    colours = ["Black", "", "White"]
    rows = dedupe([{"title": f"Orlo VX-900B Cordless Vacuum Cleaner {c}"} for c in colours])
    assert [row["score"] < 0.5 for row in rows] == [row["match"] is None for row in rows]
    assert len({row["cluster"] for row in rows}) == 2
