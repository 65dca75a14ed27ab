"""Other tasks and other labels, through those of the pipeline's components that depend on them."""

import random
import shutil
from itertools import product

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.utils.console import shown
from re2_pipeline import Data, Gate, PipelineSettings
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root.runs import Push
from re2_pipeline.storage import read_record
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.pipeline.components import Components
from tests.toy import TINY, WITH_WINDOW, passage_rows, scored_rows, toy_rows, write_tsv

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("forked_probe")]

# In letters that the served model knows, or the run would be refused for unknown tokens.
SPAM = [(f"spam {''.join(word)}", "spam spam", "another") for word in product(*["abcdef"] * 3)]


@pytest.fixture
def trained(root, tmp_path):
    def on(rows, config=TINY, **settings):
        data = Data(train=str(write_tsv(tmp_path / "pairs.tsv", rows)))
        components = Components(PipelineSettings(data=data, config=config, **settings), root)
        components.run("ExampleGen", "Resolver", "Prepare", "DataGate")
        components.train()
        return components

    return on


def judged(components):
    return read_record(components.run("Evaluator")["blessing"], Verdict)


def pushed(components):
    return read_record(components.run("ServingCheck", "Pusher")["pushed_model"], Push)


@pytest.mark.parametrize(
    ("rows", "config", "metric"),
    [(scored_rows(600), TINY, "spearman"), (passage_rows(160), WITH_WINDOW, "mrr")],
    ids=["scores", "ranks of passages"],
)
def test_the_other_tasks_are_gated_by_their_own_metric_and_served(
    trained, root, rows, config, metric, capfd
):
    with shown():
        components = trained(rows, config, gate=Gate(floor=0.6))
        verdict, push = judged(components), pushed(components)
    assert (push.refusal, push.version) == (None, 1)
    said = capfd.readouterr().err
    assert (verdict.metric, f"Dev {metric}" in said) == (metric, True)
    assert "Warning: " not in said.replace("Warning: the dev split is small", "")
    ours, overlap = verdict.estimate, verdict.word_overlap
    unit, pairs_in_one = ("queries", 5) if metric == "mrr" else ("pairs", 1)
    assert ours.count == overlap.count == verdict.examples / pairs_in_one
    assert ours.low < verdict.value <= ours.high
    assert f"{verdict.value:.4f} on {ours.count} {unit} (95% interval" in verdict.describe()
    assert f"word overlap alone: {metric} {overlap.value:.4f}" in verdict.describe()
    matcher = Matcher.load(root.models / "1")
    assert "<svg" in (root.reports / "1.html").read_text()
    assert not list(root.models.rglob("*.html"))
    question, candidates = "where is my card", ["about your parcel", "about your card"]
    if metric == "mrr":
        candidates = ["and so on " * 100 + candidate for candidate in candidates]
    with EmbeddedServer(root.serving, port=0) as server, Client(server.address) as client:
        ranked, why = client.rank(question, candidates), client.explain(question, candidates[0])
    assert [candidate.index for candidate in ranked] == [1, 0]
    expected = [candidate.score for candidate in matcher.rank(question, candidates)]
    assert [candidate.score for candidate in ranked] == pytest.approx(expected, rel=1e-5, abs=1e-5)
    local = matcher.explain(question, candidates[0])
    assert (why.tokens_a, why.tokens_b) == (local.tokens_a, local.tokens_b)
    np.testing.assert_allclose(why.alignment_b, local.alignment_b, atol=1e-5)


def test_a_model_with_other_classes_is_compared_by_label(
    trained, root, push_real, matcher, tmp_path
):
    push_real(root, 1)
    rows = [*toy_rows(900), *SPAM, ("", "card", "different")]
    good = trained(rows, gate=(new_label := Gate(allow=("new-label",))))

    # On shuffled labels both models guess, but the served one also gets these 20 pairs right.
    labels = random.Random(0).sample([row[2] for row in rows[:100]], 100)
    shuffled = [(*row[:2], label) for row, label in zip(rows, labels, strict=False)]
    its_own = [
        (*row[:2], m.label) for row, m in zip(SPAM, matcher.predict(SPAM[:20]), strict=False)
    ]
    gate = write_tsv(tmp_path / "gate.tsv", shuffled + its_own)
    data = Data(train=str(tmp_path / "pairs.tsv"), gate=str(gate))
    bad = Components(PipelineSettings(data=data, config=TINY, gate=new_label), root)
    bad.run("ExampleGen", "Resolver")
    bad.judge_all_of_the_gate()
    shutil.copytree(good.model, bad.model, dirs_exist_ok=True)
    verdict = judged(bad)
    failed = [check.name for check in verdict.checks if not check.passed]
    assert failed == ["floor", "baseline", "drift"]
    assert verdict.baseline - verdict.value == pytest.approx(20 / 120, abs=0.03)
    assert "fails the baseline check" in pushed(bad).refusal
    assert root.served_version() == 1

    verdict = judged(good)
    assert 0.7 < verdict.baseline < 0.9 < verdict.value
    floor = verdict.checks[0]
    assert (floor.needs, floor.reason) == (
        verdict.word_overlap.value,
        "what word overlap alone gets",
    )
    assert pushed(good).version == root.served_version() == 2
