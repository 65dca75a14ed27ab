import pickle
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras import RE2Error, Tokenizer, load_embeddings
from re2_keras.text.tokenizer import encode, learn_vocabulary

TOKENIZER = Tokenizer(
    ["[PAD]", "[UNK]", "reset", "my", "pin", "##s", "?", "密", "码"], max_length=8, rules=1
)
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    "text",
    [" reset my pin? ", "RESET  My\tPIN ?", "reset\u00a0my\u3000pin？", "ｒｅｓｅｔ my pín?\r\n"],
)
def test_spacing_case_accents_and_width_change_nothing(text):
    assert TOKENIZER.tokens(text) == ["reset", "my", "pin", "?"]


def test_chinese_is_split_by_character():
    assert TOKENIZER.tokens("reset密码pins") == ["reset", "密", "码", "pin", "##s"]


@pytest.mark.parametrize(
    ("texts", "shape"), [([], (0, 1)), (["", " "], (2, 1)), (["my " * 99, ""], (2, 8))]
)
def test_rows_are_kept_and_long_texts_cut(texts, shape):
    assert TOKENIZER(texts).shape == shape


def test_broken_text_is_unknown_not_an_error():
    assert TOKENIZER([b"my \xff\xfe"]).numpy().tolist() == [[3, 1]]
    assert TOKENIZER.tokens("my \ud83d")[0] == "my"


@quick
@given(st.lists(st.text(max_size=12) | st.sampled_from(["my pins", "[PAD]"]), min_size=1))
def test_a_text_has_the_same_ids_alone_or_in_a_batch_and_none_is_padding(texts):
    ids = encode(TOKENIZER, texts)
    assert ids.values.all()
    np.testing.assert_array_equal(ids.padded(np.arange(len(texts))), TOKENIZER(texts))
    np.testing.assert_array_equal(ids.padded(np.array([len(texts) - 1])), TOKENIZER(texts[-1:]))


@pytest.mark.slow
@quick
@given(st.lists(st.text(max_size=8), max_size=5))
def test_a_vocabulary_learned_by_the_first_rules_spells_all_of_its_texts(texts):
    tokenizer = Tokenizer(learn_vocabulary(texts, 1), rules=1)
    assert all("[UNK]" not in tokenizer.tokens(text) for text in texts)


@pytest.mark.slow
def test_it_works_inside_tf_data():
    batches = tf.data.Dataset.from_tensor_slices(["my pin", "reset"]).batch(2).map(TOKENIZER)
    assert next(iter(batches)).numpy().tolist() == [[3, 4], [2, 0]]
    one_by_one = tf.data.Dataset.from_tensor_slices(["my pin", "reset"]).map(TOKENIZER)
    assert next(iter(one_by_one.padded_batch(2))).numpy().tolist() == [[3, 4], [2, 0]]


def test_it_is_a_layer_that_takes_one_text_a_row():
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(TOKENIZER))
    assert (copy.vocabulary, copy.max_length) == (TOKENIZER.vocabulary, 8)
    assert copy(keras.Input((1,), dtype="string")).shape == (None, None)
    assert copy(tf.constant([["my pin"]])).numpy().tolist() == [[3, 4]]
    assert pickle.loads(pickle.dumps(copy)).tokens("my pins") == ["my", "pin", "##s"]
    with pytest.raises(RE2Error, match="once for each side"):
        copy(tf.constant([["my", "pin"]]))


def test_a_new_vocabulary_keeps_tones_and_cannot_have_the_first_rules(tmp_path):
    words = ["ma", "má", "mà"]
    (file := tmp_path / "vectors").write_text("ma 1 2\nmá 3 1\nmà 0 5\n", "utf-8")
    for make in partial(Tokenizer.learn, words * 2), lambda **o: load_embeddings(file, **o)[0]:
        for tokenizer in make(), make(rules=2), Tokenizer(make().vocabulary):
            assert len({tuple(tokenizer.tokens(word)) for word in words}) == 3
        with pytest.raises(RE2Error, match="leave out `rules`"):
            make(rules=1)


def test_mistakes_are_named():
    with pytest.raises(RE2Error, match="list of texts"):
        TOKENIZER("my pin")
    with pytest.raises(RE2Error, match=r"must start with \[PAD\]"):
        Tokenizer(["a", "[UNK]", "b"])
