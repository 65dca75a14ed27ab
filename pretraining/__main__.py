"""Trains one language's pretrained models. Run it again to resume."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from pretraining.corpus import Corpus
from pretraining.passages import candidate_lists
from pretraining.recipes import RECIPES, Recipe
from pretraining.teachers import Teacher
from re2_keras.data.pair import Pair
from re2_keras.data.reader import PairReader
from re2_keras.errors import RE2Error
from re2_keras.model_folder.archive import write_archive
from re2_keras.model_folder.stored_model import StoredModel, read_model, write_model
from re2_keras.pretrained.names import HEADS
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import import_tensorflow

_PASSAGE_TOKENS = 512


def pretrain(options: argparse.Namespace) -> None:
    corpus = Corpus.read(options.corpus, options.language)
    recipe = RECIPES[options.language].sliced(options.slice)
    if options.start:
        starts = {_head_of(start): start for start in map(read_model, options.start)}
    else:
        starts = dict.fromkeys(HEADS, _aligned(options, recipe, corpus))
    folders = {head: options.output / f"{head}-{options.language}" for head in starts}
    for head, folder in folders.items():
        if not folder.exists():
            train = _similarity if head == "similarity" else _reranker
            trained = train(options, recipe, corpus, starts[head])
            # In int8, the English reranker loses 0.004 on WikiQA.
            write_model(trained.in_precision("int8" if head == "similarity" else "float32"), folder)
    archive = write_archive(options.language, options.version, folders, options.output)
    say(f"Ready: {', '.join(map(str, [*folders.values(), archive]))}.")


def _head_of(start: StoredModel) -> str:
    return "similarity" if start.manifest.config.model.prediction == "symmetric" else "rerank"


def _aligned(options: argparse.Namespace, recipe: Recipe, corpus: Corpus) -> StoredModel:
    import_tensorflow()
    from pretraining.stages import Pretraining

    pretraining = Pretraining(recipe, corpus, options.cache, options.output, _entailment(options))
    pretraining.stage("alignment")
    return read_model(pretraining.folder("alignment"))


def _similarity(
    options: argparse.Namespace, recipe: Recipe, corpus: Corpus, start: StoredModel
) -> StoredModel:
    import_tensorflow()
    from pretraining.refinement import refined, refining_pairs

    say("Making pairs in which one thing differs.")
    judge = Teacher(recipe.entailment, options.cache) if recipe.entailment else None
    given = [(pair[0], pair[1]) for pair in _entailment(options)]
    return refined(start, refining_pairs(start, corpus, recipe, given, judge), recipe)


def _reranker(
    options: argparse.Namespace, recipe: Recipe, corpus: Corpus, start: StoredModel
) -> StoredModel:
    from pretraining.rerank import target_logits, train_reranker

    say("Mining passages.")
    lists = candidate_lists(corpus, recipe.queries)
    teacher = Teacher(recipe.reranker, options.cache, _PASSAGE_TOKENS)
    return train_reranker(start, lists, target_logits(lists, teacher), recipe)


def _entailment(options: argparse.Namespace) -> Sequence[Pair]:
    return PairReader(options.entailment).read() if options.entailment else []


def main() -> None:
    parser = argparse.ArgumentParser("python -m pretraining", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with texts/ and pairs/")
    parser.add_argument("--language", choices=RECIPES, default="en")
    parser.add_argument("--entailment", type=Path, help="pairs with SNLI's labels")
    parser.add_argument("--start", nargs="+", help="go on from these models, and keep their trunk")
    parser.add_argument("--slice", type=float, default=1.0, help="use this share of the text")
    parser.add_argument("--version", type=int, default=1, help="of the compressed models")
    parser.add_argument("--cache", type=Path, default=Path("runs/teachers"), help="for teachers")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/pretrained"))
    try:
        with shown():
            pretrain(parser.parse_args())
    except RE2Error as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
