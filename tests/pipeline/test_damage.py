"""A root whose files were damaged, or whose commands were killed."""

import os
import random
import shutil
import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import count

import pytest

from re2_keras import Matcher
from re2_keras.errors import RE2Error, UsageError
from re2_keras.model_folder.stored_model import read_model
from re2_pipeline import Root
from re2_pipeline.root import integrity
from re2_pipeline.root.folder import versions_in
from re2_pipeline.root.pruning import prune
from re2_pipeline.root.releases import (
    earlier_releases,
    release_in_service,
    roll_back,
    served_release,
    withdrawn_releases,
)
from re2_pipeline.root.runs import RunRecord, all_runs
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from re2_serving.server.versions import VersionedModel
from tests.toy import toy_rows

CHANGES_FILES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.copyfile"}
KILLED = 9


@pytest.mark.slow
@pytest.mark.usefixtures("forked_probe")
def test_a_rollback_to_an_empty_export_exports_the_model_again(root, push_real, status):
    push_real(root, 1), push_real(root, 2)
    shutil.rmtree(root.serving / "1")
    (root.serving / "1").mkdir()
    assert roll_back(root).version == 3
    assert status(root) == (3, None)
    with EmbeddedServer(root.serving, port=0) as server, Client(server.address) as client:
        scores = [match.score for match in client.predict(toy_rows(8))]
    (root.serving / "3" / "saved_model.pb").write_text("damaged")
    with pytest.raises(RE2Error, match="No version"):  # and not the withdrawn one
        VersionedModel(root.serving)
    expected = Matcher.load(root.models / "1").predict(toy_rows(8))
    assert scores == pytest.approx([match.score for match in expected], abs=1e-5)


@pytest.mark.slow
@pytest.mark.usefixtures("forked_probe")
def test_a_version_without_checksums_is_loaded_to_be_checked(root, push_real, status):
    push_real(root, 1)
    shutil.rmtree(root.checksums)
    (root.serving / "1" / "assets.extra" / "tf_serving_warmup_requests").write_bytes(b"x" * 99)
    assert "could not run the export" in status(root)[1]
    assert not root.checksums.exists()


def test_no_kill_of_a_rollback_leaves_a_withdrawn_model_to_fall_back_on(root, push, tmp_path):
    push("a"), push("b")
    for changes in count(step=2):
        copy = Root(shutil.copytree(root.path, tmp_path / str(changes)))
        is_killed = was_killed(partial(roll_back, copy), changes)
        took_effect = release_in_service(copy).version == 3
        assert versions_in(copy.serving) == ([3, 1] if took_effect else [2, 1])
        if not is_killed:
            break
    assert roll_back(copy, to=2).restores == 2


def test_a_damaged_export_stops_a_run_and_the_way_out_works(root, push, status, monkeypatch):
    monkeypatch.setattr(integrity, "export_again", shutil.copytree)
    push("a"), push("b")
    with pytest.raises(UsageError, match="Version 2 is not another model"):
        roll_back(root, to=2)
    (root.serving / "2" / "vocabulary.json").write_text("")
    with pytest.raises(UsageError, match=r"2/vocabulary.json has changed.*rollback --to 2"):
        release_in_service(root)
    assert roll_back(root, to=2).version == 3
    assert (status(root), withdrawn_releases(root)) == ((3, None), [])


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\xff\0", b'{"format_version": "1"}'])
@pytest.mark.parametrize("name", ["root.json", "releases/1.json", "releases/2.json"])
def test_a_damaged_record_is_named(root, push, status, name, content):
    push("a"), push("b")
    (root.path / name).write_bytes(content)
    assert f"{root.path / name} is damaged" in status(root)[1]
    (root.path / name).unlink()
    with root.claimed():
        assert push("c") == (3, True)


def test_stray_files_are_passed_over_with_a_warning(root, push, status, caplog):
    push("a"), push("b"), RunRecord(id="night").save(root)
    for stray in ("2 copy.json", "02.json", "2.bak.json"):
        shutil.copy(root.releases / "2.json", root.releases / stray)
    shutil.copy(root.runs / "night.json", root.runs / "night copy.json")
    (root.runs / "empty.json").touch()
    assert status(root) == (2, None)
    assert all(name in caplog.text for name in ("2 copy.json", "night copy.json", "empty.json"))
    assert [run.id for run in all_runs(root)] == ["night"]
    assert (roll_back(root).version, push("c")) == (3, (4, True))


@pytest.mark.parametrize("name", ["9", "009", "1766700000"])
def test_a_version_that_was_copied_in_is_not_passed_off_as_ours(root, push, status, name):
    push("a"), push("b")
    shutil.copytree(root.serving / "1", root.serving / name)
    assert f"did not push version {int(name)}" in status(root)[1]
    with pytest.raises(UsageError, match="Move that version"):
        roll_back(root)


def damage(root, choose):
    """Mostly to the newest versions, where it matters."""
    version = str(max(1, (root.served_version() or 1) - choose.choice([0, 0, 1, 1, 2])))
    folder = choose.choice([root.serving, root.serving, root.models]) / version
    if not (files := sorted(file for file in folder.rglob("*") if file.is_file())):
        return
    file = choose.choice(files)
    content = file.read_bytes()
    match choose.choice(["cut", "flip", "delete", "empty the folder", "delete the folder"]):
        case "cut":
            file.write_bytes(content[: choose.randrange(len(content) or 1)])
        case "flip":
            file.write_bytes(bytes(byte ^ 255 for byte in content[:64]) + content[64:])
        case "delete":
            file.unlink()
        case how:
            shutil.rmtree(folder)
            if how == "empty the folder":
                folder.mkdir()


def was_killed(command, changes):
    """Runs it in a process that ends, with no cleaning up, after so many changes to files."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, KILLED)
        return code == KILLED
    countdown = iter(range(changes, -1, -1))
    sys.addaudithook(
        lambda name, _: name in CHANGES_FILES and (next(countdown) or os._exit(KILLED))
    )
    try:
        with suppress(RE2Error):
            command()
        os._exit(0)
    finally:
        os._exit(1)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return frozenset((str(file.relative_to(folder)), file.read_bytes()) for file in files)


@pytest.mark.parametrize(
    "seeds",
    [range(4), pytest.param(range(4, 100), marks=pytest.mark.acceptance)],
    ids=["few", "many"],
)
def test_the_status_only_names_a_version_that_a_server_serves(
    seeds, tmp_path, push_real, status, export_dir, monkeypatch
):
    # Exporting takes seconds, and every model here has the same export.
    monkeypatch.setattr(integrity, "export_again", lambda _, to: shutil.copytree(export_dir, to))
    loaded, seen = set(), set()

    def check(root):
        version, error = status(root)
        if version is None:
            return error
        assert version == root.served_version()
        read_model(root.models / str(version))
        if (export := contents(root.serving / str(version))) not in loaded:
            assert VersionedModel(root.serving).current.version == version
            loaded.add(export)
        return None

    def next_rollback(root):
        return earlier_releases(root, served_release(root))[:1]

    for seed in seeds:
        choose, root, error = random.Random(seed), Root(tmp_path / str(seed)), None
        with root.claimed():
            push_real(root, 0)
        for step in range(1, 30):
            to = choose.choice([None, choose.randint(1, root.served_version() or 1)])
            commands = {
                "push": lambda: push_real(root, step),  # noqa: B023
                "rollback": lambda: roll_back(root, to),  # noqa: B023
                "prune": lambda: prune(root, timedelta(0), 1),  # noqa: B023
            }
            name = choose.choice([*commands, "push", "damage"])
            if name == "damage":
                damage(root, choose)
            elif choose.random() < 0.3:
                if was_killed(commands[name], choose.randrange(12 if name == "prune" else 45)):
                    seen.add(f"killed {name}")
                assert error or not check(root), (seed, step)
            else:
                served = root.served_version()
                before = served and not error and name == "prune" and next_rollback(root)
                with suppress(RE2Error):
                    commands[name]()
                    seen.add(name)
                    assert not check(root), (seed, step)
                    assert name == "prune" or root.served_version() > (served or 0)
                    assert not before or before == next_rollback(root)
            if error := check(root):
                seen.add("damage")
        shutil.rmtree(root.path)
    assert seen == {*commands, "damage", *(f"killed {name}" for name in commands)}
