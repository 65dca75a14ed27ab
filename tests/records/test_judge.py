"""What is the same and what is not, with no flags."""

import random
from collections import defaultdict
from pathlib import Path

import pytest

from re2_keras import dedupe
from re2_keras.records.conflicts import are_other_people
from re2_keras.records.fields import Field
from tests.records.tables import people, retyped


def groups(rows, header="text"):
    """The clusters of several rows, by their numbers from 1. A row's cells have bars between."""
    if isinstance(rows[0], str):
        rows = [dict(zip(header.split("|"), row.split("|"), strict=True)) for row in rows]
    found = defaultdict(list)
    for number, row in enumerate(dedupe(rows), 1):
        found[row["cluster"]].append(number)
    return [numbers for numbers in found.values() if len(numbers) > 1]


@pytest.mark.parametrize(
    "texts",
    [
        "We can print today|We cannot print today",
        "The hotel was wonderful|The hotel was awful",
        "The tax raised prices in the north|The tax lowered prices in the north",
        "The claim is valid|The claim is invalid",
        "The tenant pays the landlord a deposit|The landlord pays the tenant a deposit",
        "Trains from Leeds to York|Trains from York to Leeds",
        "The reading is -40|The reading is 40",
        "Donor group B+|Donor group B-",
        "count > 10|count < 10",
        "Inject 2.5 ml at night|Inject 25 ml at night",
        "The fee is £30|The fee is $30",
        "Lovely stay 😀|Lovely stay 😡",
        "🐶🐶|🌵🌵",
        "18 E Birch Rd|18 W Birch Rd",
        "The tap in the west kitchen is broken|The oven in the west kitchen is broken",
        "Pixel 8 Pro 256 GB|Pixel 8 256 GB",
        "我能收到验证码|我不能收到验证码",
        "从广州到成都的火车|从成都到广州的火车",
        "王五借给赵六钱|赵六借给王五钱",
        "Ann pays Bob|Bob pays Ann",
        "人民东路12号|人民西路12号",
        "第二季度销售报告|第三季度销售报告",
        "房租上涨了|房租下降了",
        "我想申请退款|我想申请贷款",
        "会员卡怎么充值|公交卡怎么充值",
        "Is there a fee for parcels to Iceland?|Is there a fee for parcels to Ireland?",
        "We moved the statue to the new hall|We moved the statute to the new hall",
        "She was treated for hyperthermia at the camp|She was treated for hypothermia at the camp",
        "Please resend invoice 8812 to me|Please resend invoice 8812 and 9040 to me",
    ],
)
def test_one_difference_parts_two_texts(texts):
    assert groups(texts.split("|")) == []


@pytest.mark.parametrize(
    "texts",
    [
        "Rachael Green|Racheal Green",
        "Epson T-1285XL|Epson T1285-XL",
        "18 E Birch Rd|18 East Birch Road",
        "Ida Berg, Li Na, Omar Haddad|Omar Haddad, Li Na, Ida Berg",
        "Müller, Jörg|Jorg Muller",
        "Please chnage my adress|Please change my address",
        "How do I close my account?|How can I close my account",
        "怎么修改收货地址|如何修改收货地址",
        "怎么修改收货地址|怎么更改收货地址",
        "The colour of my parcel is wrong|The color of my parcel is wrong",
        "My order was cancelled by the shop|My order was canceled by the shop",
        "杭州市西湖区文三路90号|杭州西湖区文三路90号",
    ],
)
def test_another_spelling_does_not(texts):
    assert groups(texts.split("|")) == [[1, 2]]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("date", ["1984-03-25", "25/03/1984", "March 25, 1984", "25 Mar 84", "1984年3月25日"]),
        ("number", ["1,250.50", "1250.5", "1.250,50", "1 250,5"]),
        ("phone", ["(020) 7946-0018", "020 7946 0018", "020-7946-0018"]),
        ("code", ["AB-1234", "ab1234", "AB/1234"]),
    ],
)
def test_a_cell_is_read_as_what_it_is(kind, cells):
    field = Field("column", cells)
    assert (field.kind, set(field.codes)) == (kind, {1})


def test_namesakes_are_told_apart_by_their_other_columns():
    rows = [
        "Ana Costa|1958-01-12|555-0111|20001",
        "Ana Costa|1990-08-30|555-0468|73102",
        "Bill Adeyemi|1977-05-09|555-0135|30303",
        "William Adeyemi|09 May 1977|(555) 0135|30303",
        "Mei Tan|1982-12-01|555-0790|98004",
    ]
    assert groups(rows, "name|born|phone|zip") == [[3, 4]]


def test_a_second_text_counts():
    rows = [
        "Lift is stuck|See the title",
        "Refund for my chair|See the title",
        "No wifi|It is down",
    ]
    assert groups(rows, "subject|message") == []


def test_another_amount_date_or_variant_is_another_row():
    bills = ["Elm Fuel|80.40|2023-05-02", "Elm Fuel|81.40|2023-05-02", "Elm Fuel|80.40|2023-06-02"]
    bills += ["Fen Paper|12.00|2023-01-09", "Elm Fuel|80.4|2 May 2023"]
    assert groups(bills, "supplier|amount|date") == [[1, 5]]
    phones = [f"Nova X2 {variant}|Pixo|Phones" for variant in ("64GB red", "32GB red", "64GB blue")]
    assert groups([*phones, "Dome tent|Fjell|Camping"], "title|brand|category") == []
    assert groups(["48213|It has shipped", "90177|It has shipped"], "order_no|text") == []


def test_the_sample_catalogues_match_without_their_accessories():
    folder = Path(__file__).parents[2] / "examples/catalogues"
    matches = {row["match"] for row in dedupe(folder / "shop.csv", against=folder / "supplier.csv")}
    accessories_and_strays = {1, 6, 11, 13, 19}
    assert matches - {None} == {f"s{n}" for n in range(1, 21) if n not in accessories_and_strays}


def test_a_source_and_remarks_count_little():
    rows = [
        "city register of licensed traders|Fig Tree Cafe|3 Wharf Road|Passed the last inspection",
        "city register of licensed traders|Noodle Barn|71 Abbey Walk|Passed the last inspection",
        "readers poll of a local paper|Fig Tree Cafe|3 Wharf Road|Good cakes and a sunny terrace",
        "readers poll of a local paper|Salt Pantry|5 Tower Hill|Good cakes and a sunny terrace",
    ]
    assert groups(rows, "origin|name|address|remarks") == [[1, 3]]


def test_a_shared_footer_is_no_evidence():
    footer = (
        " Sent by the help line of Alder Homes. Do not answer this mail, as nobody reads it. We are"
        " open from nine to five on each working day. Keep your reference at hand when you call."
    )
    faults = ["The roof leaks.", "My key is lost.", "Bins were not emptied.", "The roof leaks!"]
    assert groups([fault + footer for fault in faults]) == [[1, 4]]
    assert groups([f"{fault[:-1]} since the weekend.{footer}" for fault in faults[:2]]) == []


@pytest.mark.parametrize("empty", ["N/A", "NULL", "-", "unknown", "", "暂无"])
def test_placeholders_match_nothing(empty):
    rows = [f"{empty}|{empty}"] * 2 + [
        f"Ida Berg|{empty}",
        f"Omar Haddad|{empty}",
        "Li Na|2 Fen Way",
    ]
    assert groups(rows, "name|street") == []


def test_no_two_numbers_share_a_cluster():
    numbers = random.Random(0).sample(range(10**6, 10**7), 150)
    texts = [f"Your parcel #{n} has left our depot and will arrive tomorrow" for n in numbers]
    texts += [f"Parcel {n} has left the depot and arrives tomorrow" for n in numbers[:20]]
    assert groups(texts) == [[n, n + 150] for n in range(1, 21)]


@pytest.mark.parametrize(("count", "copies"), [(300, 0), (300, 1), (5, 60)])
def test_tables_of_no_duplicates_to_nearly_all(count, copies):
    chance, originals = random.Random(1), people(300)[:count]
    rows = originals + [retyped(person, chance) for person in originals * copies]
    expected = [list(range(n, len(rows) + 1, count)) for n in range(1, count + 1) if copies]
    assert groups([{"id": at, **row} for at, row in enumerate(rows)]) == expected


def test_a_household_is_not_one_person():
    heads, others = people(200), people(200, seed=1)
    pairs = [(a, b) for a, b in zip(heads, others, strict=True) if a["born"][:4] != b["born"][:4]]
    assert groups(heads + [a | {"first": b["first"], "born": b["born"]} for a, b in pairs]) == []


@pytest.mark.parametrize("shared", [0, 60, 200])
def test_columns_are_paired_by_content_and_only_shared_rows_match(shared):
    chance, everyone = random.Random(2), people(400)
    others = [
        {"tel": p["phone"], "who": f"{p['first']} {p['last']}", "at": p["street"], "dob": p["born"]}
        for p in (retyped(one, chance) for one in everyone[200 - shared : 400 - shared])
    ]
    rows = dedupe(everyone[:200], against=others)
    expected = [None] * (200 - shared) + [str(n + 1) for n in range(shared)]
    assert [row["match"] for row in rows] == expected


def test_a_shop_that_duplicates_do_not_share_is_set_aside():
    chance = random.Random(3)
    titles = [f"{p['last']} {p['town']} {p['first']} kettle {p['phone'][-4:]}" for p in people(150)]
    shops = ["Fen Stores", "Kiln Market", "Dock Outlet", "Elm Direct", "Abbey Bazaar", "Quay Mart"]
    rows = [f"{title}{end}|{chance.choice(shops)}" for end in ("", " boxed") for title in titles]
    assert groups(rows, "title|shop") == [[n, n + 150] for n in range(1, 151)]


@pytest.mark.parametrize("count", [4, 80])
@pytest.mark.parametrize("header", ["name|size|colour|price", "item|fit|shade|cost"])
def test_the_variants_of_a_product_stay_apart(count, header):
    rows = [
        f"{p['last']} {p['town']} coat|{size}|{colour}|{20 + at}"
        for at, p in enumerate(people(400)[:count])
        for size in ("M", "XL", "XXL")
        for colour in ("Teal", "Navy")
    ]
    assert groups([*rows, rows[0].replace("coat", "coats")], header) == [[1, len(rows) + 1]]


def test_one_other_size_parts_two_rows_but_its_spelling_does_not():
    rows = [f"Fjell down parka|{kind}|180" for kind in ("M|Grey", "L|Grey", "Medium|Gray")]
    assert groups([*rows, "Trail cap|S|Red|15"], "name|size|colour|price") == [[1, 3]]


@pytest.mark.parametrize("header", ["first|last|street|phone", "name|street|phone"])
def test_a_small_table_keeps_housemates_apart(header):
    gap = "|" if "last" in header else " "
    names = [("Jane", "John"), ("Olga", "Piet"), ("Yusuf", "Mei"), ("Rachael", "Racheal")]
    rows = [
        f"{first}{gap}{p['last']}|{p['street']}|{p['phone']}"
        for p, two in zip(people(100), names, strict=False)
        for first in two
    ]
    assert groups(rows, header) == [[7, 8]]


@pytest.mark.parametrize(
    ("header", "gap"), [("first|last|born|town", "|"), ("name|born|city", " ")]
)
def test_a_name_and_a_town_do_not_outweigh_a_birth_year(header, gap):
    rows = [f"{p['first']}{gap}{p['last']}|{p['born']}|{p['town']}" for p in people(100)[:4]]
    rows += [f"Ida{gap}Berg|{year}-04-19|Ely" for year in (1958, 1988)]
    assert groups(rows, header) == []


def test_a_nickname_is_no_housemate():
    names = ["bob ito", "rbert ito", "r ito", "ito robert", "ruth ito"]
    found = [are_other_people("robert ito", name, "robert ito", name) for name in names]
    assert found == [False, False, False, False, True]


CONTACTS = [
    "Ida Berg|ida@fjell.example|555-201-0111|Fjell|Oslo",
    "Omar Haddad|omar@souk.example|555-388-0742|Souk|Amman",
    "Mei Tan|mtan@pixo.example|555-914-0365|Pixo|Perth",
]


@pytest.mark.parametrize(
    ("one", "other", "are_one"),
    [
        ("Anil Rao|sales@rao.example|555-640-0188|Rao Ltd|Ely", "Uma Rao|=|=|=|=", False),
        ("Paul Roy|paul@roy.example|555-640-0188||Ely", "Paula Roy|pr7@mail.example|=||=", False),
        ("Li Wu|lwu@orlo.example|555-640-0188|Orlo|Ely", "=|li.wu2@orlo.example|=|Lumo|", False),
        ("Taco Barn|info@taco.example|555-640-0188||Ely", "=|york@taco.example|=||York", False),
        ("William Ash|wash@mail.example|555-640-0188||New York", "Bill Ash|=||Orlo|NYC", True),
        ("Prof. Eva Lund|elund@uni.example||Fen College|Ely", "Eva Lund|=|555-640-0188||", True),
        ("Susan O'Dea|so@orlo.example|555-640-0188|Orlo|Ely", "Sue ODea|x@b.example|=||=", True),
    ],
)
def test_a_person_is_known_by_a_name_and_something_personal(one, other, are_one):
    cells = zip(one.split("|"), other.split("|"), strict=True)
    rows = [one, "|".join(a if b == "=" else b for a, b in cells), *CONTACTS]
    assert groups(rows, "name|email|phone|company|city") == [[1, 2]] * are_one


def test_two_purchases_of_one_customer_are_not_one_person():
    rows = [
        "Ida Berg|ida@fjell.example|Dome tent|2023-05-02",
        "Ida Berg|ida@fjell.example|Trail cap|2023-08-19",
        "Mei Tan|mtan@pixo.example|Gas stove|2023-06-11",
    ]
    assert groups(rows, "customer|email|item|date") == []


@pytest.mark.parametrize(
    "texts",
    [
        "请问地址怎么改|如何修改地址",
        "押金多久退回|押金几天能退回",
        "为啥下载不了|为什么无法下载",
        "发票在哪里申请|在哪申请发票",
    ],
)
def test_a_reworded_chinese_question_is_at_least_doubtful(texts):
    rows = dedupe([{"问题": text} for text in [*texts.split("|"), "可以货到付款吗"]])
    assert [row["score"] > 0.2 for row in rows] == [True, True, False]


@pytest.mark.parametrize(
    "texts",
    ["这个手环怎么用|这个手环怎么样", "为什么能下载|为什么下载不了", "我不了解规则|我了解规则"],
)
def test_usual_phrases_keep_chinese_questions_apart(texts):
    assert groups(texts.split("|")) == []
