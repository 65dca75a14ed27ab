import shutil

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.config import Config
from re2_keras.data.pair import Pair
from re2_keras.model_folder.manifest import load_task
from re2_keras.tasks.intervals import Estimate
from re2_keras.tasks.task import Chance
from re2_pipeline import Data, Gate
from re2_pipeline.data.survey import survey_here
from re2_pipeline.gate import anomalies
from re2_pipeline.gate.anomalies import Labels, Share
from re2_pipeline.gate.checks import (
    Slice,
    Verdict,
    failed_drift_checks,
    failed_slice_checks,
    floor_check,
)
from re2_pipeline.gate.serving import check_export
from tests.toy import scored_rows, toy_rows, write_tsv


@pytest.fixture
def summary(tmp_path):
    def of(*spans, **config):
        for number, rows in enumerate(spans):
            write_tsv(tmp_path / f"{number}.tsv", rows)
        return survey_here(Data(train=str(tmp_path)), Config(**config))

    return of


def relabelled(**names):
    return [(a, b, names.get(label, label)) for a, b, label in toy_rows(300)]


@pytest.mark.parametrize(
    ("rows", "config", "kinds"),
    [
        (toy_rows(300, 1), {}, []),
        (relabelled(same="SAME"), {}, ["new-label"]),
        ([*toy_rows(300), ("a", "b", "maybe")], {}, ["new-label"]),
        (relabelled(different="other"), {}, ["new-label", "missing-label"]),
        (toy_rows(300), {"positive_label": "different"}, ["positive-label"]),
        (scored_rows(300), {}, ["task"]),
    ],
)
def test_labels_are_held_against_the_served_models(summary, model_dir, rows, config, kinds):
    served = Labels.of(load_task(model_dir))
    found = anomalies.label_changes(summary(rows, **config), served)
    assert [anomaly.kind for anomaly in found] == kinds


@pytest.mark.parametrize(("scale", "count"), [((9, 52), 0), ((1, 5), 1)])
def test_scores_on_another_scale_are_new_labels(summary, scale, count):
    served = Labels("regression", [], None, scale)
    assert len(list(anomalies.label_changes(summary(scored_rows(300)), served))) == count


@pytest.mark.parametrize(
    ("usual", "now", "jumps"),
    [
        (Share(0, 1000), Share(15, 1000), False),
        (Share(0, 1000), Share(30, 1000), True),
        (Share(0, 1000), Share(3, 10), False),
        (Share(100, 1000), Share(150, 1000), False),
        (Share(600, 1000), Share(990, 1000), True),
    ],
)
def test_only_a_new_spans_share_can_jump(summary, usual, now, jumps):
    served, data = summary(toy_rows(300)), summary(toy_rows(300), toy_rows(300, 1))
    shares = {"0.tsv": {"empty-texts": Share(999, 1000)}, "1.tsv": {"empty-texts": now}}
    found = list(anomalies.against_served(data, shares, served, {"empty-texts": usual}))
    assert len(found) == jumps
    assert all(f"{now.value:.1%}" in a.description and "1.tsv" in a.description for a in found)


@pytest.mark.parametrize(("rows", "kinds"), [(200, ["label-share"]), (20, [])])
def test_a_day_of_one_label(summary, rows, kinds):
    served, data = summary(toy_rows(3000)), summary(toy_rows(3000), toy_rows(rows, 1)[::2])
    found = anomalies.against_served(data, {"1.tsv": {}}, served, {})
    assert [anomaly.kind for anomaly in found] == kinds


def test_before_a_first_push_the_newest_span_is_held_against_the_rest(summary):
    data = summary(toy_rows(300), [*toy_rows(300, 1), ("a", "b", "maybe")])
    shares = {"0.tsv": {"unknown-tokens": Share(0, 99)}, "1.tsv": {"unknown-tokens": Share(50, 99)}}
    found = anomalies.against_earlier_spans(data, shares)
    assert [anomaly.kind for anomaly in found] == ["unknown-tokens", "new-label"]


@pytest.mark.parametrize(
    ("value", "can_block", "blocks"), [(0.74, True, True), (0.76, True, False), (0.0, False, False)]
)
def test_a_slice_blocks_only_if_it_is_large_and_clearly_worse(value, can_block, blocks):
    part = Slice(name="x", metric="m", value=value, baseline=0.9, size=400, can_block=can_block)
    refusals = [check.refusal() for check in failed_slice_checks(Gate(), [part])]
    assert refusals == ["its m of 0.7400 fails the slice (x) check, which needs 0.7500"] * blocks


@pytest.mark.parametrize(
    ("baseline", "allow", "blocks"),
    [
        (0.02, (), True),
        (0.02, ("new-label", "missing-label", "positive-label", "task"), True),
        (0.02, ("drift",), False),
        (0.8, (), False),
    ],
)
def test_flipped_labels_show_in_the_served_models_fall(baseline, allow, blocks):
    pushed = Verdict(model="", metric="m", value=1, baseline=None, examples=1, checks=[], slices=[])
    checks = failed_drift_checks(Gate(allow=allow), baseline, pushed, Chance(0.5, 0.03))
    assert [check.name for check in checks] == ["drift"] * blocks


def test_a_new_label_is_no_drift(model_dir):
    from re2_pipeline.components.main_metric import ON_KNOWN, _computations

    task = load_task(model_dir)
    (computation,) = _computations(task.model_dump_json(), "accuracy", list(task.classes))
    rows = [(b"same", b"", b"same", 0.9), (b"different", b"", b"different", 0.1)]
    measured = computation.combiner.extract_output(rows + [(b"spam", b"", b"same", 0.9)] * 6)
    values = {key.name: value for key, value in measured.items()}
    assert (values["accuracy"], values[ON_KNOWN]) == (0.25, 1)


@pytest.mark.parametrize(
    ("value", "overlap", "floor", "passes"),
    [
        (0.8, 0.9, None, False),
        (0.9, 0.9, None, True),
        (0.8, 0.9, 0.7, True),
        (0.55, 0.4, None, False),
    ],
)
def test_a_model_must_match_word_overlap_unless_a_floor_is_given(value, overlap, floor, passes):
    by_words = Estimate(value=overlap, low=0, high=1, count=100)
    check = floor_check(Gate(floor=floor), "accuracy", value, Chance(0.5, 0.03), by_words)
    assert check.passed == passes


@pytest.mark.slow
def test_an_export_that_is_damaged_or_answers_otherwise_fails(
    model_dir, export_dir, tmp_path, request
):
    pairs = [Pair(*row) for row in toy_rows(8)]
    shutil.copytree(export_dir, tmp_path / "damaged")
    next((tmp_path / "damaged" / "variables").glob("*.data*")).write_bytes(b"cut")
    check = check_export(model_dir, tmp_path / "damaged", pairs)
    assert (check.passed, check.value) == (False, None)
    assert "could not run the export" in check.refusal()

    request.getfixturevalue("forked_probe")  # one new process has been enough
    other = Matcher.load(model_dir)
    other.model.set_weights([np.roll(weight, 1) for weight in other.model.get_weights()])
    other.save(tmp_path / "other")
    check = check_export(tmp_path / "other", export_dir, pairs)
    assert not check.passed
    assert check.value > 0.1
