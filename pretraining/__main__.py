"""Trains one language's pretrained models. Run it again to resume."""

import argparse
import sys
from pathlib import Path

from pretraining.corpus import Corpus
from pretraining.recipes import RECIPES
from re2_keras.data.reader import PairReader
from re2_keras.errors import RE2Error
from re2_keras.model_folder.archive import write_archive
from re2_keras.pretrained.names import HEADS
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import import_tensorflow


def pretrain(options: argparse.Namespace) -> None:
    corpus = Corpus.read(options.corpus, options.language)
    entailment = PairReader(options.entailment).read() if options.entailment else []
    import_tensorflow()
    from pretraining.stages import Pretraining

    recipe = RECIPES[options.language].sliced(options.slice)
    pretraining = Pretraining(recipe, corpus, options.cache, options.output, entailment)
    folders = {head: pretraining.folder(head) for head in HEADS}
    for head, folder in folders.items():
        pretraining.stage(head)
        say(f"{folder} is ready.")
    say(f"{write_archive(options.language, options.version, folders, options.output)} is ready.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m pretraining", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with texts/ and pairs/")
    parser.add_argument("--language", choices=RECIPES, default="en")
    parser.add_argument("--entailment", type=Path, help="pairs with SNLI's labels")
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
