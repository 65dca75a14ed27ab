import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from re2_keras.training.batches import Examples
from re2_keras.training.checkpoints import Checkpoints
from re2_keras.training.fit import RunContext, fit
from re2_keras.utils.console import shown
from tests.toy import BARE, toy_rows, until_the_first_step, untrained

pytestmark = pytest.mark.slow

ROWS = toy_rows(60)


class Interruption(Exception):
    pass


class Interrupting(Checkpoints):
    """Saves after every step, and ends the run at the given one."""

    def __init__(self, folder, step):
        super().__init__(folder, every_seconds=0)
        self.left = step

    def save(self, fingerprint, state):
        super().save(fingerprint, state)
        self.left -= 1
        if not self.left:
            raise Interruption


def run(context, rows=ROWS, **training):
    """Two blocks, of four steps an epoch together."""
    config = BARE | {
        "model": BARE["model"] | {"dropout": 0.2},
        "training": BARE["training"] | {"epochs": 3} | training,
    }
    trained, pairs = untrained(rows, config)
    *train, dev = (
        Examples.from_pairs(part, trained.tokenizer)
        for part in (pairs[:25], pairs[25:50], pairs[50:])
    )
    with shown():
        fit(trained, train, [dev], context)
    return trained


def logged(folder, tag):
    events = EventAccumulator(str(folder), {"tensors": 0}).Reload().Tensors(tag)
    return {event.step: float(make_ndarray(event.tensor_proto)) for event in events}


@pytest.mark.parametrize(
    "training",
    [{}, pytest.param({"xla": True, "precision": "float16"}, marks=pytest.mark.acceptance)],
    ids=["packed", "padded"],
)
def test_a_resumed_run_ends_as_an_unbroken_one(training, tmp_path, capsys):
    unbroken = run(RunContext(), **training)
    with pytest.raises(Interruption):
        run(RunContext(checkpoints=Interrupting(tmp_path / "kept", 7)), **training)
    context = RunContext(checkpoints=Checkpoints(tmp_path / "kept"), tensorboard=tmp_path / "logs")
    resumed = run(context, **training)

    assert "Resuming from the checkpoint at step 7." in capsys.readouterr().err
    np.testing.assert_equal(resumed.model.get_weights(), unbroken.model.get_weights())
    assert (resumed.history, resumed.task) == (unbroken.history, unbroken.task)
    losses = {round(50 * point.epoch): point.dev_loss for point in unbroken.history}
    assert logged(tmp_path / "logs", "dev/loss") == pytest.approx(losses)
    context.clear_checkpoints()
    assert not (tmp_path / "kept").exists()


def test_only_a_whole_checkpoint_of_the_same_run_is_used(tmp_path, capsys):
    def said(**changes):
        with until_the_first_step() as callbacks:
            run(RunContext(checkpoints=Checkpoints(tmp_path), callbacks=callbacks), **changes)
        return capsys.readouterr().err

    with pytest.raises(Interruption):
        run(RunContext(checkpoints=Interrupting(tmp_path, 1)))
    assert "checkpoint" not in capsys.readouterr().err
    assert "Resuming from the checkpoint at step 1." in said()
    assert "Resuming" not in said(rows=[(b, a, label) for a, b, label in ROWS])
    assert "Resuming from the checkpoint at step 1." in said()

    # A run with other settings writes its own checkpoint, ends, and leaves the first one whole.
    other = RunContext(checkpoints=Checkpoints(tmp_path))
    run(other, max_steps=1)
    other.clear_checkpoints()
    assert "other data or settings is kept" in capsys.readouterr().err
    assert "Resuming from the checkpoint at step 1." in said()
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert "damaged" in said()


def test_a_run_clears_its_own_stages_and_keeps_those_of_another(tmp_path):
    Checkpoints(tmp_path).for_stage("trial-2").save(b"a" * 32, b"stopped")
    run = Checkpoints(tmp_path)
    run.for_stage("imitation").save(b"b" * 32, b"finished")
    run.clear()
    assert len(list(tmp_path.iterdir())) == 1
    assert Checkpoints(tmp_path).for_stage("trial-2").load(b"a" * 32, bytes) == b"stopped"


def test_max_steps_outlasts_the_epochs_and_the_rate_falls_by_then(tmp_path):
    trained = run(RunContext(tensorboard=tmp_path), max_steps=51, patience=99)
    assert 12 < trained.history[-1].epoch < 13
    first, last = logged(tmp_path, "batch/learning_rate").values()
    assert first == pytest.approx(0.01 / (51 * 0.05))
    assert 0 < last < 1e-4
