import pytest

from re2_keras.errors import UsageError
from re2_keras.utils import files


def write_folder(path, content):
    with files.atomic_folder(path, replacing=["mark"]) as draft:
        (draft / "mark").write_text(content)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(files, "_exchange", lambda *paths: False)
    write_folder(tmp_path / "out", "old")
    write_folder(tmp_path / "out", "new")
    assert (tmp_path / "out" / "mark").read_text() == "new"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_someone_elses_folder_or_file_is_never_replaced(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "thesis.txt", tmp_path / "thesis.txt" / "below"):
        with pytest.raises(UsageError):
            write_folder(target, "model")
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_a_file_that_the_user_added_to_our_folder_is_never_lost(tmp_path):
    write_folder(tmp_path / "out", "old")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"notes\.txt"):
        write_folder(tmp_path / "out", "new")
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    def fail():
        with files.atomic_file(tmp_path / "out") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
