"""Our clients get from any server what `Matcher` gives."""

import asyncio

import numpy as np
import pytest

from re2_serving import AsyncClient, Client
from tests.toy import HARD_PAIRS, toy_rows

PAIRS = [*HARD_PAIRS, ("cut off \ud83d", "card"), *toy_rows(300)]
QUERY, CANDIDATES = "where is my card", ["parcel problem", "card problem", ""]


def synchronously(server):
    with Client(server.grpc, name=server.name) as client:
        client.wait_until_ready()
        return client.predict(PAIRS), client.rank(QUERY, CANDIDATES), client.explain(*PAIRS[0])


def asynchronously(server):
    async def ask():
        async with AsyncClient(server.grpc, name=server.name) as client:
            await client.wait_until_ready()
            calls = client.predict(PAIRS), client.rank(QUERY, CANDIDATES), client.explain(*PAIRS[0])
            return await asyncio.gather(*calls)

    return asyncio.run(ask())


@pytest.mark.parametrize("ask", [synchronously, asynchronously])
def test_predict_rank_and_explain(server, expected, ask):
    matches, ranked, why = ask(server)
    for match, local in zip(matches, server.matcher.predict(PAIRS), strict=True):
        assert match.label == local.label
        assert match.score == pytest.approx(local.score, abs=1e-5)
        assert match.confidence == pytest.approx(local.confidence, abs=1e-5)
        assert match.threshold == local.threshold
        assert match.probabilities == pytest.approx(local.probabilities, abs=1e-5)
    scores = [candidate.score for candidate in ranked]
    assert sorted(candidate.index for candidate in ranked) == [0, 1, 2]
    *texts, blank = ranked
    assert sorted(scores, reverse=True) == scores
    assert (scores[:-1], blank.text) == (expected([(QUERY, one.text) for one in texts]), "")
    local = server.matcher.explain(*PAIRS[0])
    assert (why.tokens_a, why.tokens_b) == (local.tokens_a, local.tokens_b)
    np.testing.assert_allclose(why.alignment_a, local.alignment_a, atol=1e-5)
