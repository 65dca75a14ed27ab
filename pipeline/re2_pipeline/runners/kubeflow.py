"""Writes the pipeline for Kubeflow Pipelines: a container a TFX node, on one shared volume."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.json_format import MessageToDict
from kfp import dsl, kubernetes

from re2_keras.utils.files import atomic_file
from re2_pipeline.definition import build_pipeline
from re2_pipeline.root.folder import PASSWORD_VARIABLE, Root
from re2_pipeline.runners.container import pod_command
from re2_pipeline.runners.parameters import FOR_TUNER, TRAINER, TUNER, Pods, RunParameters
from re2_pipeline.settings import MODEL_NAME, PipelineSettings

_SECRET = {"password": PASSWORD_VARIABLE}


def compile_for_kubeflow(
    settings: PipelineSettings, defaults: RunParameters, root: Root, pods: Pods, output: Path
) -> None:
    nodes = build_pipeline(settings, root).components
    pods.check_trainer_is_among(node.id for node in nodes)
    by_run = {"config", "gate", "init", "warm_start", "tune"}
    fixed = settings.model_dump_json(exclude=by_run)
    declared = defaults.model_dump(exclude=None if settings.tune else set(FOR_TUNER))
    training = [node.id for node in nodes if node.id in (TUNER, TRAINER)]
    # Kubeflow fills in the run's id only where it is the whole value of an input.
    run = {"root": str(root.path), "run_id": dsl.PIPELINE_JOB_ID_PLACEHOLDER}

    def start(
        name: str, step: str, after: Iterable[dsl.PipelineTask], **inputs: Any
    ) -> dsl.PipelineTask:
        image = pods.image_of(name)
        task = _component(name, image, step, [*run, *inputs])(**run, **inputs)
        # Kubeflow's cache sees only the parameters, and would skip a run on new data.
        task.set_display_name(name).set_caching_options(False).after(*after)
        return kubernetes.mount_pvc(task, pods.volume, pods.mount)

    def judge(subject: str, after: Iterable[dsl.PipelineTask]) -> dsl.PipelineTask:
        """Two pods, since Kubeflow drops a failed pod's artifacts and retries any failure."""
        report = start(f"{subject} report", "report", after).set_retry(pods.retries)
        return start(f"{subject} accepted", "accept", [report])

    def graph(*values: Any) -> None:
        parameters = dict(zip(declared, values, strict=True))
        tasks: dict[str, dsl.PipelineTask] = {}
        for node in nodes:
            after = [tasks[name] for name in sorted(up.id for up in node.upstream_nodes)]
            if node.id in training[:1]:
                # So that no accelerator is hired for data that was refused.
                after = [judge("Data", after)]
            task = start(node.id, "node", after, node=node.id, fixed=fixed, **parameters)
            tasks[node.id] = task.set_retry(pods.retries, backoff_duration="30s")
            if settings.metadata:
                kubernetes.use_secret_as_env(task, pods.metadata_secret, _SECRET)
            if node.id in training:
                _equip(task, pods)
        judge("Model", [tasks[node.id] for node in nodes if not node.downstream_nodes])

    _declare(graph, [_text(name, value) for name, value in declared.items()])
    graph.__doc__ = _description(declared)
    pipeline: Any = dsl.pipeline(graph, name=MODEL_NAME)
    _allow_late_retries(pipeline.pipeline_spec)
    # As KFP's compiler does, but for its opening comment, out of which a line break would spill.
    documents = map(MessageToDict, (pipeline.pipeline_spec, pipeline.platform_spec))
    with atomic_file(output) as draft:
        draft.write_text(yaml.safe_dump_all(documents))


def _component(name: str, image: str, step: str, inputs: Sequence[str]) -> Any:
    outputs = {"verdict": dsl.Markdown, "metrics": dsl.Metrics} if step == "report" else {}

    def container(*placeholders: Any) -> dsl.ContainerSpec:
        # One JSON document, which Kubeflow itself encodes, holds every input.
        arguments = [step, dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER]
        if outputs:
            arguments.append(placeholders[len(inputs)].path)
        return dsl.ContainerSpec(image, pod_command(), arguments)

    container.__name__ = name
    artifacts = [_parameter(key, dsl.Output[kind]) for key, kind in outputs.items()]
    _declare(container, [*map(_text, inputs), *artifacts])
    return dsl.container_component(container)


def _equip(trainer: dsl.PipelineTask, pods: Pods) -> None:
    if pods.accelerators:
        resource = pods.accelerator or ("google.com/tpu" if pods.tpus else "nvidia.com/gpu")
        trainer.set_accelerator_type(resource).set_accelerator_limit(pods.accelerators)
        kubernetes.add_toleration(trainer, key=resource, operator="Exists", effect="NoSchedule")
    if pods.cpus:
        trainer.set_cpu_request(f"{round(pods.cpus * 1000)}m")
    if pods.memory:
        trainer.set_memory_request(f"{pods.memory}G").set_memory_limit(f"{pods.memory}G")
    for selector in pods.node_selector:
        kubernetes.add_node_selector(trainer, *selector.split("=", 1))


def _allow_late_retries(spec: Any) -> None:
    """KFP's SDK caps this at an hour, which Argo counts from the first attempt's start."""
    for task in spec.root.dag.tasks.values():
        if task.HasField("retry_policy"):
            task.retry_policy.backoff_max_duration.FromTimedelta(timedelta(days=7))


def _description(names: Iterable[str]) -> str:
    """In the form from which KFP takes each parameter's help."""
    fields = RunParameters.model_fields
    lines = "".join(f"    {name}: {fields[name].description}\n" for name in names)
    return f"Trains a text-pair matcher, and pushes it if it passes the gate.\n\nArgs:\n{lines}"


def _declare(function: Callable[..., Any], parameters: list[inspect.Parameter]) -> None:
    """KFP reads inputs and outputs from a signature, and ours are not known until now."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]


def _text(name: str, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return _parameter(name, str).replace(default=default)


def _parameter(name: str, kind: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=kind)
