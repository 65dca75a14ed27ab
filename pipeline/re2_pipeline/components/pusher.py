"""Publishes a model that passed every check, as the root's next version."""

import os
from typing import ClassVar

from tfx.components.pusher import executor
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.errors import RefusedError
from re2_keras.model_folder.files import REPORT
from re2_pipeline.components.base import (
    Artifacts,
    CacheKeyDriver,
    Properties,
    export_uri,
    matcher_uri,
)
from re2_pipeline.components.data_gate import Findings
from re2_pipeline.components.resolver import Served
from re2_pipeline.components.serving_check import Probe
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root import releases
from re2_pipeline.root.folder import Root
from re2_pipeline.root.history import History, TrainedPairs
from re2_pipeline.root.runs import Push
from re2_pipeline.storage import fetched, names_in, read_record, write_record


class Executor(executor.Executor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        root, pushed = Root(properties["root"]), output_dict["pushed_model"][0]
        try:
            version, is_new = _push(
                root, {name: given[0].uri for name, given in input_dict.items()}
            )
        except RefusedError as refusal:
            self._MarkNotPushed(pushed)
            write_record(pushed.uri, Push(refusal=f"The model was refused: {refusal}."))
        else:
            self._MarkPushed(pushed, str(root.serving / str(version)), str(version))
            write_record(pushed.uri, Push(version=version, is_new=is_new))


def _push(root: Root, uris: dict[str, str]) -> tuple[int, bool]:
    verdict = read_record(uris["model_blessing"], Verdict)
    if check := read_record(uris["infra_blessing"], Probe).check:
        verdict = verdict.with_check(check)
    if not verdict.blessed:
        raise RefusedError(verdict.refusal())
    provenance = read_record(uris["findings"], Findings).provenance
    baseline = read_record(uris["baseline"], Served).release
    with fetched(matcher_uri(uris["model"])) as model, fetched(export_uri(uris["model"])) as export:
        # First, so that no model is ever served without its history.
        History(root).add(releases.model_digest(model), read_record(uris["findings"], TrainedPairs))
        judged_against = baseline.digest if baseline else None
        version, is_new = releases.push(root, model, export, provenance, verdict, judged_against)
    # TFX's cache may give a model that an earlier release trained, which has none there.
    if REPORT in names_in(uris["model"]):
        with fetched(os.path.join(uris["model"], REPORT)) as report:
            releases.keep_report(root, version, report)
    return version, is_new


class Driver(CacheKeyDriver):
    def cache_key(self, execution: ExecutionInfo) -> object:
        return execution.pipeline_run_id


class Spec(ComponentSpec):
    PARAMETERS: ClassVar = {"root": ExecutionParameter(type=str)}
    INPUTS: ClassVar = {
        "model": ChannelParameter(type=standard_artifacts.Model),
        "baseline": ChannelParameter(type=standard_artifacts.Model),
        "findings": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
        "model_blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
        "infra_blessing": ChannelParameter(type=standard_artifacts.InfraBlessing),
    }
    OUTPUTS: ClassVar = {"pushed_model": ChannelParameter(type=standard_artifacts.PushedModel)}


class Pusher(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(self, root: Root, **inputs: Channel) -> None:
        pushed_model = Channel(type=standard_artifacts.PushedModel)
        super().__init__(spec=Spec(root=str(root.path), pushed_model=pushed_model, **inputs))
