"""The digests that checkpoints and recipes got, over more settings than the stored runs have."""

import hashlib

import numpy as np
import pytest

from re2_keras.config import Config, Training
from re2_keras.data.pair import Columns
from re2_keras.distill.imitation import Imitation
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression
from re2_keras.training.checkpoints import survey
from re2_keras.training.contrast import Contrast
from re2_keras.training.earlier_digests import checkpoint_settings
from re2_pipeline.training import recipe
from tests.released.stored import FORMAT2, expected

RUNS = expected(FORMAT2 / "digests")
TABLE = np.arange(3, dtype=np.int32)
TABLES = dict.fromkeys(("task_targets", "is_match", "texts", "topics"), TABLE)
RANKING = Ranking(pointwise=Classification(classes=("0", "1"), positive="1"), metric="map")
OBJECTIVES = {
    "classification": Classification(
        classes=("0", "不"), positive="不", class_weights=(1, 2.5), smoothing=0.1, metric="f1"
    ),
    "regression": Regression(lowest=0, highest=5),
    "ranking": RANKING,
    "contrast": Contrast(task=RANKING, **TABLES, transitive=False),
    "imitation": Imitation(logits=TABLE),
}


class LaterTraining(Training):
    added: bool = False


def fingerprint(config, training, objective):
    _, digest = survey(checkpoint_settings(config, training, objective), objective, [], [])
    return hashlib.sha256(digest).hexdigest()


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run["objective"])
def test_a_checkpoints_settings_are_recognised_unless_a_later_one_is_changed(run):
    config, objective = Config(**run["config"]), OBJECTIVES[run["objective"]]
    for added in False, True:
        training = LaterTraining(**dict(config.training), added=added)
        assert (fingerprint(config, training, objective) != run["checkpoint"]) == added


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run["objective"])
def test_a_recipe_keeps_its_digest_only_in_a_root_that_has_it(run, monkeypatch):
    columns = [tuple(one) if isinstance(one, list) else one for one in run["columns"] or ()]
    same = recipe.Recipe(
        files=[("train", "ab"), ("gate", "cd")],
        columns=Columns(*columns) if columns else None,
        warm_start=False,
        config=Config(**run["config"]),
        **run["options"],
    )
    monkeypatch.setattr(recipe, "recorded_recipes", lambda root: root)
    assert same.digest_in({other["recipe"] for other in RUNS}) == run["recipe"]
    assert same.digest_in(set()) != run["recipe"]
