"""The Keras layers are the definition: the engine must give their answers and their ids."""

import os

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from re2_keras import RE2, Tokenizer
from re2_keras.engine.engine import Engine, instruction_sets, obstacle
from re2_keras.passage_sizes import PASSAGE_LENGTH
from re2_keras.presets import PRESETS
from re2_keras.text.rules import characters
from re2_keras.text.tokenizer import count_tokens
from tests.attention import with_attention
from tests.engine.models import (
    CHOICES,
    VOCABULARY,
    random_architecture,
    random_model,
    random_pairs,
    random_passages,
    random_window_architecture,
)

USUAL = range(12)
SEEDS = [
    *USUAL[:3],
    *(pytest.param(seed, marks=pytest.mark.slow) for seed in USUAL[3:]),
    *(pytest.param(seed, marks=pytest.mark.acceptance) for seed in range(len(USUAL), 150)),
]


def padded(texts):
    return np.array([text + [0] * (max(map(len, texts)) - len(text)) for text in texts], "int32")


def assert_equals_keras(architecture, first, second, **settings):
    stored, window = random_model(architecture, **settings), architecture.get("window")
    model = RE2(vocabulary_size=len(VOCABULARY), num_outputs=3, **architecture)
    model.set_weights([stored.weights[weight.path] for weight in model.weights])
    ids, starts = [padded(first), padded(second)], [0] * len(first)
    logits, of_a, of_b = map(np.array, with_attention(model)(ids))
    vectors = np.array(model.text_encoder(ids[1])) if architecture.get("vector_size") else None
    second_lengths = list(map(len, second))
    if window:
        read = model.wiring.passage.read(model.wiring.embed.embedding, ids)
        starts, second_lengths = np.array(read.start), np.count_nonzero(read.window, axis=1)
    close = {"atol": 1e-5, "rtol": 1e-5}
    for instructions in instruction_sets():
        engine = Engine(stored, instructions=instructions)
        np.testing.assert_allclose(engine.logits(first, second)[0], logits, **close)
        if vectors is not None:
            np.testing.assert_allclose(engine.embed(second)[0], vectors, **close)
        for row, (a, b) in enumerate(zip(first, second, strict=True)):
            (_, _, reading), *found = engine._model.attention(a, b)
            assert np.frombuffer(reading, np.int32)[2] == starts[row]
            rows, columns = len(a[: engine.query_length]), second_lengths[row]
            expected = of_a[row, :rows, :columns], of_b[row, :columns, :rows]
            for values, weights in zip(found, expected, strict=True):
                np.testing.assert_allclose(np.frombuffer(values, "f"), weights.ravel(), **close)
    return starts


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_architecture_has_the_logits_vectors_and_attention_of_keras(seed):
    assert_equals_keras(random_architecture(seed), *random_pairs(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_with_a_window_it_also_chooses_the_same_one(seed):
    architecture = random_window_architecture(seed)
    assert any(assert_equals_keras(architecture, *random_passages(seed), max_length=1000))


@pytest.mark.parametrize(("query_length", "length"), [(5, PASSAGE_LENGTH), (300, 400)])
def test_so_it_does_at_the_limits(query_length, length):
    random = np.random.default_rng(0)
    query = random.integers(1, len(VOCABULARY), query_length).tolist()
    passage = random.integers(1, 6, length - 5).tolist() + query[:5]
    architecture = PRESETS["dual"]["model"] | {"embedding_dim": 9, "hidden_size": 6, "window": 32}
    starts = assert_equals_keras(architecture, [query], [passage], max_length=PASSAGE_LENGTH)
    assert starts[0] == length - 32


@pytest.mark.parametrize("preset", ["fast", "dual"])
def test_so_does_a_preset(preset):
    assert_equals_keras(PRESETS[preset]["model"] | {"unknown_id": 1}, *random_pairs(0))


def test_the_usual_seeds_try_every_option_that_re2_has():
    tried = [random_architecture(seed) for seed in USUAL]
    assert {name: {one[name] for one in tried} for name in CHOICES} == {
        name: set(values) for name, values in CHOICES.items()
    }
    known = RE2(vocabulary_size=3, num_outputs=1, embedding_dim=1, hidden_size=1).settings
    assert known.keys() - CHOICES.keys() == {"num_outputs", "dropout", "window", "stop_ids"}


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


@pytest.mark.parametrize("rules", [1, 2])
def test_a_word_has_the_same_ids_when_it_is_met_again(rules):
    random = np.random.default_rng(0)
    parts = [*map(chr, range(128)), *"aAbBiI    é\u0301\u00ad\u2028" * 6, *["abcdefg", "ABC"] * 20]
    texts = ["".join(random.choice(np.array(parts, object), size)) for size in [*range(200)] * 3]
    vocabulary = [*VOCABULARY, *"1.[{@`", "##1", "abcdefg", "##abcdefg", "\u2028", "##\u2028"]
    assert_same_ids(*both_tokenizers(vocabulary, rules), texts * 2)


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
