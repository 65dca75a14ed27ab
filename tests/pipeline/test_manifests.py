"""The manifests fit Kubernetes' schema, and the names that a compiled pipeline uses."""

import kubernetes_validate
import pytest

from re2_pipeline.runners.parameters import Pods
from tests.conftest import PROJECT
from tests.manifests import KUBERNETES_VERSION, objects_in

OBJECTS = {one["kind"]: one for one in objects_in(PROJECT / "pipeline" / "k8s")}


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_has_only_fields_that_kubernetes_knows(kind):
    kubernetes_validate.validate(OBJECTS[kind], KUBERNETES_VERSION, strict=True)


def test_they_provide_what_compile_expects_by_default():
    pods = Pods(image="any")
    assert OBJECTS["PersistentVolumeClaim"]["metadata"]["name"] == pods.volume
    toolbox = OBJECTS["Deployment"]["spec"]["template"]["spec"]
    mysql = OBJECTS["StatefulSet"]["spec"]["template"]["spec"]
    assert toolbox["containers"][0]["volumeMounts"][0]["mountPath"] == pods.mount
    secret = mysql["containers"][0]["env"][-1]["valueFrom"]["secretKeyRef"]
    assert secret == {"name": pods.metadata_secret, "key": "password"}
    group = toolbox["securityContext"]["fsGroup"]
    assert f"USER 1000:{group}" in (PROJECT / "pipeline" / "Dockerfile").read_text()
