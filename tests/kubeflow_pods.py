"""Runs a compiled pipeline's containers as processes, by the rules of KFP's driver and launcher."""

import graphlib
import os
import subprocess
import uuid
from dataclasses import dataclass, field

import yaml
from google.protobuf.json_format import MessageToDict, MessageToJson, Parse, ParseDict
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec import pipeline_spec_pb2 as pb

from tests.forks import TFX, forked_python


class Compiled:
    """Parsing is strict: a field that KFP's schema lacks is an error."""

    def __init__(self, file):
        spec, *platform = yaml.safe_load_all(file.read_text())
        self.spec = ParseDict(spec, pb.PipelineSpec())
        self.tasks = self.spec.root.dag.tasks
        self._deployment = ParseDict(spec["deploymentSpec"], pb.PipelineDeploymentConfig())
        self._platform = ParseDict(platform[0] if platform else {}, pb.PlatformSpec())

    def component(self, name):
        return self.spec.components[self.tasks[name].component_ref.name]

    def container(self, name):
        return self._deployment.executors[self.component(name).executor_label].container

    def kubernetes(self, name):
        executors = self._platform.platforms["kubernetes"].deployment_spec.executors
        config = MessageToDict(executors[self.component(name).executor_label])
        return ParseDict(config, KubernetesExecutorConfig())

    def order(self):
        needs = {name: list(task.dependent_tasks) for name, task in self.tasks.items()}
        return list(graphlib.TopologicalSorter(needs).static_order())


@dataclass
class Pod:
    """A failed pod has no artifacts, as the launcher uploads none."""

    status: int
    attempts: int
    log: str
    artifacts: dict = field(default_factory=dict)


class ClusterRun:
    def __init__(self, compiled, scratch, parameters=None, secrets=None, run_id=None):
        self.compiled, self.id, self.pods = compiled, run_id or str(uuid.uuid4()), {}
        self._scratch, self._secrets = scratch / self.id, secrets or {}
        declared = compiled.spec.root.input_definitions.parameters
        assert set(parameters or {}) <= set(declared)
        defaults = {name: MessageToDict(one.default_value) for name, one in declared.items()}
        self._parameters = defaults | (parameters or {})

    def run(self):
        for name in self.compiled.order():
            upstream = map(self.pods.get, self.compiled.tasks[name].dependent_tasks)
            if all(pod and pod.status == 0 for pod in upstream):
                self.pods[name] = self.run_pod(name)
        return self

    def run_from(self, first):
        """The last pods of a run whose earlier nodes have done their work."""
        order = self.compiled.order()
        for name in order[order.index(first) :]:
            self.pods[name] = self.run_pod(name)
        return self

    @property
    def failures(self):
        return {name: pod.log[-3000:] for name, pod in self.pods.items() if pod.status}

    def run_pod(self, name):
        # Nothing but the volume passes from one pod to the next.
        home = self._scratch / name
        home.mkdir(parents=True, exist_ok=True)
        given = self._executor_input(name, home)
        command = self._command(name, given)
        environment = os.environ | self._secret_variables(name) | {"HF_HUB_OFFLINE": "1"}
        attempts = 0
        while True:
            attempts += 1
            process = subprocess.run(
                command, cwd=home, env=environment, capture_output=True, text=True, timeout=900
            )
            if process.returncode == 0:
                return Pod(0, attempts, process.stderr, _outputs(given, home))
            if attempts > self.compiled.tasks[name].retry_policy.max_retry_count:
                return Pod(process.returncode, attempts, process.stderr)

    def _executor_input(self, name, home):
        given, task = pb.ExecutorInput(), self.compiled.tasks[name]
        component = self.compiled.component(name)
        assert set(task.inputs.parameters) == set(component.input_definitions.parameters)
        for key, source in task.inputs.parameters.items():
            if source.component_input_parameter:
                value = self._parameters[source.component_input_parameter]
            else:
                value = MessageToDict(source.runtime_value.constant)
                value = self.id if value == "{{$.pipeline_job_uuid}}" else value
            ParseDict(value, given.inputs.parameter_values[key])
        for key, source in task.inputs.artifacts.items():
            made = source.task_output_artifact
            artifact = self.pods[made.producer_task].artifacts[made.output_artifact_key]
            given.inputs.artifacts[key].artifacts.append(artifact)
        for key, output in component.output_definitions.artifacts.items():
            given.outputs.artifacts[key].artifacts.add(
                name=f"{self.id}/{name}/{key}", uri=str(home / key), type=output.artifact_type
            )
        given.outputs.output_file = str(home / "output_metadata.json")
        return given

    def _command(self, name, given):
        container = self.compiled.container(name)
        placeholders = {"{{$}}": MessageToJson(given, indent=None)} | {
            f"{{{{$.outputs.artifacts['{key}'].path}}}}": one.artifacts[0].uri
            for key, one in given.outputs.artifacts.items()
        }
        program, *arguments = [*container.command, *container.args]
        assert program == "python"
        assert not [one for one in arguments if "{{$" in one and one not in placeholders]
        return [forked_python(TFX), *(placeholders.get(one, one) for one in arguments)]

    def _secret_variables(self, name):
        return {
            mapping.env_var: self._secrets[secret.secret_name][mapping.secret_key]
            for secret in self.compiled.kubernetes(name).secret_as_env
            for mapping in secret.key_to_env
        }


def _outputs(given, home):
    file = home / "output_metadata.json"
    written = Parse(file.read_text() if file.exists() else "{}", pb.ExecutorOutput())
    artifacts = {key: one.artifacts[0] for key, one in given.outputs.artifacts.items()}
    for key, one in written.artifacts.items():
        artifacts[key].metadata.MergeFrom(one.artifacts[0].metadata)
    return artifacts
