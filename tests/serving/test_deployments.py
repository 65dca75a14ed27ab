"""Each deployment file fits its real schema, and the files fit each other."""

import json
import re
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from re2_keras.export.messages import declare_messages
from re2_serving.api_key import KEY_VARIABLE
from re2_serving.client.calls import MAX_PAIRS_PER_REQUEST
from re2_serving.startup import THREADS_PER_OP
from tests.conftest import PROJECT
from tests.debian import default_command
from tests.manifests import KUBERNETES_VERSION, objects_in

SERVING = PROJECT / "serving"
DOCKERFILE = (SERVING / "Dockerfile").read_text()
ENTRY_POINT = json.loads(DOCKERFILE.split("\nENTRYPOINT ")[1].replace("\\\n", ""))
FLAGS = dict(flag.removeprefix("--").split("=", 1) for flag in ENTRY_POINT[1:])
OBJECTS, LITE_OBJECTS = objects_in(SERVING / "k8s"), objects_in(SERVING / "k8s-lite")
# No package has these. They are the fields that we set, as TF Serving's source declares them.
UNPACKAGED = declare_messages(
    {
        "Int64Value": ["int64 value 1"],
        "BatchingParameters": [
            "Int64Value max_batch_size 1",
            "Int64Value batch_timeout_micros 2",
            "Int64Value max_enqueued_batches 3",
            "Int64Value num_batch_threads 4",
        ],
        "PrometheusConfig": ["bool enable 1", "string path 2"],
        "MonitoringConfig": ["PrometheusConfig prometheus_config 1"],
    }
)


def parse(name, kind):
    return text_format.Parse((SERVING / "config" / name).read_text(), kind())


def test_a_batch_holds_the_clients_largest_request():
    batching = parse("batching.config", UNPACKAGED["BatchingParameters"])
    assert batching.max_batch_size.value >= MAX_PAIRS_PER_REQUEST
    assert batching.max_enqueued_batches.value > 0


def test_labels_name_versions_that_are_loaded():
    (usual,), (canary,) = (
        parse(name, ModelServerConfig).model_config_list.config
        for name in ("models.config", "canary.config")
    )
    assert (
        (usual.name, usual.base_path) == (canary.name, canary.base_path) == ("re2", "/models/re2")
    )
    assert set(canary.version_labels) == {"stable", "canary"}
    assert set(canary.version_labels.values()) == {*canary.model_version_policy.specific.versions}
    assert FLAGS["allow_version_labels_for_unavailable_models"] == "true"


@pytest.mark.parametrize("manifest", OBJECTS + LITE_OBJECTS, ids=lambda manifest: manifest["kind"])
def test_a_manifest_fits_kubernetes_schema(manifest):
    kubernetes_validate.validate(manifest, KUBERNETES_VERSION, strict=True)


def test_the_pods_have_what_the_image_reads_and_the_pipeline_writes():
    (deployment,) = (manifest for manifest in OBJECTS if manifest["kind"] == "Deployment")
    template = deployment["spec"]["template"]
    (container,), volumes = template["spec"]["containers"], template["spec"]["volumes"]
    ports = {port["name"]: str(port["containerPort"]) for port in container["ports"]}
    assert ports == {"grpc": FLAGS["port"], "http": FLAGS["rest_api_port"]}
    metrics = parse("monitoring.config", UNPACKAGED["MonitoringConfig"]).prometheus_config
    assert template["metadata"]["annotations"]["prometheus.io/path"] == metrics.path

    kustomization = yaml.safe_load((SERVING / "kustomization.yaml").read_text())
    sources = [entry.split("=")[-1] for entry in kustomization["configMapGenerator"][0]["files"]]
    read = {path for name, path in FLAGS.items() if name.endswith("_file")}
    assert read == {source.replace("config/", "/etc/re2/") for source in sources}
    assert all((SERVING / path).is_file() for path in sources + kustomization["resources"])

    claims = [m for m in objects_in(PROJECT / "pipeline/k8s") if m["kind"].endswith("Claim")]
    assert volumes[0]["persistentVolumeClaim"]["claimName"] in [
        c["metadata"]["name"] for c in claims
    ]
    user = template["spec"]["securityContext"]["runAsUser"]
    assert user != 0
    assert f"USER {user}:" in DOCKERFILE
    assert FLAGS["tensorflow_intra_op_parallelism"] == str(THREADS_PER_OP)


def only(kind, objects):
    (found,) = (manifest["spec"] for manifest in objects if manifest["kind"] == kind)
    return found


def test_a_policy_keeps_strangers_from_tf_serving():
    policy, pod = only("NetworkPolicy", OBJECTS), only("Deployment", OBJECTS)["template"]
    (rule,), ports = policy["ingress"], pod["spec"]["containers"][0]["ports"]
    assert policy["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    assert [one["port"] for one in rule["ports"]] == [one["name"] for one in ports]
    assert all(one == {"podSelector": {}} or one["namespaceSelector"] for one in rule["from"])
    assert "k8s/network-policy.yaml" in (SERVING / "kustomization.yaml").read_text()


def test_the_light_pods_fit_their_image_and_cannot_start_without_a_key():
    dockerfile, pod = PROJECT / "lite/Dockerfile", only("Deployment", LITE_OBJECTS)["template"]
    (container,), command = pod["spec"]["containers"], default_command(dockerfile)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert ports == {"grpc": 8500, "http": int(command[command.index("--rest-port") + 1])}
    assert f"USER {pod['spec']['securityContext']['runAsUser']}:" in dockerfile.read_text()
    (key,) = (one["valueFrom"] for one in container["env"] if one["name"] == KEY_VARIABLE)
    assert not key["secretKeyRef"].get("optional")
    probes = (probe for name, probe in container.items() if name.endswith("Probe"))
    assert {probe["httpGet"]["path"] for probe in probes} == {"/health"}


def test_kserve_runs_the_pinned_release():
    service = yaml.safe_load((SERVING / "kserve" / "inference-service.yaml").read_text())
    release = re.search(r"FROM tensorflow/serving:([\d.]+)\n", DOCKERFILE)[1]
    assert service["spec"]["predictor"]["model"]["runtimeVersion"] == release


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "file"),
    [
        ("compose-spec", "serving/compose.yaml"),
        ("github-workflows", ".github/workflows/tf-serving.yaml"),
        ("github-workflows", ".github/workflows/wheels.yaml"),
    ],
)
def test_a_file_fits_its_published_schema(schema, file):
    command = ["check_jsonschema", "--builtin-schema", f"vendor.{schema}", PROJECT / file]
    subprocess.run([sys.executable, "-m", *command], check=True)
