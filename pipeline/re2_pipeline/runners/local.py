"""Runs the pipeline on this machine: all of it, or one node for a cluster's container."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from re2_keras.data.pair import GATE
from re2_keras.errors import RE2Error, UsageError
from re2_keras.utils.console import say, shown
from re2_keras.utils.imports import long_lived_objects
from re2_keras.utils.terminal import console
from re2_pipeline import storage
from re2_pipeline.data.spans import find_sources
from re2_pipeline.data.survey import survey_here
from re2_pipeline.root.folder import Root, check_connection
from re2_pipeline.root.history import History, unknown_history
from re2_pipeline.root.runs import RunRecord, new_run_id, open_run
from re2_pipeline.settings import Data, PipelineSettings
from re2_pipeline.training.device_check import check_devices
from re2_pipeline.training.starting_point import digest_of_init

if TYPE_CHECKING:
    from re2_pipeline.runners.launcher import Run

# Data of up to this size is read sooner than TFX is imported.
_BYTES_TO_CHECK_FIRST = 10 * 2**20


@contextmanager
def libraries_logged_to(path: Path) -> Iterator[None]:
    """An unexpected error becomes a sentence that names the log, which has its traceback."""
    # By descriptor, since C++ code and child processes write there directly.
    _flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with path.open("a") as log, open(saved[2], "w", closefd=False) as terminal:
        for descriptor in saved:
            os.dup2(log.fileno(), descriptor)
        console.file = terminal
        handler = logging.StreamHandler(log)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        logging.root.addHandler(handler)
        logging.root.setLevel(logging.INFO)
        try:
            yield
        except RE2Error:
            raise
        except Exception as error:
            traceback.print_exc()
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise RE2Error(f"The pipeline failed ({cause:.300}). The log is {path}.") from error
        finally:
            _flush()
            logging.root.removeHandler(handler)
            console.file = sys.stderr
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
    for original in saved.values():
        os.close(original)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


@shown()
def run_pipeline(settings: PipelineSettings, root: Root) -> RunRecord:
    """Does what `re2 pipeline run` does: trains a model, and pushes it if it passes the gate.

    Args:
        settings: The data, the model's settings and the gate's bars.
        root: Where the run keeps everything. It is made if it is new.

    Returns:
        The run's record. A refusal raises nothing: `refusal` says why nothing was pushed.

    Example:
        ```python
        run = run_pipeline(PipelineSettings(data=Data(train="pairs.tsv")), Root("runs/pairs"))
        print(run.state, run.version, run.refusal)
        ```
    """
    init = settings.init and storage.absolute_model(settings.init)
    settings = settings.model_copy(update={"data": _with_absolute_paths(settings), "init": init})
    run_id = new_run_id()
    with _recording_failure(root, run_id):
        if settings.tune and settings.devices.cluster().size > 1:
            raise UsageError(
                "The Tuner runs on one machine. Tune without TF_CONFIG: later runs on several "
                "machines keep the settings that it chose."
            )
        _check_small_data(settings, root)
        check_devices(settings.devices)
    with root.claimed():
        log = root.logs / f"{run_id}.log"
        say(f"Running TFX. The libraries' log is {log}")
        with libraries_logged_to(log):
            return _start(settings, root, run_id).launch_all()


def run_node(settings: PipelineSettings, root: Root, run_id: str, name: str) -> RunRecord:
    """Raises `RefusedError` at the node that refuses the data."""
    with root.claimed(wait=True):
        return _start(settings, root, run_id).launch(name)


def _start(settings: PipelineSettings, root: Root, run_id: str) -> "Run":
    # Or this process would take all of a GPU's memory from the Trainer's own.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _recording_failure(root, run_id):
        with long_lived_objects():
            check_connection(settings.metadata)
            from re2_pipeline.definition import build_pipeline
            from re2_pipeline.runners.launcher import Run

        return Run(build_pipeline(settings, root), root, run_id)


@contextmanager
def _recording_failure(root: Root, run_id: str) -> Iterator[None]:
    """So that the status shows a night that failed before any node began."""
    try:
        yield
    except RE2Error as error:
        with suppress(UsageError):  # there may be no root yet
            root.check_exists()
            open_run(root, run_id).model_copy(update={"error": str(error)}).save(root)
        raise


def _with_absolute_paths(settings: PipelineSettings) -> Data:
    paths = settings.data.model_dump(include={"train", "validation", "gate"}, exclude_none=True)
    return settings.data.model_copy(update={k: storage.absolute(v) for k, v in paths.items()})


def _check_small_data(settings: PipelineSettings, root: Root) -> None:
    """The components would find the same mistakes, but only after TFX has started."""
    data = settings.data
    if any(storage.is_uri(path or "") for path in (data.train, data.validation, data.gate)):
        return
    paths = [source.path for source in find_sources(data)]
    if sum(map(os.path.getsize, filter(os.path.isfile, paths))) > _BYTES_TO_CHECK_FIRST:
        return
    start = settings.init if GATE in survey_here(data, settings.config).carved else None
    if start and History(root).is_stranger(digest_of_init(start)):
        raise unknown_history(start)
