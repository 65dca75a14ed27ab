import json
import shutil
from datetime import timedelta

import pytest

from re2_keras.config import Config
from re2_keras.errors import RefusedError, UsageError
from re2_keras.model_folder.files import read_manifest
from re2_keras.model_folder.trials import Trial, Tuning
from re2_keras.training.tuning_options import TuningOptions
from re2_pipeline.root.folder import versions_in
from re2_pipeline.root.pruning import prune
from re2_pipeline.root.releases import release_in_service, roll_back, served_release
from re2_pipeline.training.starting_point import choose_starting_point


def served(root):
    version = root.served_version()
    return version, (root.serving / str(version) / "weights.safetensors").read_text()


def test_rollbacks_go_further_back_and_never_to_a_withdrawn_model(root, push):
    assert [push(name) for name in "abcc"] == [(1, True), (2, True), (3, True), (3, False)]
    roll_back(root)
    assert served(root) == (4, "b")
    roll_back(root)
    assert served(root) == (5, "a")
    assert (versions_in(root.serving), versions_in(root.withdrawn)) == ([5, 1], [4, 3, 2])
    with pytest.raises(UsageError, match="--to takes 2, 3, 4"):
        roll_back(root)
    roll_back(root, to=3)
    assert served(root) == (6, "c")
    assert (root.models / "6" / "weights.safetensors").read_text() == "c"


def test_undoing_a_rollback_withdraws_nothing(root, push):
    push("a"), push("b"), push("c"), roll_back(root), roll_back(root, to=3), roll_back(root)
    assert served(root) == (6, "b")


@pytest.mark.parametrize("is_earlier_root", [False, True])
def test_a_rollback_withdraws_the_models_that_it_skips(root, push, is_earlier_root):
    push("a"), push("b"), push("c"), roll_back(root, to=1)
    if is_earlier_root:  # which has the same records, and every export in the served folder
        for export in list(root.withdrawn.iterdir()):
            export.rename(root.serving / export.name)
        before = sorted(root.path.rglob("*"))
        for keep_versions in None, 1:
            prune(root, timedelta(0), keep_versions, dry_run=True)
        assert sorted(root.path.rglob("*")) == before
        release_in_service(root)
    assert (versions_in(root.serving), versions_in(root.withdrawn)) == ([4, 1], [3, 2])
    with pytest.raises(UsageError, match="no earlier model"):
        roll_back(root)
    roll_back(root, to=2)
    assert served(root) == (5, "b")


def test_a_rollback_never_goes_forward_after_models_were_brought_back(root, push):
    push("a"), push("b"), push("c")
    for version in 1, 3, 2:
        roll_back(root, to=version)
    push("d"), roll_back(root, to=2), roll_back(root)
    assert served(root) == (9, "a")


def test_a_killed_rollback_withdraws_nothing(root, push):
    push("a"), push("b"), roll_back(root)
    shutil.rmtree(root.serving / "3")
    (root.withdrawn / "2").rename(root.serving / "2")
    push("c"), roll_back(root)
    assert served(root) == (5, "b")


def test_a_model_stays_withdrawn_if_the_rollbacks_own_export_is_lost(root, push):
    push("a"), push("b"), roll_back(root)
    shutil.rmtree(root.serving / "3")
    assert served(root) == (1, "a")
    push("c")
    with pytest.raises(RefusedError, match="version 2, which was rolled back"):
        push("b")


def test_a_model_that_was_changed_is_not_republished(root, push):
    push("a"), push("b")
    (root.models / "1" / "weights.safetensors").write_text("b")
    with pytest.raises(UsageError, match="has changed"):
        roll_back(root)


def test_the_next_run_does_not_push_what_was_rolled_back(root, push):
    push("a"), push("b"), roll_back(root)
    with pytest.raises(RefusedError, match="version 2, which was rolled back"):
        push("b")
    assert push("c") == (4, True)


def test_a_model_judged_against_a_replaced_one_is_not_pushed(root, push):
    push("a")
    earlier = served_release(root).digest
    push("b")
    for baseline in (earlier, None):
        with pytest.raises(RefusedError, match="version 2 was published after"):
            push("c", judged_against=baseline)
    assert served(root) == (2, "b")


@pytest.mark.parametrize(("then", "version"), [("b", 2), ("c", 3)])
def test_only_the_same_model_finishes_an_interrupted_push(root, push, then, version):
    push("a"), push("b")
    (root.serving / "2").rename(root.serving.with_name(".staging"))
    assert push(then) == (version, True)
    assert [path.name for path in root.serving.parent.iterdir()] == ["re2"]


def test_a_root_from_before_records_has_a_status_and_rolls_back(root, push, run_re2):
    push("a"), push("b")
    shutil.rmtree(root.releases)
    assert "no record of its data" in run_re2("pipeline", "status", "--root", root.path).stdout
    result = run_re2("pipeline", "rollback", "--root", root.path, "--json")
    assert json.loads(result.stdout) == {"version": 3, "restores": 1, "withdraws": 2}
    assert push("c") == (4, True)


def test_training_starts_from_the_served_model_unless_nothing_is_new(root, push, data, model_dir):
    config = Config.model_validate(read_manifest(model_dir)["config"])

    def start(data=data, config=config, warm_start=None):
        return choose_starting_point(root, data, config, warm_start)

    def on_day(day):
        files = [data.files[0].model_copy(update={"sha256": day})]
        return data.model_copy(update={"files": files})

    first = start()
    push("a", first.origin)
    assert start() == first
    assert first.model is None
    second = start(on_day("2"))
    push("b", second.origin)
    assert start(on_day("2")) == second
    assert (second.model, start(on_day("3")).model) == (root.models / "1", root.models / "2")
    assert start(on_day("3"), warm_start=False).model is None
    assert start(on_day("3").model_copy(update={"in_spans": False})).model is None
    assert "has another model.embedding_dim" in start(on_day("3"), Config()).note


def test_a_warm_start_is_only_from_a_version_that_came_from_init(
    root, push, data, model_dir, tmp_path
):
    config = Config.model_validate(read_manifest(model_dir)["config"])

    def start(day, init):
        files = [data.files[0].model_copy(update={"sha256": day})]
        night = data.model_copy(update={"files": files})
        return choose_starting_point(root, night, config, None, init=init and str(init))

    push("a", start("1", None).origin)
    assert served_release(root).provenance.origin.init is None
    first = start("1", model_dir)
    assert (first.model, first.note) == (None, "No warm start: version 1 is not from --init.")
    push("b", first.origin)
    assert start("1", model_dir).origin == first.origin
    push("c", start("2", None).origin)
    moved = shutil.copytree(model_dir, tmp_path / "moved")
    assert start("3", moved).model == root.models / "3"
    (moved / "weights.safetensors").write_text("another model")
    assert start("3", moved).model is None


def test_tuned_settings_are_kept_until_the_user_changes_them(root, push, data, model_dir):
    config = Config.model_validate(read_manifest(model_dir)["config"])
    chosen = {"training.learning_rate": 0.04, "model.dropout": 0.1}

    def night(name, config=config, **options):
        start = choose_starting_point(root, data, config, None, **options)
        found = Tuning(metric="accuracy", trials=[Trial(settings=chosen, dev_metric=1)], best=1)
        tuning = found if options else start.tuning
        push(name, start.origin, tuning=tuning and tuning.model_dump())
        return start.tuning and start.tuning.chosen.settings

    assert night("a", tune=TuningOptions(trials=2)) is None
    assert night("b") == night("c", config.with_training(epochs=2)) == chosen
    slower = config.with_training(learning_rate=0.001)
    assert night("d", slower) == night("e", slower) == {"model.dropout": 0.1}
    roll_back(root, to=2)
    assert night("f") == chosen
    assert night("of another architecture", Config()) is None
