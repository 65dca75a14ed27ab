"""The engine by itself. This imports no TensorFlow, so that it can also run under sanitizers."""

import copy
import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pytest

from re2_keras import RE2Error
from re2_keras.engine import _native
from re2_keras.engine.engine import Engine, instruction_sets
from re2_keras.engine.folding import embedder_fields, scorer_fields
from re2_keras.engine.spelling import tokenizer_fields
from re2_keras.engine.weights import as_int8
from re2_keras.model_folder.archive import Expanded, compressed
from re2_keras.model_folder.stored_model import read_model
from tests.engine.models import (
    VOCABULARY,
    random_architecture,
    random_model,
    random_pairs,
    random_passages,
    random_window_architecture,
)

RELEASED = Path(__file__).parents[1] / "data" / "format1" / "classification"
EVERY_PART = {"embedding_dim": 9, "hidden_size": 5, "num_blocks": 2, "residual": "plain"} | {
    "vector_size": 4,
    "soft_match": True,
    "exact_match": True,
}


@pytest.fixture(scope="module")
def engine():
    return Engine(random_model(EVERY_PART, tokenizer_rules=2), threads=3)


def test_this_cpu_gets_its_fastest_path():
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text().split() if cpu.exists() else pytest.skip("needs Linux")
    needs = {"vnni": "avx512_vnni", "avx512": "avx512bw", "avx2": "avx2", "dotprod": "asimddp"}
    expected = [name for name, flag in needs.items() if flag in flags]
    assert instruction_sets() == [*expected, "portable"]


@pytest.mark.parametrize("instructions", instruction_sets())
@pytest.mark.parametrize(("seed", "precision"), [*product(range(12), ["float32", "int8"])])
def test_a_pair_has_the_same_bits_whatever_its_batch_threads_and_table(
    seed, precision, instructions
):
    stored = random_model(random_architecture(seed)).in_precision(precision)
    first, second = random_pairs(seed, 25)
    together = Engine(stored, 3, instructions, table_bytes=8000).logits(first, second)[0]
    engine = Engine(stored, 1, instructions)
    alone = [engine.logits([a], [b])[0][0] for a, b in zip(first, second, strict=True)]
    np.testing.assert_array_equal(together, alone)
    assert np.isfinite(together).all()
    if stored.manifest.config.model.prediction == "symmetric":
        np.testing.assert_array_equal(together, engine.logits(second, first)[0])


@pytest.mark.parametrize("instructions", instruction_sets())
@pytest.mark.parametrize(("seed", "precision"), [*product(range(6), ["float32", "int8"])])
def test_a_passage_has_the_same_bits_whatever_the_other_candidates(seed, precision, instructions):
    stored = random_model(random_window_architecture(seed), max_length=1000).in_precision(precision)
    first, second = random_passages(seed)
    engine = Engine(stored, 2, instructions)
    alone = [engine.logits([a], [b])[0][0] for a, b in zip(first, second, strict=True)]
    np.testing.assert_array_equal(engine.logits(first, second)[0], alone)
    np.testing.assert_array_equal(engine.logits(first[::-1], second[::-1])[0], alone[::-1])
    assert np.isfinite(alone).all()


@pytest.mark.parametrize("instructions", instruction_sets())
@pytest.mark.parametrize("seed", range(12))
def test_int8_is_close_to_float32_and_leaves_the_vectors_alone(seed, instructions):
    has_window = seed % 3 == 2
    architecture = (random_window_architecture if has_window else random_architecture)(seed)
    stored = random_model(architecture, max_length=1000)
    pairs = random_passages(seed, 90) if has_window else random_pairs(seed)
    exact, rounded = (
        Engine(stored.in_precision(name), 1, instructions) for name in ("float32", "int8")
    )
    expected = exact.logits(*pairs)[0]
    error = np.abs(rounded.logits(*pairs)[0] - expected)
    assert 0 < error.mean() < 0.02 * np.abs(expected).mean()
    if architecture["vector_size"]:
        np.testing.assert_array_equal(exact.embed(pairs[1])[0], rounded.embed(pairs[1])[0])


@pytest.mark.parametrize("shift", [0, 3, -3])
def test_no_sum_of_eight_int8_products_overflows_sixteen_bits(shift):
    weights = np.random.default_rng(0).normal(shift, 1, (70, 16))
    packed = as_int8(weights)
    steps = packed[2:].view(np.int8).reshape(-1, 16, 4).transpose(0, 2, 1).reshape(-1, 16)
    assert (np.abs(steps[:70] * packed[0] - weights) <= 0.501 * packed[0]).all()
    for sign in (1, -1):
        lanes = np.maximum(sign * steps.astype(int), 0).reshape(-1, 4, 2, 2, 16)
        assert 127 * lanes.sum(axis=(1, 3)).max() < 2**15


def test_each_side_is_cut_at_its_own_limit(engine):
    reader = Engine(random_model(EVERY_PART | {"window": 16}, max_length=300))
    lengths = [(256, 300), (257, 1), (1, 301), (0, 0)]
    first, second = (["a " * length for length in side] for side in zip(*lengths, strict=True))
    matches, counts = reader.matches(first, second)
    assert ([one.truncated for one in matches], counts.truncated) == ([False, True, True, False], 2)
    assert not reader.embed(["a " * 300])[1].truncated
    matches, _ = engine.matches(["a", "a " * 257, "a"], ["b " * 256, "b", " " * 40_000 + "b"])
    assert [one.truncated for one in matches] == [False, True, True]
    assert {one.window for one in matches} == {None}


@pytest.mark.parametrize("rules", [1, 2])
@pytest.mark.parametrize(
    "filler", ["a ", "😀 ", "\ud83d\t", "Á\u00ad\u2003", "zzz\n", "中", "½ ", "."]
)
def test_a_span_is_the_window_in_the_text_as_it_was_given(rules, filler):
    architecture = EVERY_PART | {"window": 16, "unknown_id": 1}
    engine = Engine(random_model(architecture, tokenizer_rules=rules, max_length=1000))
    answer = "Bc" + " d" * 12 + " \uff27e\u0301"
    before = filler * 40
    assert len(engine.ids(before)) % 8 == 0
    passage = f"{before} {answer} {before}"
    matches, _ = engine.matches(["bc d ge"] * 4, [passage, f"  {answer} ", " zz ", " "])
    spans = [one.window for one in matches]
    assert passage[slice(*spans[0])] == answer
    assert spans[1:] == [(2, 2 + len(answer)), (1, 3), (0, 0)]
    explanation = engine.explain("bc d ge", passage)
    assert explanation.tokens_b == ["b", "##c", *"d" * 12, "g", "##e"]
    assert explanation.match == engine.matches(["bc d ge"], [passage])[0][0]


def test_callers_on_several_threads_fill_one_table():
    stored, pairs = random_model(EVERY_PART), random_pairs(0, 60)
    shared, expected = Engine(stored, 2), Engine(stored, 1).logits(*pairs)[0]
    with ThreadPoolExecutor(4) as pool:
        for logits, _ in pool.map(lambda _: shared.logits(*pairs), range(8)):
            np.testing.assert_array_equal(logits, expected)


def test_callers_on_several_threads_keep_more_words_than_there_are_places():
    words = ["".join(letters) for letters in product(ascii_lowercase[:17], repeat=4)]
    vocabulary = ["[PAD]", "[UNK]", *ascii_lowercase, *(f"##{c}" for c in ascii_lowercase)]
    engine = Engine(random_model(EVERY_PART | {"window": 16}, vocabulary, max_length=32_768), 2)
    texts = [" ".join(words[start::12]) for start in range(12)]
    ids = [
        [vocabulary.index(c) + 26 * (i % 5 > 0) for i, c in enumerate(text) if c != " "]
        for text in texts
    ]
    expected = engine.logits(["ab"] * 12, ids)[0]
    with ThreadPoolExecutor(3) as pool:
        for logits, _ in pool.map(lambda _: engine.logits(["ab"] * 12, texts), range(4)):
            np.testing.assert_array_equal(logits, expected)
    assert list(map(engine.ids, texts)) == ids


def test_a_fork_and_a_pickle_give_the_same_answers(engine):
    pairs = random_pairs(1, 40)
    expected = engine.logits(*pairs)[0]
    assert (pickle.loads(pickle.dumps(engine)).logits(*pairs)[0] == expected).all()
    if not (child := os.fork()):
        try:
            os._exit(int((engine.logits(*pairs)[0] != expected).any()))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("count", [0, 1, 4097])
def test_any_number_of_texts_gets_that_many_rows(engine, count):
    vectors, _ = engine.embed(["ab z"] * count)
    matches, counts = engine.matches(["ab z"] * count, [""] * count)
    assert (vectors.shape, len(matches)) == ((count, 4), count)
    assert (counts.tokens, counts.unknown) == (3 * count, count)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    assert engine.outputs(["a"] * count, ["b"] * count)["score"].shape == (count,)


@pytest.mark.parametrize("rules", [1, 2])
@pytest.mark.parametrize("window", [None, 256])
def test_any_text_is_scored_and_explained(rules, window):
    engine = Engine(random_model(EVERY_PART | {"window": window}, tokenizer_rules=rules))
    random = np.random.default_rng(0)
    texts = ["", "\0", "\ud83d", "a" * 10**6, "\ufdfa" * 20_000, "a" + "\u0301\u0323" * 9000]
    texts += ["".join(map(chr, random.integers(0, top, 300))) for top in (128, 0x3400, 0x110000)]
    assert np.isfinite(engine.logits(texts, texts[::-1])[0]).all()
    for text in texts:
        assert len(engine.explain(text, "a b").alignment_a) == len(engine.ids(text)) <= 256


@pytest.mark.parametrize(
    "ids", [[0], [-1], [len(VOCABULARY)], [2**70], [1.0], [2] * 257, None, b"a"]
)
def test_a_wrong_id_is_refused(engine, ids):
    with pytest.raises((ValueError, TypeError, OverflowError)):
        engine.logits([[2]], [ids])
    with pytest.raises((ValueError, TypeError, OverflowError)):
        engine._model.attention([2], ids)


def test_unequal_lists_and_wrong_options_are_refused(engine, monkeypatch):
    with pytest.raises(ValueError, match="differ in length"):
        engine.logits(["a"], ["a", "b"])
    with pytest.raises(RE2Error, match="kernels"):
        Engine(engine.stored, instructions="avx1024")
    with pytest.raises(RE2Error, match="vectors"):
        Engine(random_model()).embed(["a"])
    monkeypatch.setenv("RE2_THREADS", "0")
    with pytest.raises(RE2Error, match="RE2_THREADS"):
        Engine(engine.stored)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_an_overflow_is_an_error_and_not_a_score(engine, precision):
    weights = dict(engine.stored.weights)
    weights["embedding/embeddings"] = weights["embedding/embeddings"] * np.float32(1e30)
    stored = replace(engine.stored, weights=weights).in_precision(precision)
    with pytest.raises(RE2Error, match="not numbers"), np.errstate(all="ignore"):
        Engine(stored).outputs(["a b"], ["b c"])


def places(fields):
    """Each value's container and key."""
    for key, value in enumerate(fields) if isinstance(fields, list) else fields.items():
        yield fields, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("use", ["float32", "int8", "vectors"])
def test_the_door_refuses_every_wrong_array_and_survives_every_wrong_number(use):
    stored = random_model(EVERY_PART | {"window": 16}, tokenizer_rules=2)
    config = stored.manifest.config
    weights = Expanded(compressed(stored.weights)) if use == "int8" else stored.weights
    network = {"table_bytes": 10_000} | (
        embedder_fields(config.model, weights)
        if use == "vectors"
        else scorer_fields(config.model, weights, is_int8=use == "int8")
    )
    fields = [network, tokenizer_fields(config, VOCABULARY)]
    references = sys.getrefcount(network["embeddings"])

    def is_refused():
        try:
            model = _native.Model(*fields, "portable")
        except (ValueError, TypeError, IndexError, BufferError, OverflowError):
            return True
        if network["only_embeds"]:
            model.vectors(["ab c", ""], 1)
        else:
            model.logits(["ab c", ""], ["a z", "b"], 1)
        return False

    assert not is_refused()
    for container, key in list(places(fields if use == "float32" else fields[:1])):
        right = container[key]
        if isinstance(right, np.ndarray):
            wrong = [right.ravel()[:-1], right[..., :-1].copy(), np.zeros(right.shape), None]
        elif isinstance(right, int):
            wrong = [-1, 0, right + 1, 2**16, 2**40, 2**70, None]
        else:
            wrong = [None, {}, []]
        for container[key] in wrong:
            assert is_refused() or not isinstance(right, np.ndarray), key
        container[key] = right
    del right, wrong
    leaked = sys.getrefcount(network["embeddings"]) - references
    assert not leaked

    for name, value in (("folding", 2**32 - 1), ("folded", 0x110000), ("lengths", 2**32 - 1)):
        fields[1] = copy.deepcopy(right := fields[1])
        fields[1][name][3] = value
        assert is_refused(), name
        fields[1] = right


def test_a_damaged_folder_is_refused_or_answers(tmp_path):
    """A folder of the first release, since it has no digests that would stop most of these."""
    folder, random = shutil.copytree(RELEASED, tmp_path / "model"), np.random.default_rng(0)
    outcomes = set()
    for name in ("matcher.json", "vocabulary.json", "weights.safetensors") * 25:
        content = bytearray((RELEASED / name).read_bytes())
        digits = [i for i, byte in enumerate(content) if chr(byte).isdigit()]
        place = random.choice(digits if digits and random.random() < 0.5 else len(content))
        content[place] = random.choice(list(b"0123456789ae\xff"))
        (folder / name).write_bytes(content)
        try:
            outcomes.add(
                len(Engine(read_model(folder)).outputs(["my card", ""], ["help", "?"])["label"])
            )
        except RE2Error:
            outcomes.add("refused")
        shutil.copy(RELEASED / name, folder)
    assert outcomes == {2, "refused"}
