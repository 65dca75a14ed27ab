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
        return Regression.from_labels(labels).judged_by(config.metric)
    kind = Ranking if config.task == "ranking" else Classification
    task = kind.from_labels(labels, config.positive_label, config.training.label_smoothing)
    return task.judged_by(config.metric)


def shares_of_logit(task: AnyTask) -> dict[int, float]:
    """How much of one logit each output takes, for `task`'s score to follow its sigmoid."""
    pointwise = task.pointwise
    if isinstance(pointwise, Regression):
        return {0: 1}
    if pointwise.positive is None:
        return {}
    positive = pointwise.positive_index
    return {positive: 0.5, 1 - positive: -0.5} if task.num_outputs == 2 else {positive: 1}
