"""The weights that come with the package."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from pretraining.probes import passed
from re2_keras import Matcher
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.model_folder.archive import MOST_BYTES
from re2_keras.pretrained.names import ARCHIVES, versions
from re2_keras.search.comparer import pretrained_for
from re2_keras.tasks.registry import task_for
from re2_keras.training.default_start import default_start
from tests.pretrained.digest import archive_digest
from tests.toy import HARD_PAIRS, toy_rows

RELEASED = {
    "en-1": "892f55926c2c06ea55bfe15817ee5213ebd9ae7ff4c6cfb1fdef904feabc2b27",
    "en-2": "b66e55865dd6b50c1e0e89d8e5a2a7ca2d5a9e86fd7426d4fb5b32366120e304",
    "zh-1": "798366005b07602aaef916b4b8aac696754b895a950b80fd53b09125cd6a14da",
    "zh-2": "867ddf0392476d7fd9e6d502a760847f6675b32faab87eb8fbb291d93191d41b",
}


def test_a_released_version_never_changes():
    names = [f"{language}-{number}" for language, some in versions().items() for number in some]
    assert {name: archive_digest(ARCHIVES / name) for name in names} == RELEASED
    for name in names:
        assert sum(file.stat().st_size for file in (ARCHIVES / name).rglob("*.*")) <= MOST_BYTES
        assert "## Blind spots" in (ARCHIVES / name / "README.md").read_text("utf-8")


def test_what_a_model_cannot_read_is_told(caplog):
    matcher = Matcher.load("similarity-en")
    matcher.predict([("I lost my card", "My card is missing")])
    assert not caplog.text
    matcher.predict([("", ""), ("card", " "), ("怎么修改密码", "快递什么时候到")])
    assert "blank text, whose scores mean nothing: 2." in caplog.text
    assert "`similarity-zh`" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "right", "wrong"),
    [
        ("similarity-en", "I lost my card", "My card is missing", "Where is my parcel?"),
        ("similarity-en", "Renew my plan", "Please renew my plan", "Do not renew my plan"),
        ("similarity-en", "Pay Ann 20 euros", "Please pay Ann 20 euros", "Pay Ann 900 euros"),
        (
            "similarity-en",
            "A flight from Rome to Oslo",
            "Flights from Rome to Oslo",
            "A flight from Oslo to Rome",
        ),
        ("similarity-en", "Set it to -20", "Please set it to -20", "Set it to 20"),
        ("similarity-en", "The door is open", "The door is wide open", "The door is closed"),
        ("similarity-en", "Ship 4 kg of rice", "Ship 4 kilos of rice", "Ship 4 lb of rice"),
        ("similarity-en", "Only if n > 9", "Only when n > 9", "Only if n < 9"),
        ("similarity-zh", "怎么修改密码", "如何更改我的密码？", "快递什么时候到？"),
        ("similarity-zh", "把温度设为-20度", "请把温度设为-20度", "把温度设为20度"),
        ("similarity-zh", "我想取消订单", "我要取消订单", "我不想取消订单"),
        ("similarity-zh", "给我朋友转50元", "转50元给我的朋友", "给我朋友转5000元"),
        ("similarity-zh", "从北京到上海的火车", "北京开往上海的火车", "从上海到北京的火车"),
        (
            "rerank-en",
            "Who wrote Hamlet?",
            "Hamlet is a tragedy that was written by Shakespeare.",
            "A hamlet is smaller than a village.",
        ),
        ("rerank-zh", "长城有多长？", "长城全长两万多公里。", "长江是中国最大的河流。"),
    ],
)
def test_the_right_text_scores_clearly_higher(name, text, right, wrong):
    high, low = (
        match.score for match in Matcher.load(name).predict([(text, right), (text, wrong)])
    )
    assert 0 <= low < high - 0.1 <= 0.9


@pytest.mark.parametrize(("language", "counts"), [("en", (37, 50)), ("zh", (35, 39))])
def test_similarity_2_sees_more_single_changes_than_version_1_and_has_its_vectors(language, counts):
    names = f"similarity-{language}@1", f"similarity-{language}"
    assert tuple(sum(map(sum, passed(name, language).values())) for name in names) == counts
    np.testing.assert_array_equal(*(Matcher.load(name).embed(["I lost it"]) for name in names))


def test_a_model_in_int8_stays_close_to_its_scores_in_float32():
    pairs = [(a, b) for a, b, _ in toy_rows(300)] + HARD_PAIRS
    rounded, exact, first = (
        np.array([match.score for match in matcher.predict(pairs)])
        for matcher in (
            Matcher.load("similarity-en"),
            Matcher.load("similarity-en", precision="float32"),
            Matcher.load("similarity-en@1"),
        )
    )
    assert 0 < np.abs(rounded - exact).max() < 0.03
    assert np.abs(rounded - exact).mean() < 0.003
    assert first.tolist() == [
        match.score for match in Matcher.load("similarity-en@1", precision="float32").predict(pairs)
    ]


def test_chinese_training_and_indexes_build_on_version_1():
    config, pairs = resolve_config(symmetric=True), [Pair("我的卡丢了", "卡不见了", "1")]
    start = default_start(config, "zh", task_for(config, ["0", "1"]), pairs)
    assert start.manifest.name == pretrained_for(["我的卡丢了"]).manifest.name == "similarity-zh@1"


def test_a_blank_passage_comes_last():
    passages = ["Money is returned within a week.", " ", "Order a card"]
    ranked = Matcher.load("rerank-en").rank("How long does a refund take?", passages)
    assert [one.index for one in ranked] == [0, 2, 1]
    assert ranked[-1].score <= ranked[-2].score
    assert ranked[-1].truncated is False


PASSAGES = {
    "rerank-en": (
        "what causes tides",
        "The gravity of the moon pulls the oceans, which makes the tides. ",
        ["The shop shuts at six on Sundays. ", "Cats sleep for most of the day. ", "Rome is old. "],
    ),
    "rerank-zh": (
        "潮汐是什么引起的",
        "月球的引力牵引海水，引起了潮汐。",
        ["商店星期天六点关门。", "猫一天大部分时间都在睡觉。", "罗马有很多古老的教堂。"],
    ),
}


@pytest.mark.parametrize("name", PASSAGES)
def test_other_sentences_do_not_drown_an_answer_wherever_it_stands(name):
    matcher, (query, answer, others) = Matcher.load(name), PASSAGES[name]
    alone, fourth = matcher.predict([(query, answer), (query, "".join(others) + answer)])
    assert fourth.score > alone.score / 2
    filler = "".join(others) * 250
    unrelated = [filler, *(sentence * 600 for sentence in others), *others]
    for article in (answer + filler, filler + answer + filler, filler + answer):
        best = matcher.rank(query, [*unrelated, article])[0]
        assert (best.text[slice(*best.span)], best.truncated) == (answer.strip(), False)


def test_version_2_keeps_the_vectors_of_short_texts_and_covers_a_long_one_whole():
    old, new = Matcher.load("rerank-en@1"), Matcher.load("rerank-en")
    texts = ["I lost my card", "Cats sleep a lot. " * 60 + "The moon makes the tides. " * 900]
    np.testing.assert_allclose(new.embed(texts)[0], old.embed(texts)[0], atol=1e-6)
    cats, moon = new.embed(["Cats sleep a lot.", "The moon makes the tides."]) @ new.embed(texts)[1]
    assert moon > 0.8 > cats


def test_a_new_process_answers_with_no_network_no_cache_and_no_tensorflow(offline):
    script = """
import json, sys
from re2_keras import Matcher
texts = {"similarity-en": "I lost my card", "similarity-zh": "我的卡丢了"}
scores = [Matcher.load(name).predict([(text, text)])[0].score for name, text in texts.items()]
print(json.dumps([scores, "tensorflow" in sys.modules]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | offline)
    scores, imported_tensorflow = json.loads(output)
    assert (min(scores) > 0.9, imported_tensorflow) == (True, False)
