"""Version 2 of the tokenizer's rules, and that every engine follows them."""

import hashlib
import json
import unicodedata
from importlib.resources import files

import keras
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras import RE2Error, Tokenizer
from re2_keras.export.tokenizer_json import tokenizer_json
from re2_keras.text.rules import characters
from re2_keras.text.tokenizer import encode
from tests.text import unicode_table

DIFFERENT_WORDS = [
    ("かき", "かぎ"), ("バン", "パン"), ("má", "mà"), ("ป่า", "ป้า"), ("कुल", "कूल"),
    ("мой", "мои"), ("a ∈ b", "a ∉ b"), ("10²", "102"),
]  # fmt: skip
# Letters and marks that sort, decompose, fold or vanish, and some newer than the rules.
AWKWARD = (
    "aAeêệßẞΣςᾳİ한ำก ,#\u201c\u2014™½≠😡退\0\x01\x02\t\u00ad\u200d\ufe0f\ufffd\ufdfa\uf900\ue000"
    "\u0301\u0302\u0323\u0338\u0345\u064e\u0651\u0e38\u0e48\u3099\ua7cb\U0001e030\U0001fa77"
)
LETTERS = "abcdefghijklmnopqrstuvwxyz"
PLAIN = ["[PAD]", "[UNK]", "refund", "=", '"', *LETTERS, *(f"##{letter}" for letter in LETTERS)]
KINDS = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No P Sm Sc Sk So Z Cc Cf Co Cn".split()  # noqa: SIM905

texts = st.lists(
    st.sampled_from([*AWKWARD, "refund", "é" * 49, "a" * 99])
    | st.sampled_from(KINDS).flatmap(lambda kind: st.characters(categories=[kind])),
    max_size=12,
).map("".join)
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def tokenizer_of(vocabulary):
    return Tokenizer(vocabulary, max_length=4096)


@pytest.fixture(scope="module")
def plain():
    return tokenizer_of(PLAIN)


@pytest.fixture(scope="module")
def learned():
    words = [*AWKWARD, LETTERS, *(word for pair in DIFFERENT_WORDS for word in pair)]
    return Tokenizer.learn(words * 2, max_length=4096)


def exported(tokenizer):
    loaded = tokenizers.Tokenizer.from_str(tokenizer_json(tokenizer)).compile()
    return lambda batch: [list(loaded.encode(text).ids) for text in batch]


@pytest.fixture(scope="module", params=["plain", "learned"])
def engines(request, tmp_path_factory):
    tokenizer, module = request.getfixturevalue(request.param), tf.Module()
    module.ids = tf.function(
        lambda batch: tokenizer.call(batch),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    folder = str(tmp_path_factory.mktemp("saved"))
    tf.saved_model.save(module, folder)
    saved = tf.saved_model.load(folder)
    return (
        lambda batch: list(map(tokenizer.alphabet.ids, batch)),
        lambda batch: [row[row > 0].tolist() for row in saved.ids(tf.constant(batch)).numpy()],
        exported(tokenizer),
    )


@pytest.mark.slow
@quick
@given(st.lists(texts, min_size=1, max_size=10))
def test_the_saved_model_and_tokenizer_json_follow_the_definition(engines, batch):
    definition, saved_model, described = engines
    assert saved_model(batch) == definition(batch) == described(batch)


@pytest.mark.slow
def test_they_do_for_every_character_that_folds_or_sorts():
    known = characters()
    batch = [f"a{chr(code)}a" for code in known.folding]
    batch += [f"a\u0301{mark}\u0323" for mark in sorted(known.marks)]
    tokenizer = Tokenizer.learn(batch)
    expected = list(map(tokenizer.alphabet.ids, batch))
    assert tokenizer.ragged(batch).to_list() == expected == exported(tokenizer)(batch)


@quick
@given(texts)
def test_composed_and_decomposed_spellings_are_the_same(learned, text):
    text = "".join(c for c in text if unicodedata.ucd_3_2_0.category(c) != "Cn")
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    first, *others = learned.ragged([text, *forms]).to_list()
    assert others == [first, first]


@settings(quick, max_examples=10)
@given(st.lists(texts, min_size=1, max_size=10))
def test_a_learned_vocabulary_loses_nothing_of_its_texts(batch):
    tokenizer = Tokenizer.learn(batch, max_length=4096)
    for text, ids in zip(batch, tokenizer.ragged(batch).to_list(), strict=True):
        spelled = "".join(tokenizer.vocabulary[token].removeprefix("##") for token in ids)
        assert spelled == characters().fold(text).replace(" ", "")


@pytest.mark.parametrize(("one", "other"), DIFFERENT_WORDS)
def test_marks_tell_words_apart(learned, one, other):
    assert learned.tokens(one) != learned.tokens(other)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("RÉfund", "refund"),
        ("refund😡refund", "refund [UNK] refund"),
        ("refundሰ", "refund [UNK]"),
        ("refund™", "refund t ##m"),
        ("a≠b", "a = [UNK] b"),
        ("\u201ca\u201d", '" a "'),
        ("a" * 101, "a" + " ##a" * 99 + " a"),
    ],
)
def test_what_a_vocabulary_lacks_takes_nothing_else_with_it(plain, text, tokens):
    assert plain.tokens(text) == tokens.split()


def test_bytes_that_are_not_text_are_unknown(plain, learned):
    assert plain([b"refund\xe4\xb8refund\xff"]).numpy().tolist() == [[2, 1, 2, 1]]
    assert learned([b"\xff"]).numpy().tolist() == [[1]]


@pytest.mark.parametrize("letter", "กກកကかカ密")
def test_unspaced_scripts_are_split(letter):
    assert Tokenizer.learn([letter * 150] * 2).tokens(letter * 150) == [letter] * 150


def test_a_vocabulary_may_have_composed_letters():
    assert tokenizer_of(["[PAD]", "[UNK]", "má", "mà"]).tokens("Mà ma\u0301") == ["mà", "má"]
    assert tokenizer_of([*PLAIN, "má"]).tokens("cá") == ["c", "##a"]


def test_long_texts_are_cut_alike_everywhere():
    tokenizer, batch = Tokenizer(PLAIN, max_length=2), ["a b c", "", "d"]
    assert (
        encode(tokenizer, batch).values.tolist() == tokenizer.ragged(batch).values.numpy().tolist()
    )
    assert encode(tokenizer, batch).lengths.tolist() == [2, 0, 1]


def test_the_version_is_saved_with_the_layer(plain):
    saved = keras.saving.serialize_keras_object(plain)
    assert keras.saving.deserialize_keras_object(saved).tokens("refund😡") == ["refund", "[UNK]"]
    del saved["config"]["rules"]
    assert keras.saving.deserialize_keras_object(saved).tokens("refund😡") == ["[UNK]"]
    with pytest.raises(RE2Error, match="later re2-keras"):
        Tokenizer(PLAIN, rules=3)


def test_the_table_of_characters_never_changes():
    stored = files("re2_keras.text").joinpath("characters.json").read_bytes()
    digest = "9a4b9ecdc01ce5a2502647d092f014b52b2987d3a4ec8bbb4ac2a0d408e2895c"
    assert hashlib.sha256(stored).hexdigest() == digest


@pytest.mark.slow
@pytest.mark.skipif(unicodedata.unidata_version != unicode_table.VERSION, reason="other Unicode")
def test_the_table_is_what_unicode_says():
    stored = files("re2_keras.text").joinpath("characters.json").read_bytes()
    assert json.loads(stored) == unicode_table.derive()
