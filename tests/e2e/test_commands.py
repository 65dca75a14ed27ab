import json

import pytest
import yaml

from re2_keras import Matcher
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.slow


def test_train_evaluate_predict_and_export(run_re2, fork_re2, tmp_path):
    def run(command, says="", re2=fork_re2):
        result = re2(*command.split(), cwd=tmp_path, env={"HF_HUB_OFFLINE": "1"})
        assert result.returncode == 0, result.stderr
        assert says in result.stderr
        assert "absl" not in result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    for name, seed in (("train.tsv", 0), ("test.tsv", 1)):
        rows = [("a note on the row", *row) for row in toy_rows(600, seed)]
        write_tsv(tmp_path / name, rows, header=("note", "asked", "known", "verdict"))
    columns = "--text-a asked --text-b known --label verdict"
    # In a new process, where TensorFlow would make its noise.
    [dev] = run(f"train train.tsv {columns} --config tiny.yaml -o model --json", re2=run_re2)
    [test] = run("evaluate model test.tsv --json")
    assert min(dev["accuracy"], test["accuracy"], test["f1"], test["auc"]) > 0.95

    pairs = [("card problem", "where is my card"), ("", "007"), ('a 27" screen', "null")]
    rows = [(*pair, f"0{number}") for number, pair in enumerate(pairs)]
    write_tsv(tmp_path / "new.tsv", rows, header=("asked", "known", "ticket"))
    answers = run("predict model new.tsv --id ticket --json")
    assert [answer["id"] for answer in answers] == ["00", "01", "02"]
    assert [(answer["text_a"], answer["text_b"]) for answer in answers] == pairs
    expected = Matcher.load(tmp_path / "model").predict(pairs)
    assert [answer["probabilities"] for answer in answers] == [m.probabilities for m in expected]

    assert all(
        "<svg" in (tmp_path / name).read_text() for name in ("report.html", "model.report.html")
    )
    [why] = run("explain model card 包 --json", says="50.0% of the tokens are unknown")
    assert why["alignment_a"] == [[1.0]]

    run("export model serving/re2", says="`re2 serve serving/re2`")
    assert (tmp_path / "serving/re2/1/saved_model.pb").is_file()
