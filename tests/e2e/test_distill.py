import json

import pytest
import yaml

from tests.toy import TINY, ranking_rows, toy_rows, write_tsv

pytestmark = pytest.mark.slow


@pytest.fixture
def re2(fork_re2, tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))

    def run(*arguments):
        result = fork_re2(*arguments, cwd=tmp_path, env={"RE2_CACHE": str(tmp_path / "cache")})
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_one_model_teaches_another_through_files(re2, model_dir, tmp_path):
    write_tsv(tmp_path / "few.tsv", toy_rows(60))
    write_tsv(tmp_path / "dev.tsv", toy_rows(20, seed=1))
    data = ["few.tsv", "--validation", "dev.tsv"]
    re2("distill", *data, "--write-pairs", "pairs.csv", "--pairs", 600)
    re2("predict", model_dir, "pairs.csv", "-o", "scored.csv")
    student = ["--config", "tiny.yaml", "--passes", 4, "-o", "student", "--json"]
    assert json.loads(re2("distill", *data, "--scores", "scored.csv", *student).stdout)["auc"] > 0.9
    assert not list(tmp_path.glob(".student*"))


def test_a_cross_encoder_teaches_and_the_student_starts_another_task(re2, tmp_path):
    write_tsv(tmp_path / "answers.tsv", ranking_rows(40))
    teacher = ["--teacher", "cross-encoder/ms-marco-MiniLM-L6-v2", "--pairs", 100, "--passes", 2]
    teacher.append("--shared-answers")
    said = re2("distill", "answers.tsv", *teacher, "--config", "tiny.yaml", "-o", "student").stderr
    assert float(said.split("the teacher's mrr is ")[1][:5]) > 0.9
    assert "Scoring 100 pairs" in said
    write_tsv(tmp_path / "pairs.tsv", toy_rows(300))
    tuned = re2("train", "pairs.tsv", "--init", "student", "-o", "student", "--json")
    assert json.loads(tuned.stdout)["accuracy"] > 0.8
