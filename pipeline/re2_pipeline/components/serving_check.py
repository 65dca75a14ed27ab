"""Gives a blessed export the serving check, on some of the gate's pairs."""

from itertools import islice
from typing import ClassVar

from tfx.components.util.model_utils import is_model_blessed
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Settings
from re2_keras.data.pair import GATE
from re2_pipeline.components.base import Artifacts, Properties, Records, export_uri, matcher_uri
from re2_pipeline.gate.checks import Check
from re2_pipeline.gate.serving import check_export
from re2_pipeline.storage import fetched, write_record

_PAIRS = 64


class Probe(Settings):
    """A model that the Evaluator refused is not loaded, and so has no check."""

    check: Check | None


class Executor(base_executor.BaseExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        check, uri = None, input_dict["model"][0].uri
        if is_model_blessed(input_dict["model_blessing"][0]):
            pairs = list(islice(Records.of(input_dict["examples"], GATE), _PAIRS))
            with fetched(matcher_uri(uri)) as model, fetched(export_uri(uri)) as export:
                check = check_export(model, export, pairs)
        blessing = output_dict["blessing"][0]
        blessing.set_int_custom_property("blessed", int(check is not None and check.passed))
        write_record(blessing.uri, Probe(check=check))


class Spec(ComponentSpec):
    PARAMETERS: ClassVar[dict[str, ExecutionParameter]] = {}
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
        "model_blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
    }
    OUTPUTS: ClassVar = {"blessing": ChannelParameter(type=standard_artifacts.InfraBlessing)}


class ServingCheck(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, examples: Channel, model: Channel, model_blessing: Channel) -> None:
        blessing = Channel(type=standard_artifacts.InfraBlessing)
        spec = Spec(
            examples=examples, model=model, model_blessing=model_blessing, blessing=blessing
        )
        super().__init__(spec=spec)
