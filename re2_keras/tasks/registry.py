"""The one place that goes from a task's name to its class."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from re2_keras.config import Config
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression

AnyTask = Annotated[Classification | Regression | Ranking, Field(discriminator="name")]


def task_for(config: Config, labels: Sequence[str]) -> AnyTask:
    if config.task == "regression":
        return Regression.from_labels(labels)
    kind = Ranking if config.task == "ranking" else Classification
    return kind.from_labels(labels, config.positive_label, config.training.label_smoothing)


def for_single_pairs(task: AnyTask) -> Classification | Regression:
    return task.pointwise if isinstance(task, Ranking) else task


def classes_of(task: AnyTask) -> tuple[str, ...] | None:
    return getattr(for_single_pairs(task), "classes", None)
