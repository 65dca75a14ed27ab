"""Trains one language's pretrained models. Run it again to resume."""

import argparse
import sys
from pathlib import Path

from pretraining.corpus import Corpus
from pretraining.passages import candidate_lists
from pretraining.recipes import RECIPES, Recipe
from pretraining.teachers import Teacher
from re2_keras.errors import RE2Error
from re2_keras.model_folder.archive import write_archive
from re2_keras.model_folder.stored_model import read_model, write_model
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import import_tensorflow

_PASSAGE_TOKENS = 512


def pretrain(options: argparse.Namespace) -> None:
    corpus = Corpus.read(options.corpus, options.language)
    recipe = RECIPES[options.language].sliced(options.slice)
    folders = {} if options.start else {"similarity": _similarity(options, recipe, corpus)}
    folders["rerank"] = options.output / f"rerank-{options.language}"
    if not folders["rerank"].exists():
        from pretraining.rerank import target_logits, train_reranker

        start = read_model(options.start or folders["similarity"])
        say("Mining passages.")
        lists = candidate_lists(corpus, recipe.queries)
        teacher = Teacher(recipe.reranker, options.cache, _PASSAGE_TOKENS)
        reranker = train_reranker(start, lists, target_logits(lists, teacher), recipe)
        write_model(reranker, folders["rerank"])
    archive = write_archive(options.language, options.version, folders, options.output)
    say(f"Ready: {', '.join(map(str, [*folders.values(), archive]))}.")


def _similarity(options: argparse.Namespace, recipe: Recipe, corpus: Corpus) -> Path:
    from re2_keras.data.reader import PairReader

    entailment = PairReader(options.entailment).read() if options.entailment else []
    import_tensorflow()
    from pretraining.stages import Pretraining

    pretraining = Pretraining(recipe, corpus, options.cache, options.output, entailment)
    pretraining.stage("similarity")
    return pretraining.folder("similarity")


def main() -> None:
    parser = argparse.ArgumentParser("python -m pretraining", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with texts/ and pairs/")
    parser.add_argument("--language", choices=RECIPES, default="en")
    parser.add_argument("--entailment", type=Path, help="pairs with SNLI's labels")
    parser.add_argument("--start", help="train only a reranker, on this pretrained model's trunk")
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
