"""What `re2 pipeline compile` writes, and how a pod reads its run parameters."""

import pytest
from typer.testing import CliRunner

from re2_keras.__main__ import app
from re2_keras.config import Devices, resolve_config
from re2_keras.errors import UsageError
from re2_pipeline.root.folder import PASSWORD_VARIABLE, parse_address
from re2_pipeline.runners.parameters import Pods, RunParameters, on_one_line
from re2_pipeline.settings import Data, PipelineSettings
from tests.kubeflow_pods import Compiled

KUBEFLOW = ["/mnt/re2/spans", "--root", "/mnt/re2/root"]
VERTEX = ["gs://bucket/spans", "--root", "/gcs/bucket/re2", "--runner", "vertex"]
FIXED = PipelineSettings(data=Data(train="/old"), beam=("--direct_num_workers=2",))


@pytest.fixture
def compiled(fork_re2, tmp_path):
    def compile_with(*options):
        command = ["pipeline", "compile", *options, "--image", "re2:cpu"]
        result = fork_re2(*command, cwd=tmp_path, env={PASSWORD_VARIABLE: "hunter2"})
        assert result.returncode == 0, result.stderr
        assert "hunter2" not in (tmp_path / "pipeline.yaml").read_text()
        return Compiled(tmp_path / "pipeline.yaml")

    return compile_with


def constant(pipeline, task, name):
    return pipeline.tasks[task].inputs.parameters[name].runtime_value.constant.string_value


@pytest.mark.slow
def test_on_kubeflow_only_the_trainer_gets_a_machine_and_users_nodes_get_pods(compiled, tmp_path):
    (tmp_path / "ours.py").write_text(
        "from tfx.components import StatisticsGen\n"
        "from re2_pipeline.definition import create_pipeline\n"
        "def extend(nodes):\n"
        "    return [StatisticsGen(nodes['ExampleGen'].outputs['examples']).with_id('Audit')]\n"
        "def factory(settings, root):\n"
        "    return create_pipeline(settings, root, extend)\n"
    )
    pipeline = compiled(
        *KUBEFLOW,
        *("--tpus", "4", "--cpus", "1.5", "--memory", "16", "--trainer-image", "re2:tpu"),
        *("--node-selector", "cloud.google.com/gke-tpu-topology=2x2"),
        *("--metadata", "mysql://re2@db/re2", "--factory", "ours:factory"),
    )
    trainer, pod = pipeline.container("trainer"), pipeline.kubernetes("trainer")
    accelerator = trainer.resources.accelerator
    assert (accelerator.resource_type, accelerator.resource_count) == ("google.com/tpu", "4")
    assert (trainer.image, trainer.resources.cpu_request) == ("re2:tpu", 1.5)
    assert trainer.resources.resource_memory_limit == "16G"
    assert dict(pod.node_selector.labels) == {"cloud.google.com/gke-tpu-topology": "2x2"}
    assert [toleration.key for toleration in pod.tolerations] == ["google.com/tpu"]
    assert [secret.secret_name for secret in pod.secret_as_env] == ["re2-metadata"]
    devices = PipelineSettings.model_validate_json(constant(pipeline, "trainer", "fixed")).devices
    assert (devices.strategy, devices.tpu) == ("tpu", "local")
    assert pipeline.tasks["trainer"].retry_policy.backoff_max_duration.seconds > 86_400
    for name in set(pipeline.tasks) - {"trainer"}:
        assert pipeline.container(name).image == "re2:cpu"
        assert not pipeline.container(name).HasField("resources")
    assert list(pipeline.tasks["trainer"].dependent_tasks) == ["data-accepted"]
    assert "tune" not in pipeline.spec.root.input_definitions.parameters
    assert list(pipeline.tasks["audit"].dependent_tasks) == ["examplegen"]
    assert list(pipeline.tasks["model-report"].dependent_tasks) == ["audit", "pusher"]


@pytest.mark.slow
def test_a_tuner_gets_the_trainers_machine_and_its_own_run_parameters(compiled, tmp_path):
    (tmp_path / "space.yaml").write_text("model:\n  dropout:\n    - 0.1\n    - 0.3\n")
    options = "--gpus", "1", "--trainer-image", "re2:gpu", "--tune", "4", "--space", "space.yaml"
    pipeline = compiled(*KUBEFLOW, *options, "--init", "/mnt/re2/distilled")
    assert pipeline.container("tuner").resources == pipeline.container("trainer").resources
    assert pipeline.container("tuner").image == "re2:gpu"
    assert list(pipeline.tasks["tuner"].dependent_tasks) == ["data-accepted"]
    assert "tuner" in pipeline.tasks["trainer"].dependent_tasks
    declared = pipeline.spec.root.input_definitions.parameters
    given = {name: one.default_value.string_value for name, one in declared.items()}
    assert given.pop("init") == "/mnt/re2/distilled"
    search = RunParameters.of(given).applied_to(FIXED).tune
    assert (search.trials, search.space) == (4, {"model.dropout": [0.1, 0.3]})
    assert RunParameters.of(given | {"tune": ""}).applied_to(FIXED).tune is None


@pytest.mark.slow
def test_on_vertex_the_cache_is_off_and_the_artifacts_are_in_the_roots_bucket(compiled):
    pipeline = compiled(*VERTEX, "--gpus", "2", "--accelerator", "NVIDIA_L4")
    assert pipeline.spec.default_pipeline_root == "gs://bucket/re2/artifacts"
    assert not any(task.caching_options.enable_cache for task in pipeline.tasks.values())
    accelerators = {name: pipeline.container(name).resources.accelerator for name in pipeline.tasks}
    asked = {name: (one.type, one.count) for name, one in accelerators.items() if one.count}
    assert asked == {"Trainer": ("NVIDIA_L4", 2)}
    assert "mirrored" in constant(pipeline, "Trainer", "custom_config")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["spans", "--root", "/mnt/re2/root"], "full path"),
        (["/mnt/re2/spans", "--root", "/home/root"], "on the volume"),
        (["/mnt/re2/spans", "--root", "/mnt/re2/../root"], "on the volume"),
        ([*KUBEFLOW, "--gpus", "1", "--tpus", "1"], "not both"),
        ([*KUBEFLOW, "--artifacts", "/home/artifacts"], "--artifacts must be on the volume"),
        ([*KUBEFLOW, "--embeddings", "./vectors.txt"], "full path"),
        ([*KUBEFLOW, "--init", "runs/model"], "full path"),
        ([*KUBEFLOW, "--tune", "1"], "2 trials or more"),
        ([*KUBEFLOW, "--gpus", "0"], "gpus"),
        ([*KUBEFLOW, "--strategy", "multi-worker"], "one pod"),
        ([*KUBEFLOW, "--node-selector", "gpu"], "node_selector"),
        ([*KUBEFLOW, "--metadata", "postgres://a@b/c"], "mysql://"),
        ([*KUBEFLOW, "-o", "pipeline.txt"], ".yaml"),
        ([*VERTEX, "--gpus", "1"], "NVIDIA_L4"),
        ([*VERTEX, "--volume", "re2"], "--volume is for Kubeflow"),
        ([*VERTEX, "--metadata", "mysql://a@b/c"], "--metadata is for Kubeflow"),
        ([*KUBEFLOW, "--runner", "vertex"], "/gcs/BUCKET"),
    ],
)
def test_a_mistake_is_named(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=cause):
        CliRunner().invoke(
            app, ["pipeline", "compile", *options, "--image", "re2"], catch_exceptions=False
        )


@pytest.mark.parametrize(
    ("devices", "pods", "advice"),
    [
        ({"strategy": "mirrored"}, {}, ["--gpus N."]),
        ({"strategy": "tpu", "tpu": "local"}, {}, ["--tpus N."]),
        ({"strategy": "mirrored"}, {"gpus": 2}, []),
        ({"strategy": "tpu", "tpu": "elsewhere"}, {}, []),
    ],
)
def test_a_device_that_the_pod_does_not_ask_for_is_warned_of(devices, pods, advice, caplog):
    Pods(image="re2", **pods).devices_for(Devices(**devices))
    assert [message.partition("Add ")[2] for message in caplog.messages] == advice


def test_a_runs_preset_goes_under_the_compiled_config_and_its_options_over_it(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text("model: {hidden_size: 20} # wide\ntraining:\n epochs: 9\npositive_label: yes")
    config = on_one_line(file)
    assert "\n" not in config
    given = {"data": "/new", "config": config, "preset": "fast", "epochs": 2, "window": 7}
    settings = RunParameters.of(given | {"allow": "task, new-label"}).applied_to(FIXED)
    assert settings.config.model.embedding_dim == resolve_config(preset="fast").model.embedding_dim
    assert (settings.config.model.hidden_size, settings.config.training.epochs) == (20, 2)
    assert settings.config.positive_label == "yes"
    assert (settings.data.train, settings.data.window, settings.beam) == ("/new", 7, FIXED.beam)
    assert settings.gate.allow == ("task", "new-label")


def test_empty_is_unset_and_zero_and_false_are_not():
    assert RunParameters(data="/old").applied_to(FIXED) == FIXED
    settings = RunParameters.of({"data": "/a", "floor": 0.0, "warm_start": False}).applied_to(FIXED)
    assert (settings.gate.floor, settings.warm_start) == (0, False)


def test_a_mysql_address_has_defaults_and_localhost_is_no_socket():
    assert parse_address("mysql://a%40b@db/re2") == ("db", 3306, "re2", "a@b")
    assert parse_address("mysql://a@localhost:1/re2") == ("127.0.0.1", 1, "re2", "a")


@pytest.mark.parametrize(
    "address",
    [
        *("mysql://a:hunter2@db/re2", "mysql://a@db/re2?password=hunter2", "mysql://db/re2"),
        *("mysql://a@db", "mysql://a@db/my-db", "mysql://a@db:x/re2", "mysql://a@[/re2", ""),
    ],
)
def test_a_bad_mysql_address_is_not_repeated(address):
    with pytest.raises(UsageError, match=PASSWORD_VARIABLE) as caught:
        parse_address(address)
    assert "hunter2" not in str(caught.value)
