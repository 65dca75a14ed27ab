import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from examples.onnx_runtime import OnnxMatcher
from re2_keras import Matcher, RE2Error
from tests.conftest import PROJECT
from tests.export.test_export_for_serving import local_paths_in
from tests.toy import toy_rows

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "data" / "format1"
PAIRS = [
    ("", ""),
    ("card", ""),
    ("card " * 500, "ＣＡＲＤ 密码"),
    *(row[:2] for row in toy_rows(40)),
]


@pytest.mark.parametrize("task", ["classification", "regression", "ranking"])
def test_onnx_gives_the_matchers_answers(task, tmp_path):
    matcher = Matcher.load(STORED / task)
    matcher.export(tmp_path, format="onnx")
    assert local_paths_in(tmp_path) == []
    exported, expected = OnnxMatcher(tmp_path), matcher.predict(PAIRS)
    scores = [match.score for match in expected]
    np.testing.assert_allclose(exported.predict(PAIRS), scores, atol=1e-5, rtol=1e-6)
    np.testing.assert_allclose(exported.predict(PAIRS[:1]), scores[:1], atol=1e-5, rtol=1e-6)
    if task != "regression":
        ids = map(exported.ids, map(list, zip(*PAIRS, strict=True)))
        [labels] = exported.session.run(["label"], dict(zip(("ids_a", "ids_b"), ids, strict=True)))
        assert labels.tolist() == [match.label for match in expected]


def test_the_command_and_the_example_which_needs_no_tensorflow(
    run_re2, matcher, model_dir, tmp_path
):
    result = run_re2("export", model_dir, tmp_path / "onnx", "--format", "onnx")
    assert (result.returncode, len(result.stderr.splitlines())) == (0, 1), result.stderr
    for module in ("tensorflow", "keras", "re2_keras"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('not to be imported')")
    example = [sys.executable, PROJECT / "examples/onnx_runtime.py", tmp_path / "onnx", "my", "so"]
    output = subprocess.check_output(example, env={"PYTHONPATH": tmp_path}, text=True)
    expected = matcher.predict([("my", "so")])[0].score
    assert float(output.strip("[]\n")) == pytest.approx(expected, abs=1e-5)


def test_what_cannot_be_exported_is_refused(matcher, tmp_path):
    with pytest.raises(RE2Error, match="no bfloat16"):
        matcher.export(tmp_path, format="onnx", precision="bfloat16")
    with pytest.raises(RE2Error, match="format='tflite'"):
        matcher.export(tmp_path, format="tflite")
