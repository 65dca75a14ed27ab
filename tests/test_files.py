import os
import pty
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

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


def write_file(path, content):
    with files.atomic_file(path) as draft:
        draft.write_bytes(content)


@pytest.mark.parametrize("name", ["pipe", "link"])
def test_a_pipe_is_written_in_place(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    more_than_it_holds = os.urandom(2**20)
    with ThreadPoolExecutor() as pool:
        read = pool.submit((tmp_path / "pipe").read_bytes)
        write_file(tmp_path / name, more_than_it_holds)
    assert read.result() == more_than_it_holds
    assert (tmp_path / "pipe").is_fifo()
    assert (tmp_path / "link").is_symlink()


def test_a_device_is_written_in_place():
    screen, terminal = pty.openpty()
    write_file(os.ttyname(terminal), b"shown")
    assert os.read(screen, 9) == b"shown"
    assert stat.S_ISCHR(os.stat(os.ttyname(terminal)).st_mode)
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize("through_a_link", [False, True])
def test_a_descriptor_keeps_what_its_file_held(tmp_path, through_a_link):
    """As `-o /dev/stdout >> log` needs: that name is a link to a descriptor."""
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"before ")
        (tmp_path / "link").symlink_to(descriptor := f"/dev/fd/{log.fileno()}")
        write_file(tmp_path / "link" if through_a_link else descriptor, b"ours")
        log.write(b" after")
    assert (tmp_path / "log").read_bytes() == b"before ours after"


def test_a_link_is_followed_and_stays(tmp_path):
    (tmp_path / "link").symlink_to("file")
    for content in (b"first", b"second"):
        write_file(tmp_path / "link", content)
        assert (tmp_path / "file").read_bytes() == content
    assert (tmp_path / "link").is_symlink()


def test_a_link_to_itself_is_an_error(tmp_path):
    (tmp_path / "link").symlink_to("link")
    with pytest.raises(UsageError, match="Cannot write"):
        write_file(tmp_path / "link", b"")


HALF_WRITTEN = """
import os, signal, sys
from re2_keras.utils.files import atomic_file, atomic_folder
with atomic_file("out") as file, atomic_folder("model") as folder:
    file.write_text("half"), (folder / "weights").write_text("half")
    if not (fork := os.fork()):
        signal.raise_signal(signal.SIGTERM)
    os.waitpid(fork, 0)
    assert file.exists(), "a fork's end took its parent's draft"
    signal.raise_signal(int(sys.argv[1]))
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(tmp_path, stop):
    (tmp_path / "out").write_text("old")
    ended = subprocess.run(
        [sys.executable, "-c", HALF_WRITTEN, str(stop.value)],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # nohup ignores one
    )
    assert ended.returncode == -stop
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_programs_own_signal_handler_stays(tmp_path, handler):
    earlier = signal.signal(signal.SIGTERM, handler)
    with files.atomic_file(tmp_path / "out") as draft:
        draft.touch()
        during = signal.getsignal(signal.SIGTERM)
    assert signal.signal(signal.SIGTERM, earlier) == handler
    assert (during == handler) == (handler != signal.SIG_DFL)
