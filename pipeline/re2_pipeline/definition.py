"""The one definition of the pipeline. Runners only launch it."""

import difflib
import os
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from apache_beam.options.pipeline_options import PipelineOptions

# Not `tfx.v1`, which spends seconds importing Google Cloud's clients.
from tfx.components import ExampleValidator, SchemaGen, StatisticsGen, Trainer
from tfx.dsl.components.base.base_node import BaseNode
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.trainer_pb2 import EvalArgs, TrainArgs

from re2_keras.data.pair import DEV, TRAIN
from re2_keras.errors import UsageError
from re2_pipeline.components.data_gate import DataGate
from re2_pipeline.components.evaluator import Evaluator
from re2_pipeline.components.example_gen import ExampleGen
from re2_pipeline.components.prepare import Prepare
from re2_pipeline.components.pusher import Pusher
from re2_pipeline.components.resolver import Resolver
from re2_pipeline.components.serving_check import ServingCheck
from re2_pipeline.components.transform import Transform
from re2_pipeline.components.tuner import Tuner
from re2_pipeline.root.folder import Root, connection_config
from re2_pipeline.settings import MODEL_NAME, PipelineSettings

_BEAM_DEFAULTS = {
    # Beam's default runner downloads a binary.
    "--runner": "apache_beam.runners.portability.fn_api_runner.FnApiRunner",
    # Naming any image stops TFX from packaging itself anew for each component.
    "--sdk_container_image": "unused",
}

Extension = Callable[[Mapping[str, BaseNode]], Iterable[BaseNode]]


def create_pipeline(
    settings: PipelineSettings, root: Root, extend: Extension | None = None
) -> Pipeline:
    """Returns the TFX pipeline, for a factory to extend or for a TFX runner of your own.

    Args:
        settings: The data, the model's settings and the gate's bars.
        root: Where its runs keep everything.
        extend: Takes the nodes by name, and returns components of your own to add.

    Example:
        ```python
        def factory(settings, root):
            def extend(nodes):
                return [Announce(pushed=nodes["Pusher"].outputs["pushed_model"])]

            return create_pipeline(settings, root, extend)
        ```
    """
    nodes = _nodes(settings, root)
    if extend is not None:
        nodes += extend({node.id: node for node in nodes})
    return Pipeline(
        pipeline_name=MODEL_NAME,
        pipeline_root=settings.artifacts or str(root.artifacts),
        components=nodes,
        metadata_connection_config=connection_config(settings.metadata, root),
        beam_pipeline_args=beam_arguments(settings.beam),
        enable_cache=settings.cache,
    )


def build_pipeline(settings: PipelineSettings, root: Root) -> Pipeline:
    """Ours, or what the user's factory makes of it."""
    if settings.factory is None:
        return create_pipeline(settings, root)
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        factory = pkgutil.resolve_name(settings.factory)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"--factory takes MODULE:FUNCTION, and cannot load it: {error}.") from None
    if not (callable(factory) and isinstance(pipeline := factory(settings, root), Pipeline)):
        raise UsageError(f"{settings.factory} must take (settings, root) and return a pipeline.")
    return pipeline


def beam_arguments(given: Sequence[str]) -> list[str]:
    known = {f"--{name}" for name in PipelineOptions([]).get_all_options()}
    names = {argument.partition("=")[0] for argument in given}
    if stray := sorted(name for name in names if not name.startswith("--")):
        raise UsageError(f"--beam takes Beam's options as --NAME=VALUE, unlike {stray[0]!r}.")
    # A runner has options that Beam does not declare, but the local one would ignore a typo.
    if "--runner" not in names and (unknown := sorted(names - known)):
        close = difflib.get_close_matches(unknown[0], known, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise UsageError(f"Beam has no option {unknown[0]}.{hint}")
    defaults = (f"{name}={value}" for name, value in _BEAM_DEFAULTS.items() if name not in names)
    return [*defaults, *given]


def _nodes(settings: PipelineSettings, root: Root) -> list[BaseNode]:
    example_gen = ExampleGen(settings.data, settings.config)
    examples = example_gen.outputs["examples"]
    statistics = StatisticsGen(examples=examples)
    schema = SchemaGen(statistics=statistics.outputs["statistics"])
    validator = ExampleValidator(
        statistics=statistics.outputs["statistics"], schema=schema.outputs["schema"]
    )
    resolver = Resolver(root)
    resolver.add_upstream_node(validator)
    served = resolver.outputs["model"]
    prepare = Prepare(examples, settings, root)
    prepare.add_upstream_node(resolver)
    untrained = prepare.outputs["model"]
    data_gate = DataGate(
        settings,
        root,
        examples=examples,
        anomalies=validator.outputs["anomalies"],
        model=untrained,
        served=served,
    )
    transform = Transform(examples, schema.outputs["schema"], untrained)
    transform.add_upstream_node(data_gate)
    training = {
        "examples": transform.outputs["transformed_examples"],
        "transform_graph": transform.outputs["transform_graph"],
        "base_model": untrained,
        "train_args": TrainArgs(splits=[TRAIN]),
        "eval_args": EvalArgs(splits=[DEV]),
        "custom_config": {
            "devices": settings.devices.model_dump(),
            "checkpoints": str(root.checkpoints),
        },
    }
    tuner = Tuner(settings.tune, **training) if settings.tune else None
    trainer = Trainer(
        run_fn="re2_pipeline.components.trainer.run_fn",
        hyperparameters=tuner.outputs["best_hyperparameters"] if tuner else None,
        **training,
    )
    model = trainer.outputs["model"]
    evaluator = Evaluator(data_gate.outputs["unseen"], examples, model, served, settings.gate)
    serving_check = ServingCheck(examples, model, evaluator.outputs["blessing"])
    pusher = Pusher(
        model=model,
        baseline=served,
        findings=data_gate.outputs["findings"],
        model_blessing=evaluator.outputs["blessing"],
        infra_blessing=serving_check.outputs["blessing"],
        root=root,
    )
    return [
        *(example_gen, statistics, schema, validator, resolver, prepare, data_gate),
        *(transform, *filter(None, [tuner]), trainer, evaluator, serving_check, pusher),
    ]
