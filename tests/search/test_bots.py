"""What real users type, with the pretrained models: typos, other languages and small talk."""

from dataclasses import replace

import pytest

from re2_keras import Index, Matcher
from re2_keras.data.collection import Collection
from re2_keras.errors import UsageError
from re2_keras.model_folder.stored_model import read_model
from tests.conftest import PROJECT

SHOP = [
    ("Track my delivery", "track"),
    ("Return a damaged blender", "return"),
    ("Which payment methods are accepted?", "pay"),
    ("Is the Vortex model waterproof?", "water"),
    ("hello", "greeting"),
]


@pytest.fixture(scope="module")
def shop():
    return Index.build([*SHOP, ("Где мой заказ?", "ru"), ("如何修改密码", "zh"), ("🍕🍕", "pizza")])


def test_typos_are_corrected_but_not_codes_names_or_real_words(shop):
    corrected = shop._stored.searcher.corrected
    assert corrected("Trakc my dleivery, or paymnt") == "track my delivery, or payment"
    for text in "ask Vortez", "VORTX", "vortx-12", "a@paymnt.example", "my truck", "blenders":
        assert corrected(text) == text
    assert shop.search("retrun damged blendr").label == "return"


def test_the_majoritys_model_reads_and_spelling_does_the_rest(shop):
    assert shop._stored.searcher.comparer.language == "en"
    queries = [
        "где заказ",
        "修改密码",
        "🍕",
        "🚀🚀",
        "สวัสดีครับ",
        "Какая сегодня погода",
        "天气怎么样",
    ]
    assert [one.label for one in shop.search_many(queries)] == ["ru", "zh", "pizza", *[None] * 4]


def test_japanese_is_indexed_and_the_user_is_told_once(caplog, tmp_path):
    index = Index.build([("住所を変更したいです", "address"), ("領収書はもらえますか", "receipt")])
    assert index.search("領収書がほしい").hits[0].label == "receipt"
    assert caplog.text.count("cannot read") == 1
    with pytest.raises(UsageError, match="re2 serve INDEX"):
        index.export(tmp_path / "export")


def test_small_talk_has_no_match_unless_the_faq_has_it(shop):
    queries = ["hello!", "hi", "how tall is a giraffe", "can I pay by card"]
    assert [one.label for one in shop.search_many(queries)] == ["greeting", "greeting", None, "pay"]
    pool = Index.build([("游泳馆几点开门", "time"), ("年卡多少钱", "price"), ("要带泳帽吗", "cap")])
    queries = ["你好", "多谢", "明天下雨吗", "年卡什么价格"]
    assert [one.label for one in pool.search_many(queries)] == [None, None, None, "price"]


def test_only_a_rare_word_of_an_answer_finds_it_and_displaces_no_match():
    rows = [
        ("How do I reset my password?", "Open Settings and choose Reset."),
        ("Can I pay in instalments?", "Pick EMI or Klarna for three months."),
        ("How do I close my account?", "Write to our support team."),
    ]
    index = Index.build([{"question": question, "answer": answer} for question, answer in rows])
    for query in "when are you open", "pick", "three":
        assert index.search(query).hits[0].score < 0.4
    assert [index.search(query).label for query in ("EMI", "klarna")] == [rows[1][1]] * 2
    index.add([{"question": "Where is my parcel?", "answer": "See your Zorbix account for it."}])
    index.threshold = 0.1
    assert index.search("close my Zorbix account").label == rows[2][1]
    hits = index.search("Zorbix account").hits
    assert hits[0].score < 0.8


@pytest.mark.parametrize(
    ("faq", "empty", "asked", "greeting", "hello"),
    [
        (
            [("Can I bring a dog?", "dog"), ("Is it free?", "price"), ("Are you open?", "open")],
            ["can I?", "is it", "are you there?", "OK, thanks!", "what?", "???"],
            "can I take my dog",
            "Hello, I need help",
            "hello",
        ),
        (
            [("可以带狗吗", "dog"), ("年卡多少钱", "price"), ("有停车场吗", "parking")],
            ["可以吗", "在吗？", "好的", "有吗", "嗯嗯，谢谢"],
            "能带狗吗",
            "你好",
            "您好呀",
        ),
    ],
)
def test_a_query_that_says_nothing_matches_only_small_talk(faq, empty, asked, greeting, hello):
    index = Index.build(faq)
    assert [one.label for one in index.search_many([*empty, asked])] == [
        *[None] * len(empty),
        "dog",
    ]
    index.add([(greeting, "greeting")])
    assert index.search(hello).label == "greeting"


def test_small_talk_is_told_from_short_entries_and_real_queries():
    texts = ["No sound", "Night delivery", "Welcome bonus", "Wrong size", "Where are you?"]
    texts += ["IT support", "Do you ship to the US?"]
    index = Index.build([(text, text) for text in texts])
    idle = ["no", "good night", "you're welcome", "that is wrong", "GOT IT", "who are you"]
    found = index.search_many([*idle, "are you a bot?", "IT", "US?"])
    assert [one.label for one in found] == [*[None] * 7, *texts[-2:]]
    index.add([("Are you a robot or a human?", "bot"), ("Thanks for the quick answer", "thanks")])
    assert [one.label for one in index.search_many(["are you a bot", "thanks"])] == [
        "bot",
        "thanks",
    ]
    shop = Index.build(
        [("商品是真的还是假的", "real"), ("不好用", "bad"), ("你们是哪家快递", "post")]
    )
    found = shop.search_many(["是真的吗", "好", "你是谁"])
    assert [one.label for one in found] == ["real", None, None]


def test_what_the_vocabulary_lacks_is_told_apart_by_spelling():
    texts = ["Lovely staff 👍", "Lovely staff 👎", "Lovely staff", "Table for ๒", "Table for ๓"]
    for result in Index.build(texts).search_many(texts):
        assert result.hits[0].text == result.query
        assert result.hits[0].score > result.hits[1].score + 0.01


def test_training_never_lowers_the_threshold():
    model = read_model("similarity-en")
    manifest = model.manifest.model_copy(update={"name": None, "base_model": model.manifest.name})
    # Its alignment gives every pair nothing, so off-topic questions score lower than before.
    weights = {
        **model.weights,
        "prediction/output/bias": model.weights["prediction/output/bias"] - 99,
    }
    trained = Matcher(replace(model, manifest=manifest, weights=weights))
    before, after = Index.build(SHOP), Index.build(SHOP, model=trained)
    assert after.search("wake me up").hits[0].score < before.search("wake me up").hits[0].score
    assert after.threshold == before.threshold


def test_the_pretrained_model_turns_away_what_training_drew_to_an_intent(tmp_path):
    model = read_model("similarity-en")
    config = model.manifest.config.model_copy(update={"paraphrases": True})
    changed = {"name": None, "base_model": model.manifest.name, "config": config}
    # As training might, it takes a zebra for a delivery.
    table = model.weights["embedding/embeddings"].copy()
    table[model.vocabulary.index("zebra")] = table[model.vocabulary.index("delivery")]
    weights = {**model.weights, "embedding/embeddings": table}
    trained = replace(model, manifest=model.manifest.model_copy(update=changed), weights=weights)
    Index.build(SHOP, model=Matcher(trained)).save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    searcher = index._stored.searcher
    [unchecked] = searcher.judge(["zebra"], searcher.nearest(["zebra"], 5))
    assert unchecked.scores[0] > index.threshold
    drawn, real = index.search_many(["zebra", "delivery"])
    assert (drawn.hits[0].label, drawn.label, real.label) == ("track", None, "track")
    assert (searcher.is_plain("zebra"), searcher.is_plain("delivery")) == (False, True)


def test_the_threshold_follows_a_growing_index_unless_it_was_chosen(tmp_path):
    faq = Collection(PROJECT / "examples/support/faq.tsv")
    rows = list(zip(faq.texts, faq.labels, strict=True))[::4]
    Index.build(rows[:1]).save(tmp_path / "index")
    grown, chosen = (Index.load(tmp_path / "index") for _ in range(2))
    first = chosen.threshold = chosen.threshold
    for index in grown, chosen:
        index.add(rows[1:])
    assert grown.threshold == Index.build(rows).threshold > chosen.threshold == first
