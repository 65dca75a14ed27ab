"""What TFX's Trainer runs: the library's fit and export, on Transform's ids."""

import os
from typing import Any

from tfx.components.trainer.fn_args_utils import FnArgs

from re2_pipeline.components.base import matcher_uri
from re2_pipeline.training.job import Job, run_as_chief

# The key of the trials' record among the best hyperparameters.
TUNING = "tuning"


def run_fn(arguments: FnArgs) -> None:
    job = Job(
        **job_fields(arguments),
        tensorboard=arguments.model_run_dir,
        matcher=matcher_uri(os.path.dirname(arguments.serving_model_dir)),
        export=arguments.serving_model_dir,
        tuning=(arguments.hyperparameters or {}).get(TUNING),
    )
    run_as_chief(job)


def job_fields(arguments: FnArgs) -> dict[str, Any]:
    """Those that the Tuner's job has too."""
    return {
        "devices": arguments.custom_config["devices"],
        "untrained": matcher_uri(os.path.dirname(arguments.base_model)),
        "train_files": arguments.train_files,
        "dev_files": arguments.eval_files,
        "checkpoints": arguments.custom_config["checkpoints"],
    }
