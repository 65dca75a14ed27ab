"""The one training loop: for `Matcher.train` and the pipeline's Trainer, on any devices."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import keras
import numpy as np

from re2_keras.errors import DataError, UsageError
from re2_keras.inference.predictor import Scored, Scorer
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.model_folder.history import CurvePoint, best_of, first_or_last, has_stalled
from re2_keras.tasks.task import GoldLabels, Objective, Task
from re2_keras.training.batches import Batch, Blocks, epoch_batches
from re2_keras.training.callbacks import Callbacks
from re2_keras.training.checkpoints import Checkpoints, Position, State, extended, survey
from re2_keras.training.contrast import with_contrast
from re2_keras.training.distribution import Distribution
from re2_keras.training.earlier_digests import checkpoint_settings
from re2_keras.training.fine_tuning import LEAST_DEV_TO_CHOOSE_BY
from re2_keras.training.losses import loss_for, y_true_for
from re2_keras.training.progress import Log, describe_point, tensorboard_log
from re2_keras.training.schedule import Average, Schedule, assign
from re2_keras.training.step import TrainingStep
from re2_keras.utils.console import progress_bar, say
from re2_keras.utils.files import PathLike

_STEPS_PER_LOG = 50


class DivergedError(UsageError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class RunContext:
    """Where a model trains, and where the chief writes meanwhile, and who watches."""

    distribution: Distribution = field(default_factory=Distribution)
    checkpoints: Checkpoints | None = None
    tensorboard: PathLike | None = None
    callbacks: Sequence[keras.callbacks.Callback] = ()

    def for_stage(self, name: str) -> "RunContext":
        """For a run that comes before this one, without callbacks, and is cleared with it."""
        logs = self.tensorboard and os.path.join(self.tensorboard, name)
        return RunContext(
            self.distribution, self.checkpoints and self.checkpoints.for_stage(name), logs
        )

    def clear_checkpoints(self) -> None:
        if self.checkpoints and self.distribution.cluster.is_chief:
            self.checkpoints.clear()


def fit(
    trained: TrainedModel,
    train: Blocks,
    dev: Blocks,
    context: RunContext,
    objective: Objective | None = None,
) -> Scored:
    """Trains the model in place, to its best on `dev` (if not empty), and calibrates it there.

    The objective is by default its task, and for mined pairs the vectors' contrast too. A
    pretrained start is a candidate, and on a small `dev` the only other one is the last.
    """
    config = trained.config
    if objective is None and config.has_mined_pairs and config.model.vector_size:
        objective, train = with_contrast(trained.task, train, transitive=config.paraphrases)
    logs = context.tensorboard if context.distribution.cluster.is_chief else None
    with context.distribution.reporting_lost_workers(), tensorboard_log(logs) as log:
        run = _Run(trained, objective or trained.task, train, dev, context, log)
        run.check_the_start()
        run.resume()
        run.train()
        return run.keep_best()


class _Run:
    def __init__(
        self,
        trained: TrainedModel,
        objective: Objective,
        train: Blocks,
        dev: Blocks,
        context: RunContext,
        log: Log,
    ) -> None:
        self._trained, self._train, self._dev, self._log = trained, train, dev, log
        self._objective = objective
        self._distribution = distribution = context.distribution
        self._checkpoints = context.checkpoints if distribution.cluster.is_chief else None
        self._settings = trained.config, distribution.adapted(trained.config.training), objective
        settings = "".join(part.canonical() for part in self._settings)
        pairs, digest = survey(settings, objective, train, dev)
        if not pairs:
            raise DataError("There are no pairs to train on.")
        if not distribution.agrees_on(digest):
            raise UsageError("The workers have different data or settings. Give them the same.")
        self._take_chiefs_weights()
        self._fingerprint = extended(digest, trained.model.get_weights())
        self._schedule = Schedule(trained.config.training, pairs)
        self._step = TrainingStep(trained, distribution, objective=objective)
        self._average = Average(self._step.weights, trained.config.training.averaging)
        self._scorer = Scorer(trained.model)
        self._callbacks = Callbacks(context.callbacks, trained.model, self._schedule, distribution)
        version = self._checkpoints.pretrained_version() if self._checkpoints else 1
        self._at = Position(
            tokenizer_rules=trained.tokenizer.rules, pretrained_version=version, keeps_shared=False
        )
        self._best = list[np.ndarray]()
        self._start, self._has_small_dev = list[np.ndarray](), False

    def check_the_start(self) -> None:
        if not self._trained.config.pretrained:
            return
        task, dev = self._trained.task, score_blocks(self._scorer, self._dev, self._distribution)
        if not dev.gold.labels:
            return
        point = CurvePoint(epoch=0, train_loss=None, **dev_scores(task, dev, self._distribution))
        self._at.history, self._best = [point], self._weights()
        self._start = self._best
        self._has_small_dev = task.effective_size(dev.gold) < LEAST_DEV_TO_CHOOSE_BY
        say(self._describe(point))
        self._log_check(point)

    def resume(self) -> None:
        stored = self._checkpoints
        saved = stored.load(self._fingerprint, self._earlier_fingerprint) if stored else b""
        if not (saved := self._distribution.from_chief(saved)):
            return
        state = State.from_bytes(saved)
        self._at, self._best = state.position, state.best
        self._average.values = state.average
        assign(self._step.variables, state.variables)
        say(f"Resuming from the checkpoint at step {self._at.steps:,}.")
        for point in self._at.history:
            self._log_check(point)

    def _earlier_fingerprint(self) -> bytes:
        settings = checkpoint_settings(*self._settings)
        _, digest = survey(settings, self._objective, self._train, self._dev)
        return extended(digest, self._trained.model.get_weights())

    def train(self) -> None:
        at, schedule, batches = self._at, self._schedule, self._batches()
        callbacks, stopped = self._callbacks, self._has_stalled()
        callbacks.begin_training()
        with progress_bar("Training", schedule.total) as show:
            while not (stopped or schedule.is_over(at.steps, at.seen)):
                batch = next(batches)
                callbacks.begin_batch(epoch=self._checks())
                self._learn_from(batch)
                callbacks.end_batch(at.losses)
                show(schedule.done(at.steps, at.seen))
                due = schedule.is_check_due(at.steps, at.seen, len(batch.targets))
                if checked := due or callbacks.ask_to_stop():
                    self._check()
                    stopped = self._has_stalled() or callbacks.ask_to_stop()
                if self._checkpoints and (checked or self._checkpoints.is_due()):
                    variables = [one.numpy() for one in self._step.variables]
                    state = State(at, variables, self._average.values, self._best)
                    self._checkpoints.save(self._fingerprint, state.to_bytes())

    def keep_best(self) -> Scored:
        trained = self._trained
        trained.history = self._at.history
        assign(trained.model.trainable_weights, self._best)
        self._callbacks.end_training()
        kept = self._describe(self._chosen())
        if self._callbacks.in_use:
            self._take_chiefs_weights()
            if not all(map(np.array_equal, self._weights(), self._best)):
                kept = "the weights that a callback chose"
        dev = score_blocks(self._scorer, self._dev, self._distribution)
        if dev.gold.labels:
            say(f"Kept {kept}, before calibration.")
            if len(set(dev.gold.labels)) == 1:
                say("Warning: every dev pair has the same label, so its metrics mean little.")
            trained.task = trained.task.calibrated(*dev)
        return dev

    def _chosen(self) -> CurvePoint:
        return (first_or_last if self._has_small_dev else best_of)(self._at.history)

    def _has_stalled(self) -> bool:
        patience = self._schedule.training.patience
        return not self._has_small_dev and has_stalled(self._at.history, patience)

    def _checks(self) -> int:
        """Callbacks count these as epochs."""
        return len(self._at.history) - bool(self._start)

    def _take_chiefs_weights(self) -> None:
        for weight in self._trained.model.weights if self._distribution.cluster.size > 1 else ():
            chiefs = self._distribution.from_chief(weight.numpy().tobytes())
            weight.assign(np.frombuffer(chiefs, weight.dtype).reshape(weight.shape))

    def _batches(self) -> Iterator[Batch]:
        at = self._at
        while True:
            batches = epoch_batches(self._trained.config, self._objective, self._train, at.epoch)
            for batch in islice(batches, at.steps_in_epoch, None):
                at.steps_in_epoch += 1
                yield batch
            at.epoch, at.steps_in_epoch = at.epoch + 1, 0

    def _learn_from(self, batch: Batch) -> None:
        at = self._at
        at.steps, at.seen = at.steps + 1, at.seen + len(batch.targets)
        rate = self._schedule.rate(at.steps, at.seen)
        loss = self._step(batch, at.steps - 1, rate)
        if not math.isfinite(loss):
            raise DivergedError(
                f"Training diverged: the loss is {loss}. Lower `training.learning_rate`."
            )
        at.losses.append(loss)
        self._average.follow(at.steps)
        if at.steps % _STEPS_PER_LOG == 1:
            self._log(at.seen, {"batch/loss": loss, "batch/learning_rate": rate})

    def _check(self) -> None:
        at, trained = self._at, self._trained
        self._step.update_trained_model()
        with self._average.placed_in(trained.model.trainable_weights, at.steps):
            dev = score_blocks(self._scorer, self._dev, self._distribution)
            loss = float(np.mean(at.losses))
            point = CurvePoint(
                epoch=at.seen / self._schedule.pairs,
                train_loss=loss,
                **dev_scores(trained.task, dev, self._distribution),
            )
            at.history.append(point)
            at.losses = []
            if self._chosen() is point:
                self._best = self._weights()
            elif self._has_small_dev:
                self._best = self._start
            say(self._describe(point))
            self._log_check(point)
            # Here, so that a callback which keeps weights keeps those that were measured.
            if self._callbacks.in_use:
                metrics = self._dev_metrics(point, dev)
                self._callbacks.end_epoch(self._checks() - 1, loss, metrics)

    def _weights(self) -> list[np.ndarray]:
        return [weight.numpy() for weight in self._trained.model.trainable_weights]

    def _dev_metrics(self, point: CurvePoint, dev: Scored) -> dict[str, float]:
        if point.dev_loss is None or point.dev_metric is None:
            return {}
        task = self._trained.task
        metrics = task.measure(dev.gold, task.outputs(dev.logits))
        return metrics | {"loss": point.dev_loss, task.main_metric: point.dev_metric}

    def _log_check(self, point: CurvePoint) -> None:
        values = {
            "train/loss": point.train_loss,
            "dev/loss": point.dev_loss,
            f"dev/{self._trained.task.main_metric}": point.dev_metric,
        }
        self._log(round(point.epoch * self._schedule.pairs), values)

    def _describe(self, point: CurvePoint) -> str:
        return describe_point(point, self._schedule.epochs, self._trained.task.main_metric)


def score_blocks(scorer: Scorer, blocks: Blocks, distribution: Distribution) -> Scored:
    labels, groups = list[str](), list[str | None]()
    logits = [np.zeros((0, scorer.num_outputs), np.float32)]
    for block in blocks:
        if not len(block):
            continue
        share = slice(distribution.cluster.rank, None, distribution.cluster.size)
        logits.append(distribution.sum(scorer.logits(block.ids_a, block.ids_b, share=share)))
        labels += map(sys.intern, block.gold.labels)
        groups += block.gold.groups
    return Scored(GoldLabels(labels, groups), np.concatenate(logits))


def dev_scores(task: Task, dev: Scored, distribution: Distribution) -> dict[str, float]:
    """The chief's, so that no rounding makes one worker stop before the others."""
    gold, logits = dev
    if not gold.labels:
        return {}
    y_true = y_true_for(task, task.targets(gold.labels), task.lists(gold))
    loss = float(loss_for(task)(y_true, logits))
    scores = np.array([loss, task.judge(gold, task.outputs(logits))])
    loss, metric = np.frombuffer(distribution.from_chief(scores.tobytes())).tolist()
    return {"dev_loss": loss, "dev_metric": metric}
