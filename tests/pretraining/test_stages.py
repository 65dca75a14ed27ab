"""The whole recipe, with real teachers on a tiny corpus."""

from dataclasses import replace

import numpy as np
import pytest

from pretraining import teachers
from pretraining.__main__ import main
from pretraining.corpus import Corpus
from pretraining.passages import candidate_lists
from pretraining.recipes import RECIPES
from pretraining.rerank import target_logits, train_reranker
from pretraining.stages import Pretraining
from pretraining.transformers import OnnxTransformer
from re2_keras import Matcher
from re2_keras.distill.cross_encoder import CrossEncoder
from re2_keras.inference.trained_model import as_stored, from_stored
from tests.pretraining.corpus import ANIMALS, ANSWERS, PLACES, write_corpus

pytestmark = pytest.mark.slow

RERANKER = "cross-encoder/ms-marco-TinyBERT-L2-v2"


def test_the_onnx_graph_gives_the_logits_of_the_tensorflow_one(monkeypatch):
    monkeypatch.setattr("re2_keras.distill.cross_encoder._fastest_dtype", lambda: "float32")
    pairs = [*ANSWERS[:2], ("Who?", "Nobody"), ("", "a much longer text " * 9)]
    expected = CrossEncoder(RERANKER).logits(pairs)
    np.testing.assert_allclose(OnnxTransformer(RERANKER, int8=False)(pairs), expected, atol=1e-3)
    np.testing.assert_allclose(OnnxTransformer(RERANKER)(pairs), expected, atol=0.5)


def test_both_heads_learn_on_one_trunk_and_no_teacher_reads_twice(tmp_path, monkeypatch):
    words = [*ANIMALS, *PLACES, "we", "saw", "the", "in", "is", "where", "sleep", "sleeps"]
    words += [f"{animal}s" for animal in ANIMALS]
    table = np.random.default_rng(0).normal(size=(len(words), 16))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, table, strict=True))
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    recipe = replace(
        RECIPES["en"],
        embeddings=str(tmp_path / "vectors.txt"),
        encoders=RECIPES["en"].encoders[:1],
        reranker=RERANKER,
        queries=40,
        rewordings=20,
        vector_epochs=40,
        similarity_epochs=20,
        window_epochs=5,
    )
    corpus, sizes = (
        Corpus.read(write_corpus(tmp_path), "en"),
        {"embedding_dim": 16, "vector_size": 16},
    )
    run = Pretraining(recipe, corpus, tmp_path / "cache", tmp_path / "models", architecture=sizes)
    similarity, lists = run.stage("alignment"), candidate_lists(corpus, recipe.queries)
    targets = target_logits(lists, teachers.Teacher(RERANKER, tmp_path / "cache"))
    rerank = from_stored(train_reranker(as_stored(similarity), lists, targets, recipe))

    ids = similarity.tokenizer(["We saw the cat in the garden", "whale"])
    np.testing.assert_array_equal(*(one.model.text_encoder(ids) for one in (similarity, rerank)))
    sightings = [
        [f"We saw 2 {animal}s in the {place}" for place in PLACES[:2]] for animal in ANIMALS
    ]
    for trained, pairs in ((similarity, sightings), (rerank, ANSWERS)):
        matcher, candidates = Matcher(trained), [second for _, second in pairs]
        found = [matcher.rank(first, candidates)[0].text == second for first, second in pairs]
        assert sum(found) >= 6  # of 8, where chance gives 1

    monkeypatch.setattr(teachers, "OnnxTransformer", None)
    again = replace(run, output=tmp_path / "again").stage("trunk")
    np.testing.assert_allclose(
        again.model.text_encoder(ids), rerank.model.text_encoder(ids), atol=1e-2
    )


def test_going_on_from_a_shipped_head_keeps_its_trunk_and_teaches_it_signs(tmp_path, monkeypatch):
    recipe = replace(
        RECIPES["en"], refining_pairs=4000, refining_steps=60, refined_share=1, entailment=None
    )
    monkeypatch.setitem(RECIPES, "en", recipe)
    options = f"{write_corpus(tmp_path)} --start similarity-en@1 --version 2 -o {tmp_path}/out"
    monkeypatch.setattr("sys.argv", ["pretraining", *options.split()])
    main()
    assert [path.name for path in (tmp_path / "out/en-2").iterdir()] == ["similarity"]
    pair = "We saw 5 cats", "We saw -5 cats"
    old, new = map(Matcher.load, ["similarity-en@1", tmp_path / "out/en-2/similarity"])
    assert new.predict([pair])[0].score < old.predict([pair])[0].score - 0.1
