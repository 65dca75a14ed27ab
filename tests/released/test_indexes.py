"""Indexes of 80 texts, from which two were removed and to which one was added."""

import pytest

from re2_keras import Index
from tests.released.stored import FORMAT2, assert_index_results, expected


@pytest.mark.parametrize(("folder", "has_graph"), [("index", False), ("index-graph", True)])
def test_an_index_finds_the_same_and_can_be_changed_and_saved(folder, has_graph, tmp_path):
    index, stored = Index.load(FORMAT2 / folder / "index"), expected(FORMAT2 / folder)
    assert (len(index), index.threshold) == (stored["entries"], stored["threshold"])
    assert bool(index._stored.searcher.graph) == has_graph
    assert_index_results(index, stored)

    index.remove("1")
    assert index.add([("the courier never rang", "parcel")]) == ["2"]
    index.upsert([{"id": "2", "text": "the courier never rang", "label": "courier"}])
    index.save(tmp_path / "index")
    assert Index.load(tmp_path / "index").search("the courier never rang").hits[0].id == "2"
