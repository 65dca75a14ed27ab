"""Each mistake gets its exit status and a sentence, before TensorFlow is imported."""

import pytest

from tests.forks import COMMAND_LINE
from tests.toy import toy_rows, write_tsv


@pytest.fixture
def folder(tmp_path):
    write_tsv(tmp_path / "pairs.tsv", toy_rows(300))
    write_tsv(tmp_path / "one.tsv", toy_rows(60)[::2])
    write_tsv(tmp_path / "few.tsv", toy_rows(2))
    (tmp_path / "empty.tsv").touch()
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "mine.txt").touch()
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('imported TensorFlow')")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train gone.tsv -o model", "gone.tsv does not exist"),
        ("train empty.tsv -o model", "empty.tsv is empty"),
        ("train pairs.tsv --label gold -o model", "'gold'"),
        ("train one.tsv -o model", "at least two classes"),
        ("train pairs.tsv --preset huge -o model", "Choose one of: base"),
        ("train pairs.tsv --epochs 0 -o model", "epochs` cannot be 0"),
        ("train pairs.tsv --config gone.yaml -o model", "gone.yaml"),
        ("train pairs.tsv -o papers", "will not be replaced"),
        ("train pairs.tsv --init papers -o model", "papers is not a model"),
        ("distill pairs.tsv -o model", "Name one teacher"),
        ("distill pairs.tsv --teacher any", "with -o"),
        ("distill pairs.tsv --teacher any --map same -o model", "TEACHERS_LABEL=YOUR_LABEL"),
        ("distill pairs.tsv --teacher any --exclude gone.tsv -o model", "no file gone.tsv"),
        ("distill pairs.tsv --scores one.tsv --pairs 9 -o model", "all the pairs already"),
        ("distill pairs.tsv --write-pairs pairs.tsv", "would replace the input"),
        ("distill pairs.tsv --write-pairs out.tsv --exclude pairs.tsv", "nothing to show"),
        ("distill pairs.tsv --write-pairs out.tsv --texts pairs.tsv", "pairs.tsv is a table"),
        ("evaluate papers pairs.tsv", "papers is not a model"),
        ("predict gone pairs.tsv", "no such folder"),
        ("export papers out", "papers is not a model"),
        ("pipeline run gone.tsv --root root", "gone.tsv does not exist"),
        ("pipeline run one.tsv --root root", "at least two classes"),
        ("pipeline run few.tsv --root root", "too few pairs"),
        ("pipeline run pairs.tsv --root root --floor 85", "`floor` cannot be 85"),
        ("train pairs.tsv --task regression -o model", "needs numbers"),
        ("train pairs.tsv --positive-label yes -o model", "'different', 'same'"),
        ("pipeline run pairs.tsv --root pairs.tsv", "as --root"),
        ("pipeline run pairs.tsv --root root --allow all", "'new-label'"),
        ("pipeline run pairs.tsv --root root --window 3", "needs a folder"),
        ("pipeline status --root papers", "No pipeline has run"),
        ("pipeline rollback --root papers", "No pipeline has run"),
        ("pipeline score pairs.tsv --root papers -o out.csv", "No pipeline has run"),
        ("pipeline run pairs.tsv --root run[1]", "without '['"),
    ],
)
def test_a_users_mistake(fork_re2, folder, command, message):
    result = fork_re2(*command.split(), cwd=folder, libraries=COMMAND_LINE)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert message in result.stderr
    assert "Traceback" not in result.stderr
