"""What TFX's Trainer runs: the library's fit and export, on Transform's ids."""

import os

from tfx.components.trainer.fn_args_utils import FnArgs

from re2_keras.errors import UsageError
from re2_keras.training.distribution import distribution_for
from re2_pipeline.components.base import matcher_uri
from re2_pipeline.training.job import Job, run_in_child


def run_fn(arguments: FnArgs) -> None:
    job = Job(
        devices=arguments.custom_config["devices"],
        untrained=matcher_uri(os.path.dirname(arguments.base_model)),
        train_files=arguments.train_files,
        dev_files=arguments.eval_files,
        checkpoints=arguments.custom_config["checkpoints"],
        tensorboard=arguments.model_run_dir,
        matcher=matcher_uri(os.path.dirname(arguments.serving_model_dir)),
        export=arguments.serving_model_dir,
    )
    cluster = job.devices.cluster()
    if not cluster.is_chief:
        raise UsageError("By TF_CONFIG this is not the chief. Run `re2 pipeline worker` here.")
    if cluster.size == 1 and job.devices.strategy in ("auto", "one-device"):
        job.run(distribution_for(job.devices))
    else:
        run_in_child(job)
