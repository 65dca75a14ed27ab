"""Which folder an export gets."""

import shutil

import pytest

from re2_keras.errors import UsageError
from re2_keras.export import saved_model
from re2_keras.export.place import place_for_export


@pytest.fixture
def base(tmp_path):
    for version in ("1", "007"):
        (tmp_path / "re2" / version).mkdir(parents=True)
        (tmp_path / "re2" / version / "saved_model.pb").write_text(version)
    return tmp_path / "re2"


@pytest.mark.parametrize("version", ["1", "007", "7", "3"])
def test_a_number_that_a_running_server_would_pass_over_is_refused(base, matcher, version):
    with pytest.raises(UsageError, match=f"Export to {base}, which takes the next number"):
        matcher.export(base / version)
    assert sorted(file.read_text() for file in base.rglob("*.pb")) == ["007", "1"]


def test_the_command_refuses_it_too(base, model_dir, run_re2):
    result = run_re2("export", model_dir, base / "1")
    assert (result.returncode, (base / "1/saved_model.pb").read_text()) == (2, "1")
    assert "has a version 1" in result.stderr


def test_a_folder_of_versions_gives_the_next_number(base):
    assert place_for_export(base) == base / "8"
    (base / "9").mkdir()  # as while someone copies it
    assert place_for_export(base, start_versions=True) == base / "10"
    assert place_for_export(base / "9") == base / "9"


def test_only_the_command_starts_versions_in_a_new_folder(base, tmp_path):
    assert place_for_export(tmp_path / "new") == tmp_path / "new"
    assert place_for_export(tmp_path / "new", start_versions=True) == tmp_path / "new" / "1"
    unnumbered = (base / "1").rename(tmp_path / "export")
    assert place_for_export(unnumbered, start_versions=True) == unnumbered


@pytest.mark.slow
def test_a_version_that_another_writer_finishes_first_is_kept(base, matcher, monkeypatch):
    monkeypatch.setattr(
        saved_model, "_write_extras", lambda *_: shutil.copytree(base / "1", base / "8")
    )
    with pytest.raises(UsageError, match="has a version 8"):
        matcher.export(base)
    assert (base / "8/saved_model.pb").read_text() == "1"
