"""What `re2 pipeline compile` wrote, which a cluster goes on running with a newer image."""

import json
import pkgutil

import pytest
import yaml
from google.protobuf.json_format import MessageToDict
from tfx.dsl.components.base.base_executor import BaseExecutor

from re2_keras.config import Config, Devices, resolve_config
from re2_pipeline import Data, Gate, PipelineSettings, Root, create_pipeline
from re2_pipeline.root.releases import read_release
from re2_pipeline.root.runs import all_runs
from re2_pipeline.runners import container
from tests.kubeflow_pods import ClusterRun, Compiled
from tests.released.stored import FORMAT1, MOUNT
from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.slow


def compiled(runner, volume):
    """With the copy of the volume in place of the one that it was compiled for."""
    text = (FORMAT1 / "pipeline" / f"{runner}.yaml").read_text()
    documents = json.dumps(list(yaml.safe_load_all(text))).replace(MOUNT, str(volume))
    (volume / "pipeline.yaml").write_text(yaml.safe_dump_all(json.loads(documents)))
    return Compiled(volume / "pipeline.yaml")


@pytest.fixture
def settings(volume):
    """Those of the command that compiled both files."""
    return PipelineSettings(
        data=Data(train=str(volume / "spans"), window=2),
        config=resolve_config(volume / "tiny.yaml"),
        gate=Gate(floor=0.5, tolerance=0.05),
    )


def constants(task):
    given = task.inputs.parameters.items()
    return {
        name: MessageToDict(source.runtime_value.constant)
        for name, source in given
        if source.HasField("runtime_value")
    }


def nodes_of(settings, root):
    return {node.id: node for node in create_pipeline(settings, root).components}


def test_kubeflows_pods_are_told_the_same_settings_in_an_order_that_works(
    volume, settings, monkeypatch
):
    pipeline, root, launched = compiled("kubeflow", volume), Root(volume / "root"), {}
    declared = pipeline.spec.root.input_definitions.parameters
    defaults = {name: MessageToDict(one.default_value) for name, one in declared.items()}

    def note(settings, root, run_id, name):
        launched[name] = settings, root.path

    monkeypatch.setattr(container, "run_node", note)
    for name in pipeline.order():
        pod = pipeline.container(name)
        assert tuple(pod.command) == container.ENTRY_POINT
        if pod.args[0] == "node":
            inputs = defaults | constants(pipeline.tasks[name]) | {"run_id": "1"}
            container.node(json.dumps({"inputs": {"parameterValues": inputs}}))

    nodes, order = nodes_of(settings, root), list(launched)
    assert launched == dict.fromkeys(nodes, (settings, root.path))
    for place, name in enumerate(order):
        assert {earlier.id for earlier in nodes[name].upstream_nodes} <= set(order[:place])


def test_kubeflows_last_pods_report_on_a_stored_run(volume, tmp_path):
    run = ClusterRun(compiled("kubeflow", volume), tmp_path)
    run.id = all_runs(Root(volume / "root"))[-1].id
    report, accept = run.run_pod("model-report"), run.run_pod("model-accepted")
    assert (report.status, accept.status) == (0, 0), report.log + accept.log
    assert report.artifacts["metrics"].metadata["version"] == 2
    assert "Pushed version 2." in accept.log


def test_vertexs_executors_exist_and_take_what_they_are_given(volume, settings):
    pipeline, nodes = compiled("vertex", volume), nodes_of(settings, Root(volume / "root"))
    assert set(pipeline.tasks) == set(nodes)
    for name, task in pipeline.tasks.items():
        pod, node = pipeline.container(name), nodes[name]
        assert tuple(pod.command) == (*container.ENTRY_POINT, "vertex", str(volume / "root"))
        arguments = list(pod.args)
        executor = pkgutil.resolve_name(arguments[arguments.index("--executor_class_path") + 1])
        assert issubclass(executor, BaseExecutor)
        assert executor is node.executor_spec.executor_class
        assert set(task.inputs.artifacts) == set(node.inputs)
        assert set(pipeline.component(name).output_definitions.artifacts) == set(node.outputs)
        assert set(constants(task)) == {k for k, v in node.exec_properties.items() if v is not None}

    given = {name: constants(task) for name, task in pipeline.tasks.items()}
    assert callable(pkgutil.resolve_name(given["Trainer"]["run_fn"]))
    assert callable(pkgutil.resolve_name(given["Transform"]["preprocessing_fn"]))
    assert Data.model_validate_json(given["ExampleGen"]["data"]) == settings.data
    assert Config.model_validate_json(given["ExampleGen"]["task"]).task is None
    with_its_rules = settings.config.model_copy(update={"tokenizer_rules": 1})
    assert Config.model_validate_json(given["Prepare"]["config"]) == with_its_rules
    assert Gate.model_validate_json(given["DataGate"]["gate"]).allow == settings.gate.allow
    assert Gate.model_validate_json(given["Evaluator"]["gate"]) == settings.gate
    devices = json.loads(given["Trainer"]["custom_config"])["devices"]
    assert Devices.model_validate(devices) == settings.devices


@pytest.mark.acceptance
@pytest.mark.parametrize("runner", ["kubeflow", "vertex"])
def test_the_containers_push_the_stored_roots_next_version(runner, volume):
    (volume / "spans" / "day-2.tsv").unlink()  # or the gate refuses it, as it was rolled back
    write_tsv(volume / "spans" / "day-3.tsv", toy_rows(300, 3))
    assert ClusterRun(compiled(runner, volume), volume / "bucket").run().failures == {}
    root = Root(volume / "root")
    assert root.served_version() == 4
    assert read_release(root, 4).provenance.origin.started_from == read_release(root, 3).digest
