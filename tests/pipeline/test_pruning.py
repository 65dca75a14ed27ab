import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from re2_keras.errors import RE2Error, RefusedError, UsageError
from re2_pipeline.root.folder import versions_in
from re2_pipeline.root.pruning import prune
from re2_pipeline.root.releases import Origin, roll_back, served_release
from re2_pipeline.root.runs import RunRecord, Step, all_runs

WEEK = timedelta(days=7)


def add_run(root, days_ago, made, used=(), **fields):
    started = datetime.now(UTC) - timedelta(days=days_ago)
    files = [root.logs / f"{days_ago}.log", root.artifacts / made / "data"]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("1234")
    for path in (*files, root.artifacts / made):
        os.utime(path, (started.timestamp() + 1,) * 2)
    uris = [f"/as/a/pod/saw/it/artifacts/{name}" for name in (made, *used)]
    steps = {"Trainer": Step(seconds=1, cached=False)}
    fields = {"version": 1, "artifacts": uris, "steps": steps} | fields
    RunRecord(id=str(days_ago), started=started, **fields).save(root)


def artifacts(root):
    return sorted(int(path.name) for path in root.artifacts.glob("*/*/*"))


def test_old_runs_go_but_not_what_a_kept_run_took_from_the_cache(root):
    add_run(root, 30, "Trainer/model/1"), add_run(root, 20, "Trainer/model/2")
    add_run(root, 3, "Pusher/pushed_model/3", used=["Trainer/model/2"])
    planned = prune(root, WEEK, dry_run=True)
    assert artifacts(root) == [1, 2, 3]
    assert prune(root, WEEK) == planned
    assert artifacts(root) == [2, 3]
    assert [run.id for run in all_runs(root)] == [log.stem for log in root.logs.iterdir()] == ["3"]
    assert prune(root, timedelta(0)).paths == []


def test_a_run_that_may_be_between_two_pods_keeps_its_artifacts(root):
    add_run(root, 9, "Trainer/model/1", version=None)
    add_run(root, 3, "Trainer/model/2", version=None)
    add_run(root, 2, "Trainer/model/3")
    add_run(root, 1, "Trainer/model/4", artifacts=[])  # as the first release recorded it
    prune(root, timedelta(0))
    assert artifacts(root) == [2, 4]
    with root.claimed(), pytest.raises(RE2Error, match="Another run"):
        prune(root, WEEK)


def test_versions_go_only_when_asked_and_rollbacks_still_reach_as_many(root, push, run_re2):
    push("a"), push("b"), push("c"), push("bad"), roll_back(root), push("d"), push("e")
    assert prune(root, timedelta(0)).versions == []
    result = run_re2("pipeline", "prune", "--root", root.path, "--keep-versions", "2", "--json")
    assert json.loads(result.stdout)["versions"] == [1, 2, 3, 4]
    assert versions_in(root.serving) == versions_in(root.models) == [7, 6, 5]
    assert versions_in(root.withdrawn) == []
    assert [roll_back(root).restores for _ in range(2)] == [6, 5]
    with pytest.raises(RefusedError, match="version 4, which was rolled back"):
        push("bad")


def test_the_served_models_start_stays_and_a_damaged_model_does_not_count(root, push):
    push("a")
    start = served_release(root).digest
    push("b"), push("c"), push("d"), push("e", Origin(recipe="e", started_from=start))
    (root.models / "4" / "vocabulary.json").unlink()
    assert prune(root, WEEK, 1).versions == [2]


def test_no_version_goes_while_a_server_may_have_fallen_back_on_it(root, push):
    push("a"), push("b"), push("c")
    (root.serving / "3" / "matcher.json").unlink()
    with pytest.raises(UsageError, match="Version 3 is damaged"):
        prune(root, WEEK, 1)
    assert versions_in(root.serving) == [3, 2, 1]
