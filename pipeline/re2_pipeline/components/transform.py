"""TFX's Transform with one more input: the untrained model, whose tokenizer it runs in Beam."""

import json
from typing import Any, ClassVar

import tensorflow as tf
from tfx.components.transform import executor
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.proto import transform_pb2
from tfx.types import Channel, standard_artifacts, standard_component_specs
from tfx.types.component_spec import ChannelParameter

from re2_keras.data.pair import DEV, EXAMPLE_FIELDS, TRAIN
from re2_keras.text.tokenizer import Tokenizer
from re2_pipeline.components.base import Artifacts, Properties, matcher_uri
from re2_pipeline.storage import fetched


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, str]) -> dict[str, Any]:
    # Traced on Beam's workers too, which cannot see what the driver has fetched.
    with fetched(custom_config["matcher"]) as folder:
        tokenizer = Tokenizer.from_preset(folder)
    pair = {name: inputs[name][:, 0] for name in EXAMPLE_FIELDS}
    return pair | {
        f"ids_{side}": tf.cast(tokenizer.ragged(pair[f"text_{side}"]), tf.int64) for side in "ab"
    }


class Executor(executor.Executor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        custom_config = json.dumps({"matcher": matcher_uri(input_dict["model"][0].uri)})
        super().Do(input_dict, output_dict, properties | {"custom_config": custom_config})


class Spec(standard_component_specs.TransformSpec):
    INPUTS: ClassVar = standard_component_specs.TransformSpec.INPUTS | {
        "model": ChannelParameter(type=standard_artifacts.Model)
    }


class Transform(base_beam_component.BaseBeamComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(self, examples: Channel, schema: Channel, model: Channel) -> None:
        spec = Spec(
            examples=examples,
            schema=schema,
            model=model,
            preprocessing_fn=f"{__name__}.preprocessing_fn",
            # The gate is judged from raw text, through the export.
            splits_config=transform_pb2.SplitsConfig(analyze=[TRAIN], transform=[TRAIN, DEV]),
            disable_statistics=1,
            transform_graph=Channel(type=standard_artifacts.TransformGraph),
            transformed_examples=Channel(type=standard_artifacts.Examples),
        )
        super().__init__(spec=spec)
