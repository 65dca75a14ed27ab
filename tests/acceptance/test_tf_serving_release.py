"""The exports, under the TensorFlow and tensorflow-text of the pinned TF Serving."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from re2_pipeline.gate import serving
from tests.conftest import PROJECT
from tests.export.test_export_for_serving import LINKED_OPS, VARIANTS, export_variant

pytestmark = pytest.mark.acceptance

RELEASE = ["tensorflow==2.20.*", "tensorflow-text==2.20.*"]
UNKNOWN_OPS = """
import sys, tensorflow_text
from tensorflow.python.framework import op_def_registry
print(*(op for op in sys.argv[1:] if op_def_registry.get(op) is None))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    venv, uv = tmp_path_factory.mktemp("release"), [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, *RELEASE], check=True)
    return venv / "bin" / "python"


def test_it_has_every_op_on_our_list(python):
    assert "FROM tensorflow/serving:2.20." in (PROJECT / "serving" / "Dockerfile").read_text()
    unknown = subprocess.check_output([python, "-c", UNKNOWN_OPS, *LINKED_OPS, "NoSuchOp"])
    assert unknown.split() == [b"NoSuchOp"]


@pytest.mark.parametrize("variant", [None, *VARIANTS])
def test_it_loads_an_export_and_answers_as_ours_does(python, export_dir, tmp_path, variant):
    export = export_variant(variant, tmp_path) if variant else export_dir
    output = "score" if variant == "symmetric regression" else "probabilities"
    texts = json.dumps({"text_a": ["a card", "", "密码 b"], "text_b": ["b b a", "a", "ＣＡＲＤ"]})
    probe = [Path(serving.__file__).with_name("export_probe.py"), export, output]
    theirs, ours = (
        json.loads(subprocess.check_output([program, "-P", *probe], input=texts, text=True))
        for program in (python, sys.executable)
    )
    tolerance = 0.02 if "bfloat16" in (variant or "") else 1e-5
    np.testing.assert_allclose(list(theirs.values()), list(ours.values()), atol=tolerance)
