import json

import pytest
from typer.testing import CliRunner

from re2_keras.__main__ import app
from tests.forms import FORMS
from tests.toy import toy_rows, write_tsv


def check(*arguments):
    result = CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_every_form_gives_the_same_json(tmp_path):
    rows = [(f"{a} café", b, n % 11 / 2) for n, (a, b, _) in enumerate(toy_rows(60))]
    reports = set()
    for name, save in FORMS.items():
        (tmp_path / name).write_bytes(save([*rows, ("no", "label", None)]))
        reports.add(check(tmp_path / name, "--json"))
    assert len(reports) == 1
    report = json.loads(reports.pop())
    assert (report["rows"], report["skipped"]) == (60, {"no label": 1})
    assert sum(report["labels"].values()) == 60


def test_users_text_cannot_drive_the_terminal(tmp_path):
    file = write_tsv(tmp_path / "pairs.tsv", [(a, b, f"\x1b[2J{c}") for a, b, c in toy_rows(40)])
    assert "\\x1b[2Jsame" in check(file)


def test_warnings_need_no_heavy_library_or_utf8_locale(run_re2, tmp_path):
    for library in ("tensorflow", "pandas", "sklearn", "scipy", "pyarrow", "openpyxl"):
        (tmp_path / f"{library}.py").write_text(f"raise SystemExit('imported {library}')")
    file = write_tsv(
        tmp_path / "pairs.tsv", [(a, b, "是否"[c != "same"]) for a, b, c in toy_rows(60)]
    )
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    result = run_re2("check", file, "--validation", file, "--json", cwd=tmp_path, env=ascii_only)
    assert result.returncode == 0, result.stderr
    assert "TSV with a header, UTF-8" in result.stderr
    report = json.loads(result.stdout)
    assert report["labels"] == {"是": 30, "否": 30}
    assert "Training leaves those out" in report["warnings"][-1]


def test_a_problem_is_reported_and_fails(run_re2, tmp_path):
    result = run_re2("check", write_tsv(tmp_path / "one.tsv", toy_rows(20)[::2]), "--json")
    assert result.returncode == 2
    assert json.loads(result.stdout)["problems"][0] in result.stderr


@pytest.mark.slow
def test_tokens_are_counted(fork_re2, tmp_path):
    file = write_tsv(tmp_path / "pairs.tsv", [*toy_rows(60), ("card " * 300, "card", "same")])
    result = fork_re2("check", file, "--tokens", "--embeddings", "none", "--json")
    assert result.returncode == 0, result.stderr
    tokens = json.loads(result.stdout)["tokens"]
    assert (tokens["embeddings"], tokens["unknown"], tokens["truncated"]) == ("none", 0, 1)


def test_splits_records_and_the_header_are_followed(tmp_path):
    marks = ["train"] * 40 + ["dev"] * 12 + ["test"] * 8
    rows = [(mark, n, *row) for n, (mark, row) in enumerate(zip(marks, toy_rows(60), strict=True))]
    path = write_tsv(tmp_path / "a.tsv", rows, header=("split", "n", "ours", "theirs", "label"))
    flags = ["--text-a", "ours", "--text-a", "n", "--has-header", "--json"]
    report = json.loads(check(path, *flags))
    assert (report["rows"], report["validation"]["rows"]) == (40, 12)
    plain = json.loads(check(path, "--split", "all", "--json"))
    assert (plain["rows"], plain["validation"]) == (60, None)
    assert report["lengths"]["text_a"]["longest"] == plain["lengths"]["text_a"]["longest"] + 1
