"""The public data sets, as laid out in the folder that docs/benchmarks.md describes."""

from dataclasses import dataclass, field
from pathlib import Path

from re2_keras.data.pair import Pair, ReadOptions
from re2_keras.data.reader import PairReader


@dataclass(frozen=True)
class Dataset:
    title: str
    metric: str
    train: str
    dev: str | None
    test: str
    options: ReadOptions = field(default_factory=ReadOptions)
    language: str = "en"

    def read(self, folder: Path, split: str) -> list[Pair] | None:
        file = getattr(self, split)
        return file and list(PairReader(folder / file, self.options))


DATASETS = {
    "sick": Dataset(
        "SICK",
        "accuracy",
        "sick/SICK_train.txt",
        "sick/SICK_trial.txt",
        "sick/SICK_test_annotated.txt",
        ReadOptions(label="entailment_judgment"),
    ),
    "stsb": Dataset(
        "STS-B", "spearman", "stsb/sts-train.csv", "stsb/sts-dev.csv", "stsb/sts-test.csv"
    ),
    "wikiqa": Dataset(
        "WikiQA",
        "mrr",
        "wikiqa/WikiQA-train.txt",
        "wikiqa/WikiQA-dev.txt",
        "wikiqa/WikiQA-test.txt",
    ),
    # These two are trained on the dev file, of which a tenth is held back.
    "quora": Dataset("Quora", "accuracy", "quora/dev.txt", None, "quora/test.txt"),
    "lcqmc": Dataset("LCQMC", "accuracy", "lcqmc/dev.txt", None, "lcqmc/test.txt", language="zh"),
    "snli": Dataset(
        "SNLI sample",
        "accuracy",
        "snli/train-20k.tsv",
        "snli/snli_1.0_dev.jsonl.gz",
        "snli/snli_1.0_test.jsonl.gz",
    ),
}
