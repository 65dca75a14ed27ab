"""Every manifest, applied to a real API server. It has no nodes, so no pod starts."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from tests.conftest import PROJECT, project_files
from tests.programs import install_program

pytestmark = pytest.mark.acceptance

NAMESPACE = "profile"
KUSTOMIZATIONS = [
    PROJECT / "pipeline/k8s/kustomization.yaml",
    PROJECT / "serving/kustomization.yaml",
    PROJECT / "serving/k8s-lite/kustomization.yaml",
]
# Its kind is KServe's own, which no package declares.
KSERVE = PROJECT / "serving" / "kserve" / "inference-service.yaml"


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextmanager
def running(log, *command):
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """In a namespace with the strictest Pod Security level."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    etcd, server, client = (
        install_program(name, folder / name)
        for name in ("etcd", "kubernetes-server", "kubernetes-client")
    )
    store, peers, port = free_ports(3)
    key = folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    (folder / "config").touch()

    def run(*arguments, manifest=None):
        connection = [f"--server=https://127.0.0.1:{port}", f"--token={token}"]
        connection += [f"--certificate-authority={folder}/apiserver.crt"]
        connection += [f"--kubeconfig={folder}/config", f"--cache-dir={folder}/cache"]
        command = [client / "kubectl", *connection, f"--namespace={NAMESPACE}", *arguments]
        return subprocess.run(command, input=json.dumps(manifest), capture_output=True, text=True)

    with (
        running(
            folder / "etcd.log",
            *(etcd / "etcd", f"--data-dir={folder}/data"),
            *(f"--{one}-client-urls=http://127.0.0.1:{store}" for one in ("listen", "advertise")),
            f"--listen-peer-urls=http://127.0.0.1:{peers}",
            f"--initial-advertise-peer-urls=http://127.0.0.1:{peers}",
            f"--initial-cluster=default=http://127.0.0.1:{peers}",
        ),
        running(
            folder / "api.log",
            *(server / "kube-apiserver", f"--etcd-servers=http://127.0.0.1:{store}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *(f"--cert-dir={folder}", f"--token-auth-file={folder}/tokens.csv"),
            *(f"--service-account-{one}-file={key}" for one in ("key", "signing-key")),
            *("--service-account-issuer=https://127.0.0.1", "--endpoint-reconciler-type=none"),
        ) as api,
    ):
        deadline = time.monotonic() + 600
        while run("get", "--raw=/readyz").returncode:
            assert api.poll() is None, (folder / "api.log").read_text()[-3000:]
            assert time.monotonic() < deadline
            time.sleep(2)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        succeeds(run("create", "namespace", NAMESPACE))
        succeeds(run("label", "namespace", NAMESPACE, *levels))
        succeeds(run("create", "serviceaccount", "default"))
        yield run


def succeeds(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture(scope="module")
def pods(kubectl):
    """A pod of each workload, by its name, as a controller would make it."""
    for file in KUSTOMIZATIONS:
        succeeds(kubectl("apply", "--validate=strict", "--kustomize", file.parent))
    workloads = json.loads(succeeds(kubectl("get", "deployments,statefulsets", "-o=json")))
    pods = {}
    for workload in workloads["items"]:
        name, pod = workload["metadata"]["name"], workload["spec"]["template"]
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            volume = {
                "name": claim["metadata"]["name"],
                "persistentVolumeClaim": {"claimName": name},
            }
            pod["spec"].setdefault("volumes", []).append(volume)
        pod["metadata"]["name"] = name
        pods[name] = pod | {"apiVersion": "v1", "kind": "Pod"}
    return pods


def admit(kubectl, pod):
    return kubectl("create", "--dry-run=server", "--filename=-", manifest=pod)


def test_every_manifest_is_applied(kubectl, pods):
    files = {*project_files("*.yaml")} - {*KUSTOMIZATIONS, KSERVE}
    manifests = [file for file in files if "\napiVersion:" in f"\n{file.read_text()}"]
    assert manifests
    for file in manifests:
        succeeds(kubectl("get", "--filename", file))


def test_every_pod_is_admitted_as_restricted(kubectl, pods):
    assert pods.keys() >= {"re2-lite", "re2-mysql", "re2-serving", "re2-toolbox"}
    for pod in pods.values():
        succeeds(admit(kubectl, pod))
    as_root = pods["re2-toolbox"] | {"spec": pods["re2-toolbox"]["spec"] | {"securityContext": {}}}
    assert "violates PodSecurity" in admit(kubectl, as_root).stderr


def test_istio_is_not_asked_to_give_mysql_a_sidecar(kubectl, pods):
    """A webhook that selects as Istio's injector does, and refuses, since nothing answers it."""
    webhook = yaml.safe_load(f"""
        apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata: {{name: injector}}
        webhooks:
          - name: sidecar.injector.test
            clientConfig: {{url: "https://127.0.0.1:{free_ports(1)[0]}"}}
            rules: [{{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}}]
            objectSelector:
              matchExpressions:
                - {{key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}}
            admissionReviewVersions: [v1]
            sideEffects: None
    """)
    succeeds(kubectl("create", "--filename=-", manifest=webhook))
    try:
        # The server takes a moment to notice a new webhook.
        assert any("injector" in admit(kubectl, pods["re2-serving"]).stderr for _ in range(50))
        succeeds(admit(kubectl, pods["re2-mysql"]))
    finally:
        kubectl("delete", "--filename=-", manifest=webhook)
