"""The Trainer's and the Tuner's work, without TFX, so that other processes can share it.

A strategy must be made before TensorFlow starts, so the Trainer runs this module in a new process
as the chief. `re2 pipeline worker` runs the other workers.
"""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import tensorflow as tf
from pydantic import TypeAdapter

from re2_keras.audit.word_overlap import SAMPLE_ROWS
from re2_keras.config import Devices, Settings
from re2_keras.errors import RE2Error, UsageError
from re2_keras.export.saved_model import export_saved_model
from re2_keras.inference.trained_model import TrainedModel, load_trained_model, save_trained_model
from re2_keras.model_folder.files import PUSHED_INDEX, REPORT
from re2_keras.model_folder.trials import Tuning
from re2_keras.training import steps
from re2_keras.training.checkpoints import make_folder, replace_file
from re2_keras.training.distribution import Distribution, distribution_for
from re2_keras.training.tuning_options import TuningOptions
from re2_keras.utils.console import say, shown
from re2_keras.utils.processes import same_imports
from re2_keras.utils.terminal import console
from re2_pipeline.data.faq import Faq, index_of
from re2_pipeline.storage import fetched, stored, write_record
from re2_pipeline.training.blocks import RecordBlocks

_PAIRS_IN_REPORT = 5000

_ERROR = "Error: "
_POLL_SECONDS = 0.5


class _AnyJob(Settings):
    """Every location may be a URI."""

    devices: Devices
    untrained: str
    train_files: list[str]
    dev_files: list[str]
    checkpoints: str
    tensorboard: str

    @contextmanager
    def _opened(self) -> Iterator[tuple[TrainedModel, RecordBlocks, RecordBlocks]]:
        with fetched(self.untrained) as folder:
            trained = load_trained_model(folder)
        with (
            closing(RecordBlocks(self.train_files, trained.task)) as train,
            closing(RecordBlocks(self.dev_files, trained.task)) as dev,
        ):
            yield trained, train, dev


class TuningJob(_AnyJob):
    """The Tuner's. It leaves its checkpoints, and the Trainer takes the best trial's."""

    tune: TuningOptions
    results: str

    def run(self, distribution: Distribution) -> None:
        context = steps.run_context(distribution, self.checkpoints, self.tensorboard)
        with self._opened() as (start, train, dev):
            tuning = steps.tune(start, train, dev, context, self.tune)
        write_record(self.results, tuning)


class Job(_AnyJob):
    """The Trainer's."""

    matcher: str
    export: str
    tuning: Tuning | None = None

    def run(self, distribution: Distribution) -> None:
        context = steps.run_context(distribution, self.checkpoints, self.tensorboard)
        with self._opened() as (trained, train, dev):
            steps.finish(
                trained,
                train,
                dev,
                context,
                self.tuning,
                train_pairs=train.sample(SAMPLE_ROWS),
                dev_pairs=dev.sample(_PAIRS_IN_REPORT),
                save=self._save,
            )

    def _save(self, trained: TrainedModel) -> None:
        with stored(self.matcher) as folder:
            save_trained_model(trained, folder)
            if faq := Faq.in_artifact(os.path.dirname(self.untrained)):
                faq.index(folder).save(folder / PUSHED_INDEX)
            index = index_of(folder)
        with stored(os.path.dirname(self.matcher)) as folder:
            (folder / REPORT).write_text(trained.report or "", "utf-8")
        with stored(self.export) as folder:
            export_saved_model(trained, folder, index=index)


def run_as_chief(job: Job | TuningJob) -> None:
    cluster = job.devices.cluster()
    if not cluster.is_chief:
        raise UsageError("By TF_CONFIG this is not the chief. Run `re2 pipeline worker` here.")
    if cluster.size == 1 and job.devices.strategy in ("auto", "one-device"):
        job.run(distribution_for(job.devices))
    else:
        run_in_child(job)


def job_file(checkpoints: str) -> str:
    """Exists while the Trainer waits for, or works with, other processes."""
    return os.path.join(checkpoints, "job.json")


def run_in_child(job: Job | TuningJob) -> None:
    """The child's messages and its error become this process's."""
    path, failure = job_file(job.checkpoints), None
    make_folder(job.checkpoints)
    replace_file(path, job.model_dump_json().encode())
    command, pipe = [sys.executable, "-P", "-m", __name__, path], subprocess.PIPE
    env = same_imports()
    try:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, encoding="utf-8") as child:
            for line in map(str.rstrip, child.stdout or ()):
                if line.startswith(_ERROR):
                    failure = line.removeprefix(_ERROR)
                else:
                    say(line)
            status = child.wait()
    finally:
        with suppress(tf.errors.NotFoundError):
            tf.io.gfile.remove(path)
    if failure:
        raise (UsageError if status == UsageError.exit_status else RE2Error)(failure)
    if status:
        raise RuntimeError(f"the training process ended with status {status}")


def work(checkpoints: str, devices: Devices, timeout: float | None) -> None:
    """Waits for the Trainer, and does one job with it."""
    path, deadline = job_file(checkpoints), time.monotonic() + (timeout or math.inf)
    say("Waiting for the Trainer.")
    while not tf.io.gfile.exists(path):
        if time.monotonic() > deadline:
            raise RE2Error(
                f"No Trainer asked for workers in {timeout:g} s. Check --root, and that "
                "`re2 pipeline run` has TF_CONFIG; a cached Trainer needs no workers."
            )
        time.sleep(_POLL_SECONDS)
    distribution = distribution_for(devices)
    # Only now: a file that a killed run left has been replaced by the time its successor joins.
    _read(path).run(distribution)


def _read(path: str) -> Job | TuningJob:
    with tf.io.gfile.GFile(path) as file:
        return TypeAdapter(Job | TuningJob).validate_json(file.read())


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


@shown()
def _main(path: str) -> int:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as console.file:
        try:
            job = _read(path)
            job.run(distribution_for(job.devices))
        except RE2Error as error:
            say(_ERROR + " ".join(str(error).split()))
            return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1]))
