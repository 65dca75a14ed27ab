"""Training and predicting on texts that the pretrained vocabularies cannot read."""

import random

import keras
import numpy as np
import pytest
import tensorflow as tf

from re2_keras import RE2, Matcher
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.embedding_sources import CHINESE, ENGLISH, MULTILINGUAL
from re2_keras.inference.network import Network
from re2_keras.text.coverage import best_covering
from re2_keras.training.prepare import prepare

# Each text is one unspaced run of over 100 bytes.
THAI = (
    ["บัตร", "พัสดุ", "รหัสผ่าน", "คูปอง", "ใบเสร็จ"],
    ["สวัสดีครับผมอยากสอบถามเรื่อง{}ของผมหน่อย", "ช่วยตรวจสอบ{}ให้ฉันด้วยได้ไหมคะขอบคุณมาก"],
)
MARKS = (["ma", "má", "mà", "mả", "mã", "mạ"], ["cho em xem {}", "{} la gi", "anh thay {} chua"])


def rows(things, frames, count, seed):
    choose = random.Random(seed)
    for index in range(count):
        first, other = choose.sample(things, 2)
        second = other if index % 2 else first
        yield *(choose.choice(frames).format(thing) for thing in (first, second)), 1 - index % 2


@pytest.mark.slow
@pytest.mark.parametrize("task", [THAI, MARKS], ids=["thai", "marks"])
def test_with_no_flags_a_model_learns(task, tmp_path):
    Matcher.train(list(rows(*task, 300, seed=0)), verbose=False).save(tmp_path / "model")
    assert Matcher.load(tmp_path / "model").evaluate(list(rows(*task, 100, 1)))["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("texts", "source"),
    [
        (["plain"], ENGLISH),
        (["a café", "i want a refund now 😡"], ENGLISH),
        (["密码 reset"], CHINESE),
        (["да"], MULTILINGUAL),
        (["ŋa"], MULTILINGUAL),
        (["ሰላም"], "none"),
        (["🍕🍕", "🚗"], "none"),
        (["má", "mà"], "none"),
        (["かぎ"], "none"),
    ],
)
def test_auto_takes_the_first_vocabulary_that_reads_the_texts(texts, source):
    more = {ENGLISH: "", CHINESE: "密码", MULTILINGUAL: "密码даŋかき"}

    def vocabulary_of(name):
        letters = "abcdefghijklmnopqrstuvwxyz" + more[name]
        return [*letters, *(f"##{letter}" for letter in letters)]

    assert best_covering(texts, vocabulary_of) == source


def test_training_warns_of_marks_that_the_vocabulary_cannot_spell(tmp_path, caplog):
    (vectors := tmp_path / "vectors.txt").write_text("ma 1 0\nba 0 1\n")
    pairs = [Pair("má", "mà", "0"), Pair("ba", "ba", "1")]
    prepare(resolve_config(embeddings="none"), pairs, [], None)
    assert "marks" not in caplog.text
    prepare(resolve_config(embeddings=str(vectors)), pairs, [], None)
    assert "50.0% of the texts have accents, tones or other marks" in caplog.text


@pytest.mark.parametrize("match", ["exact_match", "soft_match"])
def test_an_unknown_token_matches_nothing_in_either_layout(match):
    ids = [np.array([[1, 2, 0], [1, 1, 3]], "int32"), np.array([[2, 1], [1, 0]], "int32")]
    sizes = {"vocabulary_size": 4, "num_outputs": 2, "hidden_size": 4, "dropout": 0}
    for unknown_id, expected in [(None, True), (1, False)]:
        model = RE2(
            **sizes, embeddings_initializer=np.eye(4), unknown_id=unknown_id, **{match: True}
        )
        first_call = model.get_layer(match)._inbound_nodes[0].outputs[0]
        flags = np.asarray(keras.Model(model.inputs, first_call)(ids))[..., -1] > 0.5
        assert flags.tolist() == [[expected, True, False], [expected, expected, False]]
    np.testing.assert_allclose(Network(model)(*map(tf.constant, ids))[0], model(ids), atol=1e-5)


def test_python_warns_of_unknown_and_cut_texts(matcher, caplog):
    def warnings():
        return [record for record in caplog.records if record.name == "re2_keras"]

    assert matcher.model.get_config()["unknown_id"] == matcher.tokenizer.unknown_id
    matcher.predict([("where is my card", "card problem")])
    assert not warnings()
    for ask in (lambda a, b: matcher.rank(a, [b]), matcher.explain):
        caplog.clear()
        ask("🍕" * 9, "card " * 300)
        unknown, cut = warnings()
        assert unknown.levelname == cut.levelname == "WARNING"
        assert "2.9% of the tokens are unknown" in unknown.message
        assert "truncated to 256 tokens" in cut.message
