"""What `re2 export` wrote."""

import tarfile

import numpy as np

from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.released.stored import FORMAT1, PAIRS, assert_scores, expected

EXPECTED = expected(FORMAT1 / "export")


def test_an_export_is_served_with_the_same_scores_and_explanation(tmp_path):
    with tarfile.open(FORMAT1 / "export" / "versions.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with EmbeddedServer(tmp_path, port=0) as server, Client(server.address) as client:
        assert_scores(client, EXPECTED["scores"])
        explanation = client.explain(*PAIRS[0])
    np.testing.assert_allclose(explanation.alignment_a, EXPECTED["alignment_a"], atol=1e-5)
