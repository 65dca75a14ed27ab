"""What a pod runs: `python -m re2_pipeline.runners.container --build=DIGEST STEP ARGUMENTS...`."""

import json
import math
import runpy
import sys
import textwrap
from collections.abc import Callable
from typing import Any

from re2_keras.errors import RE2Error, RefusedError, UsageError
from re2_keras.utils.console import printable, say, shown
from re2_keras.utils.files import atomic_file
from re2_pipeline.environment.managed import build_digest
from re2_pipeline.root.folder import Root
from re2_pipeline.root.runs import Push, RunRecord, open_run
from re2_pipeline.runners.local import run_node
from re2_pipeline.runners.parameters import OLDEST_KUBEFLOW, TUNER, RunParameters
from re2_pipeline.settings import PipelineSettings
from re2_pipeline.storage import read_record

_BUILD_FLAG = "--build="
_TFX_ENTRY_POINT = "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"
_PUSHER = "re2_pipeline.components.pusher.Executor"


def pod_command() -> list[str]:
    return ["python", "-P", "-m", "re2_pipeline.runners.container", _BUILD_FLAG + _this_build()]


def run_step(build: str, *arguments: str) -> None:
    """Steps and their inputs may change with any release, so only this one's are taken."""
    if build != _BUILD_FLAG + _this_build():
        is_named = build.startswith(_BUILD_FLAG)
        compiler = f"build {build.removeprefix(_BUILD_FLAG)}" if is_named else "an earlier release"
        raise UsageError(
            f"This pipeline was compiled by {compiler} of re2-keras, and the image has build "
            f"{_this_build()}. Run `re2 pipeline compile` again with the image's re2-keras."
        )
    _STEPS[arguments[0]](*arguments[1:])


def _this_build() -> str:
    # Not the engine's binary, which differs with the machine that built it.
    return build_digest("*.py")


def node(executor_input: str) -> None:
    """A refusal is left for `accept` to raise, so that it is reported and not retried."""
    inputs = _inputs(executor_input)
    root, run_id, name = Root(inputs.pop("root")), inputs.pop("run_id"), inputs.pop("node")
    fixed = PipelineSettings.model_validate_json(inputs.pop("fixed"))
    settings = RunParameters.of(inputs).applied_to(fixed)
    record = open_run(root, run_id)
    if record.refusal and record.verdict is None:
        say(f"{name} is skipped, since the data was refused.")
        return
    if name == TUNER and not settings.tune:
        say(f"{name} is skipped, since the run parameter `tune` is empty.")
        return
    try:
        run_node(settings, root, run_id, name)
    except RefusedError as refusal:
        if not open_run(root, run_id).refusal:
            raise
        say(str(refusal))


def report(executor_input: str, page: str) -> None:
    record = _record(executor_input)
    output = {"artifacts": {"metrics": {"artifacts": [{"metadata": _metrics(record)}]}}}
    output_file = json.loads(executor_input)["outputs"]["outputFile"]
    for path, text in ((page, _markdown(record)), (output_file, json.dumps(output))):
        with atomic_file(path) as draft:
            draft.write_text(text, "utf-8")
    say(_markdown(record))


def accept(executor_input: str) -> None:
    record = _record(executor_input)
    if record.refusal:
        raise RefusedError(record.refusal)
    say(_outcome(record))


def vertex(root: str, *arguments: str) -> None:
    """TFX's own entry point, which neither makes our root nor fails when nothing is pushed."""
    with Root(root).claimed(wait=True):
        pass
    sys.argv = [_TFX_ENTRY_POINT, *arguments]
    try:
        runpy.run_module(_TFX_ENTRY_POINT, run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
    executor_input = arguments[arguments.index("--json_serialized_invocation_args") + 1]
    if arguments[arguments.index("--executor_class_path") + 1] == _PUSHER:
        (pushed,) = json.loads(executor_input)["outputs"]["artifacts"]["pushed_model"]["artifacts"]
        if refusal := read_record(pushed["uri"], Push).refusal:
            raise RefusedError(refusal)


def _outcome(record: RunRecord) -> str:
    if record.refusal:
        return record.refusal
    if record.version is None:
        return "Nothing has been refused so far."
    if record.is_new:
        return f"Pushed version {record.version}."
    return f"Version {record.version} is this model already, so nothing was pushed."


def _markdown(record: RunRecord) -> str:
    title = "Accepted" if record.state == "unfinished" else record.state.capitalize()
    sections = {
        f"# {title}": _outcome(record),
        "## Gate": record.verdict.describe() if record.verdict else "",
        "## Anomalies": "\n".join(f"{a.kind}: {a.description}" for a in record.anomalies),
        "## Data": "\n".join(record.data.notes) if record.data else "",
    }
    # As code, because labels and file names are the user's text and must not become markup.
    return "\n".join(
        f"{heading}\n\n{textwrap.indent(printable(text), '    ')}\n"
        for heading, text in sections.items()
        if text
    )


def _metrics(record: RunRecord) -> dict[str, float]:
    values: dict[str, float | None] = {
        "pairs": sum(file.pairs for file in record.data.files) if record.data else None,
        "anomalies": len(record.anomalies),
        "version": record.version,
    }
    if verdict := record.verdict:
        overlap = verdict.word_overlap
        values |= {
            verdict.metric: verdict.value,
            f"baseline_{verdict.metric}": verdict.baseline,
            f"word_overlap_{verdict.metric}": overlap.value if overlap else None,
            "floor": next((check.needs for check in verdict.checks if check.name == "floor"), None),
            "gate_pairs": verdict.examples,
            "blessed": int(verdict.blessed),
        }
    return {name: x for name, x in values.items() if x is not None and math.isfinite(x)}


def _inputs(executor_input: str) -> dict[str, Any]:
    inputs = json.loads(executor_input)["inputs"]["parameterValues"]
    if "{{" in inputs["run_id"]:
        raise UsageError(
            "Kubeflow Pipelines did not fill in the run's id, so runs would share one record. "
            f"Upgrade it to {OLDEST_KUBEFLOW} or later."
        )
    return inputs


def _record(executor_input: str) -> RunRecord:
    inputs = _inputs(executor_input)
    root = Root(inputs["root"])
    root.check_exists()
    return open_run(root, inputs["run_id"])


_STEPS: dict[str, Callable[..., None]] = {
    "node": node,
    "report": report,
    "accept": accept,
    "vertex": vertex,
}

if __name__ == "__main__":
    with shown():
        try:
            run_step(*sys.argv[1:])
        except RE2Error as error:
            say(f"Error: {error}")
            sys.exit(error.exit_status)
