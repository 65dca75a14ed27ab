"""Loads a blessed export in a fresh process, and holds its answers against the model's."""

import json
import signal
import subprocess
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import ClassVar

import numpy as np
from tfx.components.util.model_utils import is_model_blessed
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Settings
from re2_keras.data.pair import GATE, Pair, unzip_texts
from re2_keras.errors import RE2Error
from re2_keras.inference.predictor import Predictor
from re2_keras.inference.trained_model import load_trained_model
from re2_pipeline.components.base import Artifacts, Properties, Records, export_uri, matcher_uri
from re2_pipeline.gate.checks import Check
from re2_pipeline.storage import fetched, write_record

_PAIRS = 64
_MOST_DIFFERENCE = 1e-3
_SECONDS = 900
_HARD_PAIRS = (Pair("", ""), Pair("怎么reset我的密码？", "word " * 5000))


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


def check_export(model: Path, export: Path, pairs: Sequence[Pair]) -> Check:
    texts_a, texts_b = unzip_texts([*pairs, *_HARD_PAIRS])
    expected = Predictor(load_trained_model(model)).outputs(texts_a, texts_b)
    output = "probabilities" if "probabilities" in expected else "score"
    try:
        probe = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("export_probe.py"), export, output],
            input=json.dumps({"text_a": texts_a, "text_b": texts_b}),
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RE2Error(f"The export did not answer in {_SECONDS} seconds. Run again.") from None
    # The machine's fault, as when it is out of memory, so no verdict on the model is cached.
    if probe.returncode == -signal.SIGKILL:
        raise RE2Error("The process that loaded the export was killed. Run again.")
    if probe.returncode:
        print(probe.stderr, file=sys.stderr)
        cause = probe.stdout.strip() or f"exit status {probe.returncode}"
        return _check(None, f"a fresh process could not run the export ({cause:.300})")
    answers = np.array(list(json.loads(probe.stdout).values()))
    if not np.isfinite(answers).all():
        return _check(None, "the export's answers are not all finite")
    difference = np.abs(answers - expected[output]).max() / max(1, np.abs(expected[output]).max())
    return _check(float(difference), "between the export in a fresh process and the model")


def _check(difference: float | None, reason: str) -> Check:
    return Check(
        name="serving",
        metric="difference",
        value=difference,
        needs=_MOST_DIFFERENCE,
        at_most=True,
        reason=reason,
        passed=difference is not None and difference <= _MOST_DIFFERENCE,
    )
