"""Headers, labels, splits, ids and records: the right reading, or a message with the flag."""

import csv
import random
from collections import Counter

import pytest

from re2_keras.audit.audit import Rows, audit_pairs
from re2_keras.config import Config
from re2_keras.data.labels import find_positive
from re2_keras.data.pair import DEV, TEST, TRAIN, Columns, Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.data.task_choice import Tally, choose_task
from re2_keras.data.training_data import read_training_data
from re2_keras.errors import DataError

WORDS = [
    "card",
    "fee",
    "loan",
    "parcel",
    "refund",
    "invoice",
    "password",
    "address",
    "voucher",
    "delivery",
    "limit",
]
SEEDS = pytest.mark.parametrize("seed", range(8))


def sentence(chance):
    return f"How about my {' '.join(chance.sample(WORDS, chance.randint(2, 5)))}?"


def texts(count, seed=0):
    chance = random.Random(seed)
    return [(sentence(chance), sentence(chance)) for _ in range(count)]


@pytest.fixture
def file_of(tmp_path):
    def file_of(header, rows):
        path = tmp_path / "pairs.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(","), *rows] if header else rows)
        return path

    return file_of


@pytest.mark.parametrize(
    "header",
    ["ticket subject,help article", "Kunde,Vorlage", "was gefragt wurde,ours"],
)
def test_an_unfamiliar_header_is_never_scored_in_silence(file_of, header):
    rows = texts(30)
    path = file_of(header, rows)
    with pytest.raises(DataError, match="--has-header or --no-header"):
        PairReader(path, labelled=False)
    assert [p[:2] for p in PairReader(path, ReadOptions(header=True), labelled=False)] == rows
    assert len(list(PairReader(path, ReadOptions(header=False), labelled=False))) == 31


def test_above_a_few_rows_a_possible_header_is_a_question_too(file_of):
    with pytest.raises(DataError, match="--has-header"):
        PairReader(file_of("Kunde,Vorlage", texts(3)), labelled=False)


@pytest.mark.parametrize("header", ["", "shop name,catalogue title", "客户留言,知识条目"])
def test_headings_are_a_header_above_short_texts_too(file_of, header):
    rows = [(f"red {a}", f"blue {b}") for a in WORDS for b in WORDS]
    assert [pair[:2] for pair in PairReader(file_of(header, rows), labelled=False)] == rows


def test_no_header_keeps_a_first_row_that_looks_like_one(file_of):
    reader = PairReader(
        file_of("question,answer", texts(9)), ReadOptions(header=False), labelled=False
    )
    assert next(iter(reader)) == Pair("question", "answer")


@SEEDS
@pytest.mark.parametrize(
    ("label", "rival"),
    [
        ("is_right", "score"),
        ("verdict", "similarity"),
        ("label.responses", "label.suggestion.score"),
        ("checked", "predicted_label"),
    ],
)
def test_a_models_output_beside_the_label_is_a_question(file_of, seed, label, rival):
    chance = random.Random(seed)
    values = chance.choice([(0, 1), ("keep", "merge"), ("['0']", "['1']")])
    names = chance.sample([label, rival], 2)
    cells = {label: lambda: chance.choice(values), rival: lambda: round(chance.random(), 2)}
    rows = [(*pair, *(cells[name]() for name in names)) for pair in texts(40, seed)]
    path = file_of(",".join(["q1", "q2", *names]), rows)
    with pytest.raises(DataError, match=f"'{names[0]}', '{names[1]}'.*--label"):
        PairReader(path)
    assert PairReader(path, ReadOptions(label=label)).columns.label == label


def test_a_sorted_file_is_judged_by_all_its_rows(file_of):
    rows = [(*pair, int(n >= 1200), n % 3) for n, pair in enumerate(texts(1600))]
    with pytest.raises(DataError, match="'verdict', 'round'"):
        PairReader(file_of("q1,q2,verdict,round", rows))


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("split", ["train", "test"], "no label"),
        ("part", ["Train", "validation"], "no label"),
        ("lang", ["en", "de"], "no label"),
        ("model_score", [0.2, 0.9], "model's output"),
    ],
)
def test_a_column_about_the_row_is_no_label(file_of, name, values, message):
    rows = [(*pair, values[n % 2]) for n, pair in enumerate(texts(20))]
    with pytest.raises(DataError, match=f"{message}.*--label"):
        PairReader(file_of(f"question,answer,{name}", rows))


@pytest.mark.parametrize(
    "labels", ["对 错", "✓ ✗", "✔️ ❌", "pass fail", "OK NG", "○ ×", "Right Wrong", "accept reject"]
)
def test_usual_pairs_are_known_whichever_is_rarer(labels):
    yes, no = labels.split()
    assert find_positive({yes: 9, no: 1}) == find_positive({no: 9, yes: 1}) == yes


@SEEDS
def test_of_unknown_labels_the_one_whose_texts_overlap_is_positive(seed, caplog):
    chance = random.Random(seed)
    yes, no = chance.sample(["甲", "乙", "keep", "link", "A", "B"], 2)
    share = chance.choice([0.25, 0.75])
    rows = [
        (a, f"{a} please", yes) if chance.random() < share else (a, b, no)
        for a, b in texts(80, seed)
    ]
    data = read_training_data(Config(), rows, ReadOptions(), {DEV: None})
    trained_on = Counter(pair.label for split in data.splits.values() for pair in split)
    assert find_positive(trained_on, data.config.positive_label) == yes
    audit = audit_pairs(Config(), Rows(list(PairReader(rows))))
    assert audit.positive_label == yes
    assert not caplog.text


def test_unknown_labels_whose_texts_overlap_alike_need_the_flag():
    rows = [(*pair, "AB"[n % 2]) for n, pair in enumerate(texts(400))]
    with pytest.raises(DataError, match=r"could mean a match.*--positive-label"):
        read_training_data(Config(), rows, ReadOptions(), {DEV: None})
    data = read_training_data(Config(positive_label="B"), rows, ReadOptions(), {DEV: None})
    assert data.config.positive_label == "B"


@pytest.mark.parametrize(
    ("labels", "skipped"),
    [
        ("0 1 2 -1", ["-1"]),
        ("0 1 " * 9 + "-1.0", ["-1"]),
        ("0.5 3 4.2 -1", ["-1"]),
        ("same other -1", ["-1"]),
        ("0 1 NA n/a NULL None", ["NA", "n/a", "NULL", "None"]),
        ("same other NA", ["NA"]),
        ("-1 1", []),
        ("-2 -1 0 1 2", []),
        ("NA related", []),
        ("none partial full", []),
    ],
)
def test_marks_for_no_label_are_skipped_and_counted_in_any_order(labels, skipped):
    cells = labels.split() * 3
    for seed in range(4):
        random.Random(seed).shuffle(cells)
        reader = PairReader([("a", "b", cell) for cell in cells])
        assert len(list(reader)) == len(cells) - 3 * len(skipped)
        assert reader.skipped == {f"{mark} for no label": 3 for mark in skipped}


def test_minus_one_on_many_rows_beside_0_and_1_needs_the_flag():
    rows = [("a", "b", label) for label in (-1, 0, 1) * 5]
    with pytest.raises(DataError, match=r"5 rows.*--minus-one class or --minus-one unlabelled"):
        list(PairReader(rows))
    assert len(list(PairReader(rows, ReadOptions(minus_one="class")))) == 15
    assert len(list(PairReader(rows, ReadOptions(minus_one="unlabelled")))) == 10


@SEEDS
def test_a_column_of_splits_is_followed(file_of, seed):
    chance = random.Random(seed)
    words = chance.choice([("train", "dev", "test"), ("ＴＲＡＩＮ", "validation", "Test.")])
    marks = [words[0]] * chance.choice([40, 1100]) + [words[1]] * 12 + [words[2]] * 9
    if seed % 2:
        chance.shuffle(marks)
    rows = [(mark, f"text {n}", f"other {n}", n % 2) for n, mark in enumerate(marks)]
    path = file_of(chance.choice(["split", "usage"]) + ",s1,s2,label", rows)
    train, dev, test = ([row[1] for row in rows if row[0] == word] for word in words)

    data = read_training_data(Config(), path, ReadOptions(), {DEV: None})
    assert [[pair.text_a for pair in data.splits[s]] for s in (TRAIN, DEV)] == [train, dev]
    reader = PairReader(path).for_use(TEST)
    assert [pair.text_a for pair in reader] == test
    assert f"12 dev, 9 test, {len(train):,} train" in reader.account(9)
    for split, count in (("dev", 12), ("all", len(rows))):
        assert len(list(PairReader(path, ReadOptions(split=split)).for_use(TEST))) == count
    assert len(list(PairReader(path, labelled=False))) == len(rows)


def test_a_file_of_one_split_is_used_whole_and_an_unknown_split_is_counted(file_of):
    rows = [("test", *pair, n % 2) for n, pair in enumerate(texts(9))]
    assert len(list(PairReader(file_of("split,s1,s2,label", rows)).for_use(TRAIN))) == 9
    rows += [("train", "a", "b", 1), ("spare", "c", "d", 0)]
    reader = PairReader(file_of("split,s1,s2,label", rows)).for_use(TRAIN)
    assert (list(reader), reader.skipped) == ([Pair("a", "b", "1")], {"an unknown split": 1})


@pytest.mark.parametrize(
    "header", ["query-id,corpus-id,score", "qid,pid,label", "from,to,label", ""]
)
@pytest.mark.parametrize("form", ["q{}", "{}", "MED-{}", "doc_{}", "{:032x}"])
def test_ids_are_not_taken_for_texts(file_of, header, form):
    chance = random.Random(form)
    rows = [
        (form.format(1000 + n // 5), form.format(chance.randrange(10**4, 10**6)), n % 2)
        for n in range(40)
    ]
    path = file_of(header, rows)
    with pytest.raises(DataError, match="look like ids"):
        PairReader(path)
    assert len(list(PairReader(path, ReadOptions(1, 2, 3)))) == 40


def candidates(chance, *, pool, unmatched):
    return [
        Pair(
            f"first {q}", f"second {c if pool else (q, c)}", str(int(place == 0 and q >= unmatched))
        )
        for q in range(100)
        for place, c in enumerate(chance.sample(range(150), 6))
    ]


@SEEDS
def test_blocked_pairs_are_classified_and_answers_are_ranked(seed):
    chance = random.Random(seed)
    unmatched = chance.randint(30, 80)
    blocked = choose_task(Tally.of(candidates(chance, pool=True, unmatched=unmatched)))
    assert (blocked.name, "--task ranking" in blocked.reason) == ("classification", True)
    for pool, without in ((False, unmatched), (True, 3)):
        ranked = choose_task(Tally.of(candidates(chance, pool=pool, unmatched=without)))
        assert (ranked.name, "--task classification" in ranked.reason) == ("ranking", True)


@pytest.mark.parametrize(
    ("name", "task"),
    [("amazon-google/train.tsv.gz", "classification"), ("wikiqa/WikiQA-dev.txt", "ranking")],
)
def test_the_task_of_public_data(shared_data, name, task):
    assert choose_task(Tally.of(PairReader(shared_data / name))).name == task


RECORDS = [(n, f"red mug {n}", n or "", n, f"mug in red {n}", 9.5, n % 2) for n in range(12)]


@pytest.mark.parametrize(
    "sides", ["left_{} right_{}", "{}_left {}_right", "ltable.{} rtable.{}", "{}_a {}_b", "{}1 {}2"]
)
def test_two_records_are_found_by_their_names(file_of, sides):
    names = [side.format(field) for side in sides.split() for field in ("id", "title", "price")]
    reader = PairReader(file_of(",".join([*names, "label"]), RECORDS))
    assert reader.columns == Columns(names[1:3], names[4:], "label")
    assert list(reader)[:2] == [
        Pair("red mug 0", "mug in red 0 9.5", "0"),
        Pair("red mug 1 1", "mug in red 1 9.5", "1"),
    ]


def test_several_columns_make_one_text_and_are_remembered(file_of):
    path = file_of("n,name,cost,m,offer,price,label", RECORDS)
    reader = PairReader(path, ReadOptions(["cost", "name"], ["offer"]))
    assert reader.columns == Columns(("cost", "name"), "offer", "label")
    assert "text_a = 'cost' + 'name'" in reader.describe()

    def read(rows):
        return list(PairReader(rows, labelled=False, remembered=reader.columns))

    assert read([{"offer": "a cup", "name": "mug", "cost": 4}]) == [Pair("4 mug", "a cup")]
    assert read([{"text_a": "4 mug", "text_b": "a cup"}]) == [Pair("4 mug", "a cup")]
    with pytest.raises(DataError, match=r"no 'cost'.*--text-a"):
        read([{"offer": "a cup", "name": "a mug"}])
    with pytest.raises(DataError, match="have no names"):
        read([("4", "mug", "a cup")])
    with pytest.raises(DataError, match="--text-a and --text-b both"):
        PairReader(path, ReadOptions(["cost", "name"], "name"))


def test_the_repr_that_releases_hash_is_unchanged():
    assert repr(Columns(["s1"], 2, "y")) == "Columns(text_a='s1', text_b=2, label='y', group=None)"


def test_an_id_is_a_field_of_the_pair():
    rows = [{"ticket": "+44", "s1": "a", "s2": "b"}]
    assert list(PairReader(rows, ReadOptions(id="ticket"), labelled=False)) == [
        Pair("a", "b", id="+44")
    ]
