"""Reads our Kubernetes manifests."""

import yaml

# Early, so that a manifest needs no field that an older cluster lacks.
KUBERNETES_VERSION = "1.26"


def objects_in(folder):
    files = sorted(set(folder.glob("*.yaml")) - {folder / "kustomization.yaml"})
    return [one for file in files for one in yaml.safe_load_all(file.read_text())]
