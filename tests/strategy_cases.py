"""Trainings that must end the same anywhere: `python -m tests.strategy_cases STRATEGY TASK DIR`."""

import sys
from pathlib import Path

from re2_keras import Matcher
from tests.toy import BARE, ranking_rows, scored_rows, toy_rows

# Batches of 7 split unevenly, the last of 22 rows leaves a replica empty, and every step clips.
TRAINING = {"epochs": 2, "batch_size": 7, "learning_rate": 0.003, "clip_norm": 0.1}
CASES = {
    "classification": (toy_rows(22), toy_rows(9, seed=1)),
    "regression": (scored_rows(22), scored_rows(9, seed=1)),
    "ranking": (ranking_rows(5)[:22], ranking_rows(3, seed=1)),
}


def train(task, training=None, **options):
    rows, dev = CASES[task]
    config = BARE | {"training": TRAINING | (training or {})}
    return Matcher.train(rows, validation=dev, task=task, config=config, verbose=False, **options)


if __name__ == "__main__":
    strategy, task, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    matcher = train(task, strategy=strategy, tensorboard=folder / "logs")
    matcher.save(folder / "model")
    if strategy == "multi-worker":
        matcher.export(folder / "export" / "1")
    if strategy == "mirrored":
        train(task, {"xla": True}, strategy=strategy).save(folder / "xla")
