"""The Keras layers are the definition: the engine must give their answers and their ids."""

import os

import keras
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from re2_keras import RE2, Tokenizer
from re2_keras.engine.engine import Engine, instruction_sets, obstacle
from re2_keras.presets import PRESETS
from re2_keras.text.rules import characters
from re2_keras.text.tokenizer import count_tokens
from tests.attention import with_attention
from tests.engine.models import CHOICES, VOCABULARY, random_architecture, random_model, random_pairs

USUAL = range(12)
SEEDS = [
    *USUAL[:3],
    *(pytest.param(seed, marks=pytest.mark.slow) for seed in USUAL[3:]),
    *(pytest.param(seed, marks=pytest.mark.acceptance) for seed in range(len(USUAL), 150)),
]


def padded(texts):
    return np.array([text + [0] * (max(map(len, texts)) - len(text)) for text in texts], "int32")


def assert_equals_keras(architecture, seed):
    stored, (first, second) = random_model(architecture), random_pairs(seed)
    model = RE2(vocabulary_size=len(VOCABULARY), num_outputs=3, **architecture)
    model.set_weights([stored.weights[weight.path] for weight in model.weights])
    both = keras.Model(model.inputs, with_attention(model).outputs + model.with_vectors().outputs)
    logits, of_a, of_b, _, *vectors = map(np.array, both([padded(first), padded(second)]))
    close = {"atol": 1e-5, "rtol": 1e-5}
    for instructions in instruction_sets():
        engine = Engine(stored, instructions=instructions)
        np.testing.assert_allclose(engine.logits(first, second)[0], logits, **close)
        if vectors:
            np.testing.assert_allclose(engine.embed(first)[0], vectors[0], **close)
        for row, (a, b) in enumerate(zip(first, second, strict=True)):
            _, *found = engine._model.attention(a, b)
            expected = of_a[row, : len(a), : len(b)], of_b[row, : len(b), : len(a)]
            for values, weights in zip(found, expected, strict=True):
                np.testing.assert_allclose(np.frombuffer(values, "f"), weights.ravel(), **close)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_architecture_has_the_logits_vectors_and_attention_of_keras(seed):
    assert_equals_keras(random_architecture(seed), seed)


@pytest.mark.parametrize("preset", ["fast", "dual"])
def test_so_does_a_preset(preset):
    assert_equals_keras(PRESETS[preset]["model"] | {"unknown_id": 1}, 0)


def test_the_usual_seeds_try_every_option_that_re2_has():
    tried = [random_architecture(seed) for seed in USUAL]
    assert {name: {one[name] for one in tried} for name in CHOICES} == {
        name: set(values) for name, values in CHOICES.items()
    }
    known = RE2(vocabulary_size=3, num_outputs=1, embedding_dim=1, hidden_size=1).settings
    assert known.keys() - CHOICES.keys() == {"num_outputs", "dropout"}


LETTERS = [*"abesσßéệกัिक가ᄀか\u0301\u0323\u0302\u3099\u0e48\u0338ａ1½™😀𐌰"]
OTHERS = [*" \t\0\u00a0\u00ad\u2028\u1680#.-'’–‑中文。≠[\ud83dAÉΣﬁ"]
PIECES = [
    *LETTERS,
    *"#.-'中文",
    "ab",
    "abe",
    "se",
    "és",
    "a.b",
    "中文",
    "##",
    "e\u0323\u0302",
    "ss",
]
PIECES += [f"##{piece}" for piece in PIECES if piece != "##"]
TEXTS = st.lists(
    st.sampled_from([*LETTERS, *OTHERS, *"abe ", "a" * 49, "é" * 49, "σ" * 25]) | st.characters(),
    max_size=12,
).map("".join)


def both_tokenizers(vocabulary, rules, max_length=4096):
    stored = random_model(vocabulary=vocabulary, tokenizer_rules=rules, max_length=max_length)
    return Engine(stored), Tokenizer(vocabulary, rules=rules, max_length=max_length)


def assert_same_ids(engine, tokenizer, texts):
    for text, expected in zip(texts, tokenizer.ragged(texts).to_list(), strict=True):
        assert engine.ids(text) == expected, ascii(text)


@pytest.mark.parametrize("rules", [1, 2])
@settings(
    max_examples=int(os.environ.get("RE2_EXAMPLES", 12)),
    deadline=None,
    derandomize=True,
    database=None,
)
@given(
    missing=st.sets(st.sampled_from(PIECES), max_size=40),
    spaces=st.sampled_from([[], ["\u2028", "##\u2028"]]),
    texts=st.lists(TEXTS, min_size=30, max_size=30),
)
@example(missing=set(), spaces=[], texts=["a" * n + end for n in (99, 100, 101) for end in "a. σ"])
@example(missing={"a"}, spaces=[], texts=["e" + "\u0302\u0323" * 5000, "b " * 200])
@example(missing=set(), spaces=[], texts=[" " * (32_768 - n) + "a😀" for n in range(6)])
def test_a_text_has_the_ids_and_counts_of_the_keras_tokenizer(rules, missing, spaces, texts):
    vocabulary = ["[PAD]", *spaces, *(piece for piece in PIECES if piece not in missing), "[UNK]"]
    engine, tokenizer = both_tokenizers(vocabulary, rules, max_length=120)
    assert_same_ids(engine, tokenizer, texts)
    assert engine.logits(texts, texts)[1] == count_tokens(tokenizer, texts * 2)
    assert engine.count_tokens(texts) == count_tokens(tokenizer, texts)


def test_a_space_that_the_vocabulary_spells_is_read_as_the_first_rules_read_it():
    random, parts = np.random.default_rng(0), [*"ab z.,中\u2028\u2028\u2029", "a" * 48, "a" * 97]
    texts = ["".join(random.choice(parts, 6)) for _ in range(3000)]
    assert_same_ids(*both_tokenizers([*VOCABULARY, ".", "\u2028", "##\u2028"], 1), texts)


@pytest.mark.parametrize("token", ["a b", "a\u2028b"])
def test_a_token_across_words_is_left_to_tensorflow(token):
    assert "space" in obstacle(random_model(vocabulary=[*VOCABULARY, token]))


@pytest.mark.slow
@pytest.mark.parametrize("rules", [1, 2])
def test_every_character_is_read_alike(rules):
    everything = "".join(map(chr, [*range(0x32400), *range(0xE0000, 0xE1010), 0x10FFFF]))
    folded = "".join(characters().folding.values())
    letters = sorted(set(everything[0x21:0x3400] + folded) - set(" #\u1680\u2028\u2029"))
    vocabulary = ["[PAD]", "[UNK]", *letters, *(f"##{letter}" for letter in letters)]
    texts = [" a".join(everything[i : i + 500]) for i in range(0, len(everything), 500)]
    assert_same_ids(*both_tokenizers(vocabulary, rules), texts)
