"""Launches a TFX pipeline's nodes in this process, one at a time, and keeps the run's record."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from ml_metadata.proto.metadata_store_pb2 import Execution
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration.local import runner_utils
from tfx.orchestration.metadata import Metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable import launcher, outputs_utils, runtime_parameter_utils
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.orchestration.portable.mlmd import execution_lib

from re2_keras.errors import RE2Error, UsageError
from re2_keras.utils.console import say
from re2_pipeline.components.data_gate import Findings
from re2_pipeline.components.serving_check import Probe
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.gate.anomalies import DataRefusedError
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root.folder import Root
from re2_pipeline.root.runs import Push, RunRecord, Step, open_run
from re2_pipeline.storage import read_record


class Launched(NamedTuple):
    """`outputs` has the URI of each output."""

    step: Step
    outputs: dict[str, str]


class _Launcher(launcher.Launcher):
    def _run_executor(self, execution_info: ExecutionInfo) -> Any:
        # Folders are named by execution ids, which start again with new or restored metadata.
        outputs_utils.make_output_dirs(execution_info.output_dict)  # or removing them fails
        outputs_utils.remove_output_dirs(execution_info.output_dict)
        return super()._run_executor(execution_info)


class NodeLauncher:
    """`names` lists the nodes in an order in which they can run."""

    def __init__(self, pipeline: Pipeline, run_id: str) -> None:
        self._connection = pipeline.metadata_connection_config
        self._compiled = compiler.Compiler().compile(pipeline)
        runtime_parameter_utils.substitute_runtime_parameter(
            self._compiled, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: run_id}
        )
        nodes = (entry.pipeline_node for entry in self._compiled.nodes)
        self._nodes = {node.node_info.id: node for node in nodes}
        self.names = list(self._nodes)

    def launch(self, name: str) -> Launched:
        if name not in self._nodes:
            raise UsageError(f"The pipeline has no node {name!r}. It has {', '.join(self.names)}.")
        started = time.monotonic()
        deployment = runner_utils.extract_local_deployment_config(self._compiled)
        launched = _Launcher(
            pipeline_node=self._nodes[name],
            mlmd_connection=Metadata(self._connection),
            pipeline_info=self._compiled.pipeline_info,
            pipeline_runtime_spec=self._compiled.runtime_spec,
            executor_spec=runner_utils.extract_executor_spec(deployment, name),
            custom_driver_spec=runner_utils.extract_custom_driver_spec(deployment, name),
        ).launch()
        cached, outputs = self._outcome(name, launched.execution_id)
        step = Step(seconds=round(time.monotonic() - started, 1), cached=cached)
        say(f"{name:<18}{step.seconds:6.1f} s{'  cached' if cached else ''}")
        return Launched(step, outputs)

    def _outcome(self, name: str, execution_id: int | None) -> tuple[bool, dict[str, str]]:
        if execution_id is None:  # skipped by a condition
            return False, {}
        with Metadata(self._connection) as metadata:
            (execution,) = metadata.store.get_executions_by_id([execution_id])
            # The Launcher only logs that it found no inputs.
            if not execution_lib.is_execution_successful(execution):
                raise RE2Error(f"{name} found no inputs: the nodes before it have not run.")
            outputs = execution_lib.get_output_artifacts(metadata, execution_id)
        uris = {key: artifacts[0].uri for key, artifacts in outputs.items()}
        return execution.last_known_state == Execution.CACHED, uris


class Run:
    """Launches nodes, and saves the run's record before and after each."""

    def __init__(self, pipeline: Pipeline, root: Root, run_id: str) -> None:
        self._record = open_run(root, run_id)
        self._root, self._launcher = root, NodeLauncher(pipeline, run_id)

    def launch_all(self) -> RunRecord:
        with suppress(DataRefusedError):
            for name in self._launcher.names:
                self.launch(name)
        return self._record

    def launch(self, name: str) -> RunRecord:
        record = self._record
        record.error = None
        record.save(self._root)
        try:
            record.steps[name], outputs = self._launcher.launch(name)
            record.artifacts = sorted({*record.artifacts, *outputs.values()})
            self._take_note(name, outputs)
        except DataRefusedError as refusal:
            record.anomalies, record.refusal = refusal.anomalies, str(refusal)
            raise
        except Exception as error:
            record.error = f"{name}: {str(error).strip() or type(error).__name__}"[:500]
            raise
        finally:
            record.save(self._root)
        return record

    def _take_note(self, name: str, outputs: dict[str, str]) -> None:
        record = self._record
        if name == "ExampleGen":
            record.data = read_record(outputs["examples"], DataSummary)
            say("\n".join(record.data.notes))
        elif name == "DataGate":
            findings = read_record(outputs["findings"], Findings)
            record.anomalies = findings.allowed
            for note in findings.notes:
                say(note)
                if record.data and note not in record.data.notes:  # a pod may be retried
                    record.data.notes.append(note)
            for anomaly in record.anomalies:
                say(f"Allowed, {anomaly.kind}: {anomaly.description}")
        elif name == "Evaluator":
            record.verdict = read_record(outputs["blessing"], Verdict)
        elif name == "ServingCheck" and record.verdict:
            if check := read_record(outputs["blessing"], Probe).check:
                record.verdict = record.verdict.with_check(check)
        elif name == "Pusher":
            push = read_record(outputs["pushed_model"], Push)
            record.version, record.is_new, record.refusal = push.version, push.is_new, push.refusal
