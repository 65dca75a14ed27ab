"""The published table is that of the measured cells, and a run that measures them can resume."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.datasets import DATASETS
from benchmarks.results.cells import Cell
from benchmarks.results.report import by_labels
from benchmarks.results.rows import ROWS, Row
from benchmarks.results.store import Store
from tests.conftest import PROJECT

RESULT = {"test": {"accuracy": 0.5}}


def test_the_docs_have_the_table_that_todays_models_measured():
    table = by_labels(Store(PROJECT / "benchmarks" / "results" / "published.json"))
    assert "not run" not in table
    assert table in (PROJECT / "docs" / "benchmarks.md").read_text()


def test_cells_that_finish_together_are_all_kept(tmp_path):
    store = Store(tmp_path / "results.json")
    cells = [Cell("fast", dataset, seed) for dataset in DATASETS for seed in range(3)]
    store.keep_costs({"fast": 0.6})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda cell: store.keep_result(cell, RESULT), cells))
    assert [store.result(cell)["test"] for cell in cells] == [RESULT["test"]] * len(cells)
    assert store.costs() == {"fast": 0.6}
    assert list(tmp_path.iterdir()) == [store.file]


def test_a_cell_runs_again_if_its_line_is_deleted_or_its_settings_change(tmp_path, monkeypatch):
    store = Store(tmp_path / "results.json")
    kept, changed, deleted = cells = [Cell(row, "sick", 0) for row in ("base", "fast", "overlap")]
    for cell in cells:
        store.keep_result(cell, RESULT)
    lines = store.file.read_text().splitlines(keepends=True)
    store.file.write_text("".join(line for line in lines if deleted.name not in line))
    monkeypatch.setitem(ROWS, "fast", Row("`fast`", None, settings={"max_length": 9}))
    assert store.result(kept)
    assert not store.result(changed)
    assert not store.result(deleted)
