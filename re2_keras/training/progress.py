"""Shows how training goes: in the terminal, and in TensorBoard."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

import tensorflow as tf

from re2_keras.model_folder.history import CurvePoint
from re2_keras.training.checkpoints import make_folder
from re2_keras.utils.files import PathLike

Log = Callable[[int, Mapping[str, float | None]], None]


def describe_point(point: CurvePoint, epochs: int | None, metric: str) -> str:
    of_all = f"/{epochs}" if epochs else ""
    line = f"epoch {point.epoch:.3g}{of_all}"
    line += "  (the start)" if point.train_loss is None else f"  loss {point.train_loss:.4f}"
    if point.dev_metric is None:
        return line
    return f"{line}  dev loss {point.dev_loss:.4f}  dev {metric} {point.dev_metric:.4f}"


@contextmanager
def tensorboard_log(folder: PathLike | None) -> Iterator[Log]:
    if folder is None:
        yield lambda seen, values: None
        return
    make_folder(os.fspath(folder))
    with closing(tf.summary.create_file_writer(os.fspath(folder))) as writer:

        def log(seen: int, values: Mapping[str, float | None]) -> None:
            with writer.as_default(seen):
                for name, value in values.items():
                    if value is not None:
                        tf.summary.scalar(name, value)
            writer.flush()

        yield log
