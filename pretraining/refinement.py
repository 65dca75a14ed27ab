"""Teaches a finished similarity head to notice one changed thing. The trunk stays as it is.

The head is its own teacher on ordinary pairs, so that it forgets little.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from pretraining.contrasts import Scorer, contrasting_pairs
from pretraining.corpus import Corpus, unique
from pretraining.edits import ScoredPair
from pretraining.near_copies import near_copies
from pretraining.probes import held_out_swaps
from pretraining.recipes import Recipe
from pretraining.rewordings import reworded_questions
from pretraining.similar_pairs import neighbours
from pretraining.word_lists import Meanings, Swaps, inflected, listed_meanings
from pretraining.word_swaps import word_swaps
from re2_keras.data.pair import Pair, Texts
from re2_keras.engine.engine import Engine
from re2_keras.inference.trained_model import as_stored, from_stored
from re2_keras.model_folder.stored_model import StoredModel
from re2_keras.training.batches import Examples
from re2_keras.training.fit import RunContext, fit

_SHORT_BYTES, _HOSTS = 80, 250_000
_BYTES_PER_PAIR, _LONG_SHARE = 24, 0.25
_COMMON_WORDS, _ALIKE, _TRUST = 8000, 0.75, 0.5
_TRAINING = {"epochs": 1, "batch_size": 64}


def refining_pairs(
    start: StoredModel,
    corpus: Corpus,
    recipe: Recipe,
    given: Sequence[Texts],
    judge: Callable[[Sequence[Texts]], np.ndarray] | None,
) -> list[ScoredPair]:
    """Ordinary pairs with `start`'s own scores, and contrasts with scores set by rule.

    Args:
        given: More ordinary pairs.
        judge: An entailment model, if the language has one.
    """
    engine, rng = Engine(start), random.Random(0)

    def scorer(pairs: Sequence[Texts]) -> list[float]:
        return engine.outputs([a for a, _ in pairs], [b for _, b in pairs])["score"].tolist()

    texts = unique(chain(*corpus.texts))
    short = [text for text in _clauses(texts) if len(text.encode()) < _SHORT_BYTES]
    short = rng.sample(short, min(len(short), _HOSTS))
    words = _common_words(short, start, recipe.language)
    ordinary = [*given, *_mined(engine, corpus, recipe.refining_pairs, rng)]
    ordinary += _questions(start, short, words, recipe)
    ordinary += _with_another_word(short, words, recipe.refining_pairs // 20, rng)

    listed, held_out = listed_meanings(recipe.language), held_out_swaps(recipe.language)
    listed += inflected(listed, set(words))
    kept = _scored(ordinary, scorer)
    if judge:
        contradicting, agreeing = word_swaps(start, texts, recipe.word_swaps, judge)
        mined = [[[a], [b]] for a, b in contradicting] + [[[a, b]] for a, b in agreeing]
        swaps = Swaps([one for one in mined if _is_free(one, held_out)], short)
        # The judge errs often, so it only moves the head's own score.
        for contrary, count, verdict in ((True, 25, 0.2), (False, 15, 1.0)):
            drawn = _scored(swaps.draw(recipe.refining_pairs // count, contrary, rng), scorer)
            kept += [(a, b, score + _TRUST * (verdict - score)) for a, b, score in drawn]
    swaps = Swaps([one for one in listed if _is_free(one, held_out)], short)
    alike = [pair for pair in kept if pair[2] > _ALIKE]
    count = recipe.refining_pairs
    contrasts = contrasting_pairs(short, recipe.language, swaps, alike, count, scorer)
    if not recipe.near_copies:
        return kept[::2] + contrasts
    # They are half of the pairs, or else the head forgets what a harmless change is.
    near = _near_copies(short, recipe.near_copies, scorer)
    others = (rng.sample(some, min(len(some), len(near) // 2)) for some in (kept[::2], contrasts))
    return [*near, *chain(*others)]


def refined(start: StoredModel, pairs: Sequence[ScoredPair], recipe: Recipe) -> StoredModel:
    """Its weights lie between `start`'s and the trained ones, which have forgotten too much."""
    trained = from_stored(start)
    training = trained.config.training.model_copy(
        update=_TRAINING
        | {"max_steps": recipe.refining_steps, "learning_rate": recipe.refining_rate}
    )
    trained.config = trained.config.model_copy(update={"training": training, "pretrained": False})
    trained.name = None
    # With the alignment fixed too, no gradient has to pass back through the fusion's inputs.
    for layer in (*trained.model.text_encoder.layers, trained.model.get_layer("block1_alignment")):
        layer.trainable = False
    labelled = [Pair(first, second, f"{score:.3f}") for first, second, score in pairs]
    examples = Examples.from_pairs(labelled, trained.tokenizer)
    fit(trained, [examples], [], RunContext(), trained.task)
    learned, share = as_stored(trained).weights, recipe.refined_share
    weights = {
        path: np.asarray(old + share * (learned[path] - old), np.float32)
        for path, old in start.weights.items()
    }
    manifest = start.manifest.model_copy(update={"name": None, "history": []})
    return StoredModel(manifest, start.vocabulary, weights)


def _scored(pairs: Sequence[Texts], scorer: Scorer) -> list[ScoredPair]:
    return [(*pair, score) for pair, score in zip(pairs, scorer(pairs), strict=True)]


def _near_copies(texts: Sequence[str], count: int, scorer: Scorer) -> list[ScoredPair]:
    """Their rules are rough, so they only move the head's own score."""
    judged = list(near_copies(texts, count, random.Random(0)))
    scores = scorer([(first, second) for first, second, _ in judged])
    return [
        (first, second, own + _TRUST * ({True: 1, False: 0.3 * own, None: own}[is_same] - own))
        for (first, second, is_same), own in zip(judged, scores, strict=True)
    ]


def _clauses(texts: Sequence[str]) -> list[str]:
    """Few whole Chinese sentences are short."""
    long = (text for text in texts if len(text.encode()) >= _SHORT_BYTES and "，" in text)
    return [*texts, *(part for text in long for part in text.split("，") if len(part) > 5)]


def _common_words(texts: Sequence[str], start: StoredModel, language: str) -> list[str]:
    word = re.compile("[a-z]{3,}" if language == "en" else r"[\u4e00-\u9fff]")
    counts, known = Counter(word.findall(" ".join(texts).lower())), set(start.vocabulary)
    return [one for one, _ in counts.most_common() if one in known][:_COMMON_WORDS]


def _mined(engine: Engine, corpus: Corpus, count: int, rng: random.Random) -> list[Texts]:
    sample = corpus.sample(_BYTES_PER_PAIR * count)
    texts = [x for x in sample if len(x.encode()) < _SHORT_BYTES or rng.random() < _LONG_SHARE]
    rows = neighbours(engine.embed(texts)[0], np.random.default_rng(0))
    pairs = [(texts[a], texts[b]) for a, b in np.unique(np.sort(rows), axis=0)]
    pairs += [(rng.choice(texts), rng.choice(texts)) for _ in range(len(texts) // 5)]
    return pairs + [(text, text) for text in texts[::15]]


def _questions(
    start: StoredModel, texts: Sequence[str], words: Sequence[str], recipe: Recipe
) -> list[Texts]:
    row_of = {word: row for row, word in enumerate(start.vocabulary)}
    vectors = start.weights["embedding/embeddings"][[row_of[word] for word in words]]
    count = recipe.refining_pairs // 10
    return list(reworded_questions(texts, words, vectors, recipe.language, count))


def _with_another_word(
    texts: Sequence[str], words: Sequence[str], count: int, rng: random.Random
) -> list[Texts]:
    """Often a rare word, which comes in pieces as a typo does, and must not pass for one."""
    pairs = []
    for text in rng.choices(texts, k=count):
        found, others = (re.findall(r"[A-Za-z]{4,}|\w\w", x) for x in (text, rng.choice(texts)))
        other = max([*others, rng.choice(words)], key=len)
        pairs.append((text, text.replace(max(found, key=len, default=text), other, 1)))
    return pairs


def _is_free(meanings: Meanings, held_out: set[Texts]) -> bool:
    words = list(chain(*meanings))
    return held_out.isdisjoint((a, b) for a in words for b in words)
