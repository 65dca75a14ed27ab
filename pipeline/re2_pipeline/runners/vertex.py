"""Writes the pipeline for Vertex AI, with TFX's own compiler."""

from pathlib import Path
from typing import Any

import yaml
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as runner

from re2_keras.utils.files import atomic_file
from re2_pipeline.definition import build_pipeline
from re2_pipeline.root.folder import Root
from re2_pipeline.runners.container import pod_command
from re2_pipeline.runners.parameters import TRAINER, TUNER, Pods
from re2_pipeline.settings import PipelineSettings

_Resources = PipelineDeploymentConfig.PipelineContainerSpec.ResourceSpec


def compile_for_vertex(settings: PipelineSettings, root: Root, pods: Pods, output: Path) -> None:
    artifacts = settings.artifacts or str(root.artifacts).replace("/gcs/", "gs://", 1)
    pipeline = build_pipeline(settings.model_copy(update={"artifacts": artifacts}), root)
    # Vertex runs no drivers, so its cache would not notice new data or a new served model.
    pipeline.enable_cache = False
    pods.check_trainer_is_among(node.id for node in pipeline.components)
    for node in pipeline.components:
        if node.id in (TUNER, TRAINER):
            node.with_platform_config(_resources(pods))
    config = runner.KubeflowV2DagRunnerConfig(
        default_image={node.id: pods.image_of(node.id) for node in pipeline.components},
        default_commands=[*pod_command(), "vertex", str(root.path)],
        use_pipeline_spec_2_1=True,
    )
    job = runner.KubeflowV2DagRunner(config).run(pipeline, write_out=False)
    with atomic_file(output) as draft:
        draft.write_text(yaml.safe_dump(job["pipelineSpec"] | {"defaultPipelineRoot": artifacts}))


def _resources(pods: Pods) -> Any:
    resources = _Resources(cpu_limit=pods.cpus, memory_limit=pods.memory)
    if pods.accelerators:
        resources.accelerator.type = pods.accelerator
        resources.accelerator.count = pods.accelerators
    return resources
