"""TFX's Tuner, with the library's tuning as its executor.

The stock executor tunes in its own process, where no strategy can be made any more, and it
gives the Trainer the best settings without the trials, which the report shows.
"""

import json
import os
from typing import Any

import keras_tuner
from tfx.components.trainer.fn_args_utils import get_common_fn_args
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import Channel, standard_artifacts, standard_component_specs

from re2_keras.model_folder.trials import Tuning
from re2_keras.training.tuning_options import TuningOptions
from re2_pipeline.components.base import Artifacts, Properties
from re2_pipeline.components.trainer import TUNING, job_fields
from re2_pipeline.storage import read_record, stored
from re2_pipeline.training.job import TuningJob, run_as_chief


class Executor(base_executor.BaseExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        arguments = get_common_fn_args(input_dict, properties)
        best, results = (
            output_dict[key][0].uri for key in ("best_hyperparameters", "tuner_results")
        )
        job = TuningJob(
            **job_fields(arguments),
            tensorboard=os.path.join(results, "tensorboard"),
            tune=arguments.custom_config["tune"],
            results=results,
        )
        run_as_chief(job)
        tuning = read_record(results, Tuning)
        chosen = keras_tuner.HyperParameters()
        chosen.values = dict(tuning.chosen.settings)
        _write(
            best, "best_hyperparameters.txt", chosen.get_config() | {TUNING: tuning.model_dump()}
        )
        rows = [
            {"trial_id": str(number), "score": trial.dev_metric, **trial.settings}
            for number, trial in enumerate(tuning.trials, 1)
        ]
        _write(results, "tuner_results.json", rows)


def _write(uri: str, name: str, content: object) -> None:
    with stored(uri) as folder:
        (folder / name).write_text(json.dumps(content), "utf-8")


class Tuner(base_component.BaseComponent):
    """`inputs` and `custom_config` are the Trainer's."""

    SPEC_CLASS = standard_component_specs.TunerSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, tune: TuningOptions, custom_config: dict[str, Any], **inputs: Any) -> None:
        spec = self.SPEC_CLASS(
            **inputs,
            custom_config=json.dumps(custom_config | {"tune": tune.model_dump()}),
            best_hyperparameters=Channel(type=standard_artifacts.HyperParameters),
            tuner_results=Channel(type=standard_artifacts.TunerResults),
        )
        super().__init__(spec=spec)
