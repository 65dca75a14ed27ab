import csv
import json
import random

import pandas as pd
import pytest
from typer.testing import CliRunner

from re2_keras.__main__ import app
from re2_keras.config import Config
from re2_keras.data.layouts.holding_out import phrasing
from re2_keras.data.layouts.queries import Query
from re2_keras.data.layouts.splits import MinedSplits, open_layout, read_pairs_to_judge
from re2_keras.data.pair import DEV, GATE, TRAIN, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError
from tests.toy import THINGS, intent_rows, toy_rows, write_tsv

INTENTS = intent_rows(12)
ANSWERED = [
    (
        f"what of {thing} number {n}?",
        f"Your {thing} n{n} is on its way to you, and comes very soon.",
    )
    for thing in THINGS
    for n in range(8)
]
TRIPLETS = [(q, a, f"Nothing about {THINGS[n % 2]}.") for n, (q, a) in enumerate(ANSWERED)]
LISTS = [{"query": q, "pos": [a, f'It\'s "{a}"'], "neg": [wrong]} for q, a, wrong in TRIPLETS]


def opened(source, layout=None, **options):
    return open_layout(source, ReadOptions(**options), layout)


def mined(source, held_out=None, layout=None, seed=0):
    queries = opened(source, layout)
    return MinedSplits(Config(seed=seed), queries, ReadOptions(), held_out or {DEV: None})


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "rows", "layout"),
    [
        (("text", "intent"), INTENTS, "intents"),
        (INTENTS[0], INTENTS[1:], "intents"),
        (("category", "utterance"), [row[::-1] for row in INTENTS], "intents"),
        (("id", "text", "label"), [(n, *row) for n, row in enumerate(INTENTS)], "intents"),
        (("text", "label"), [(t, THINGS.index(i)) for t, i in INTENTS], "intents"),
        (("text", "label", "label_text"), [(t, THINGS.index(i), i) for t, i in INTENTS], "intents"),
        (("问题", "意图"), [(f"我的{t}在哪里", f"查询{i}") for t, i in INTENTS], "intents"),
        (("text", "intent", "remark"), [(*row, "checked") for row in INTENTS], "intents"),
        (("question", "answer"), ANSWERED, "positives"),
        (("question", "answer", "topic"), [(q, a, q.split()[2]) for q, a in ANSWERED], "positives"),
        (("question", "answer", "category"), toy_rows(40), "pairs"),
        (ANSWERED[0], ANSWERED[1:], "positives"),
        (("anchor", "positive", "negative"), TRIPLETS, "triplets"),
        (("query", "neg", "pos"), [(q, n, p) for q, p, n in TRIPLETS], "triplets"),
        (("text_a", "text_b", "label"), toy_rows(40), "pairs"),
        (("query", "positive", "label"), toy_rows(40), "pairs"),
        (("text", "intent", "label"), [(t, i, n % 2) for n, (t, i) in enumerate(INTENTS)], "pairs"),
    ],
)
def test_check_names_the_layout(tmp_path, header, rows, layout):
    file = str(write_tsv(tmp_path / "rows.tsv", rows, header))
    report = json.loads(CliRunner().invoke(app, ["check", file, "--json"]).stdout)
    assert (report["layout"], report["skipped"]) == (layout, {})
    assert report["rows"] == len(rows) + (header in (INTENTS[0], ANSWERED[0]))
    assert CliRunner().invoke(app, ["check", file]).stdout.split()[:2] == ["Layout", layout]


def test_lists_are_the_same_in_every_format(tmp_path):
    frame = pd.DataFrame(LISTS)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    pd.read_parquet(tmp_path / "a.parquet").to_csv(tmp_path / "numpy.csv", index=False)
    frame.to_json(tmp_path / "a.json", orient="records")
    write_lines(tmp_path / "a.jsonl", LISTS)
    extras = {"pos_scores": [1.0, 0.5], "prompt": "Find an answer:", "type": "normal"}
    write_lines(tmp_path / "extras.jsonl", (row | extras for row in LISTS))
    passages = [
        {"query": q, "positive_passages": [{"text": t} for t in pos], "negative_passages": neg}
        for q, pos, neg in map(dict.values, LISTS)
    ]
    expected = [Query(q, tuple(pos), tuple(neg)) for q, pos, neg in map(dict.values, LISTS)]
    for source in (LISTS, iter(LISTS), frame, passages, *tmp_path.iterdir()):
        queries = opened(source)
        assert (queries.layout, queries.rows) == ("lists", expected), source


def test_a_beir_folder_gives_its_splits_and_counts_ids_without_text(tmp_path):
    numbered = list(enumerate(ANSWERED))
    write_lines(tmp_path / "queries.jsonl", ({"_id": f"q{n}", "text": q} for n, (q, _) in numbered))
    documents = [{"_id": f"d{n}", "title": "News", "text": a} for n, (_, a) in numbered]
    write_lines(tmp_path / "corpus.jsonl", [*documents, {"_id": "x", "text": "Not judged."}])
    (tmp_path / "qrels").mkdir()
    for split, numbers in (("train", range(50)), ("dev", range(50, 58)), ("test", range(58, 65))):
        rows = [(f"q{n}", f"d{n}", 1) for n in numbers] + [(f"q{numbers[0]}", "d9", 0)]
        write_tsv(tmp_path / f"qrels/{split}.tsv", rows, ("query-id", "corpus-id", "score"))
    data = mined(tmp_path, {DEV: None, GATE: None})
    assert {split: len(rows) for split, rows in data.rows.items()} == {TRAIN: 50, DEV: 8, GATE: 6}
    question, right, wrong = ANSWERED[0][0], f"News {ANSWERED[0][1]}", f"News {ANSWERED[9][1]}"
    assert data.rows[TRAIN][0] == Query(question, (right,), (wrong,), split=TRAIN)
    assert data.queries.skipped == {"an id that has no text": 1}
    assert "Not judged." in {pair.text_b for pair in data.pairs[TRAIN]}
    assert not data.config.paraphrases
    tested = read_pairs_to_judge(tmp_path, ReadOptions(), None, None)
    assert {pair.text_a for pair in tested} == {question for question, _ in ANSWERED[58:]}


def test_mined_labels_are_true_and_the_negatives_are_hard():
    intent_of = dict(INTENTS) | {thing: thing for thing in THINGS}
    for pairs in mined(INTENTS).pairs.values():
        assert {pair.label for pair in pairs} == {"0", "1"}
        for a, b, label, *_ in pairs:
            assert a != b
            assert (intent_of[a] == intent_of[b]) == (label == "1")

    wrong = [pair for pair in mined(ANSWERED).pairs[TRAIN] if pair.label == "0"]
    assert not set(ANSWERED) & {pair[:2] for pair in wrong}
    on_topic = sum(pair.text_a.split()[2] in pair.text_b for pair in wrong)
    assert on_topic / len(wrong) > 2 / len(THINGS)


def test_every_given_negative_is_trained_on():
    rows = [row | {"neg": [f"no {row['query']} {n}" for n in range(30)]} for row in LISTS]
    data = mined(rows)
    given = {(row.text, text) for row in data.rows[TRAIN] for text in row.negatives}
    assert given <= {pair[:2] for pair in data.pairs[TRAIN] if pair.label == "0"}


@pytest.mark.parametrize("seed", range(3))
def test_no_phrasing_of_a_held_out_query_is_trained_on(seed):
    def variants(text):
        return text, f"{text.upper()}!", " ".join(text.split()[::-1])

    chance = random.Random(seed)
    questions = [question for question, _ in ANSWERED]
    intents = [(variant, intent) for text, intent in INTENTS for variant in variants(text)]
    answers = [(v, a) for q, a in ANSWERED for v in (*variants(q), f"tell me {q}")]
    chained = [tuple(chance.sample(questions, 2)) for _ in range(150)]
    for rows, layout in ((intents, "intents"), (answers, "positives"), (chained, "positives")):
        data = mined(rows, {DEV: None, GATE: None}, layout, seed)
        trained_on = {phrasing(text) for pair in data.pairs[TRAIN] for text in pair[:2]}
        held_out = [row for split in (DEV, GATE) for row in data.rows[split]]
        assert held_out
        assert trained_on.isdisjoint(phrasing(row.text) for row in held_out)
        if rows is answers:
            assert trained_on.isdisjoint(phrasing(row.positives[0]) for row in held_out)


@pytest.mark.parametrize("rows", [INTENTS, ANSWERED, LISTS])
def test_the_order_of_rows_changes_nothing_and_the_seed_only_the_training_pairs(rows):
    usual, reseeded = mined(rows).pairs, mined(rows, seed=1).pairs
    assert mined(rows[::-1]).pairs == usual
    assert reseeded[DEV] == usual[DEV]
    assert reseeded[TRAIN] != usual[TRAIN]


def test_held_out_files_follow_the_layout_or_are_labelled_pairs():
    few = [("a new card text", "card"), ("one about a parcel", "parcel"), ("hello there", "other")]
    data = mined(INTENTS, {DEV: few, GATE: toy_rows(10)})
    assert len(data.rows[TRAIN]) == len(INTENTS)
    assert not data.carved
    assert {pair.text_a for pair in data.pairs[DEV]} == {text for text, _ in few[:2]}
    assert data.notes.warnings == [
        "Left out 1 text of the dev split whose intent has no other text."
    ]
    assert [pair.label for pair in data.pairs[GATE]] == ["1", "0"] * 5
    with pytest.raises(DataError, match="the training file's layout"):
        mined(INTENTS, {DEV: LISTS})


def test_rows_that_cannot_be_used_are_counted(tmp_path):
    rows = [*INTENTS, INTENTS[0], (INTENTS[0][0], "wallet"), ("no intent here", ""), ("", "card")]
    assert sorted(opened(rows).skipped.values()) == [1] * 4
    with (tmp_path / "faq.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("question", "answer"), *ANSWERED, ("why?", ""), ("a", "b", "c")]
        )
    assert "1 row with no positive (first at line 66)" in opened(tmp_path / "faq.csv").account()
    assert opened(tmp_path / "faq.csv").skipped.total() == 2


def test_lines_of_which_some_have_a_comma_are_no_pairs(tmp_path):
    lines = [text for text, _ in INTENTS if "," in text][:9] + [q for q, _ in ANSWERED]
    (tmp_path / "texts.txt").write_text("\n".join(lines))
    with pytest.raises(DataError):
        opened(tmp_path / "texts.txt")


def test_two_texts_without_a_label_are_matches_only_if_something_says_so(tmp_path):
    rows = [(a, b) for a, b, _ in toy_rows(40)]
    for source in (rows, [{"sentence1": a, "sentence2": b} for a, b in rows]):
        with pytest.raises(DataError, match="--layout positives"):
            opened(source)
        assert len(opened(source, "positives").rows) == 40
    named = [{"anchor": a, "sentence": b} for a, b in rows]
    for source in (named, ANSWERED, write_tsv(tmp_path / "paraphrases.tsv", rows, ("s1", "s2"))):
        assert opened(source).layout == "positives"
    assert isinstance(opened(toy_rows(20)), PairReader)


@pytest.mark.parametrize(
    ("rows", "layout", "message"),
    [
        ([(text, "card") for text, _ in INTENTS], None, "at least two intents"),
        (ANSWERED[:1], "positives", "two unrelated rows"),
        (ANSWERED, "triplets", "no three texts"),
        (ANSWERED, "beir", "no BEIR folder"),
        (ANSWERED, "pairs", "no labels"),
        ([{"query": "a b", "pos": [], "neg": ["c d"]}], "lists", "no positive"),
        ([(text, n % 2) for n, (text, _) in enumerate(INTENTS)], None, "no labels"),
    ],
)
def test_what_cannot_train_is_refused(rows, layout, message):
    with pytest.raises(DataError, match=message):
        mined(rows, layout=layout)
