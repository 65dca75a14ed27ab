import json

import numpy as np
import pytest
import yaml

from re2_keras import Matcher
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.toy import TINY, ranking_rows, scored_rows, write_tsv

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("rows", "metric"),
    [(scored_rows(900), "spearman"), (ranking_rows(250), "mrr")],
    ids=["scores", "ranks"],
)
def test_the_other_tasks_are_gated_by_their_own_metric_and_served(fork_re2, tmp_path, rows, metric):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    write_tsv(tmp_path / "pairs.tsv", rows)
    command = ["pipeline", "run", "pairs.tsv", "--config", "tiny.yaml", "--root", metric, "--json"]
    result = fork_re2(*command, cwd=tmp_path, env={"HF_HUB_OFFLINE": "1"})
    assert result.returncode == 0, result.stderr
    verdict = json.loads(result.stdout)
    assert verdict["metric"] == metric
    assert "Warning" not in result.stderr.replace("Warning: the dev split is small", "")
    ours, overlap = verdict["estimate"], verdict["word_overlap"]
    unit, pairs_in_one = ("queries", 5) if metric == "mrr" else ("pairs", 1)
    assert ours["count"] == overlap["count"] == verdict["examples"] / pairs_in_one
    assert ours["low"] < verdict["value"] <= ours["high"]
    assert f"{verdict['value']:.4f} on {ours['count']} {unit} (95% interval" in result.stderr
    assert f"word overlap alone: {metric} {overlap['value']:.4f}" in result.stderr
    matcher = Matcher.load(tmp_path / metric / "models" / "1")
    assert (tmp_path / metric / "models" / "1" / "report.html").is_file()
    question, candidates = "where is my card", ["about your parcel", "about your card"]
    with (
        EmbeddedServer(tmp_path / metric / "serving" / "re2", port=0) as server,
        Client(server.address) as client,
    ):
        ranked, why = client.rank(question, candidates), client.explain(question, candidates[0])
    assert [candidate.index for candidate in ranked] == [1, 0]
    expected = [candidate.score for candidate in matcher.rank(question, candidates)]
    assert [candidate.score for candidate in ranked] == pytest.approx(expected, rel=1e-5, abs=1e-5)
    local = matcher.explain(question, candidates[0])
    assert (why.tokens_a, why.tokens_b) == (local.tokens_a, local.tokens_b)
    np.testing.assert_allclose(why.alignment_b, local.alignment_b, atol=1e-5)
