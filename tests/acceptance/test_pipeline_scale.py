"""The pipeline from 50,000 pairs to 500,000, and with Beam's worker processes."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import yaml

from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

WORKERS = ["--beam=--direct_running_mode=multi_processing", "--beam=--direct_num_workers=2"]


def write_spans(folder, count):
    """Every text differs, and each file is sorted by label."""
    folder.mkdir()
    rows = [(f"{a} {n}", f"{b} {n + 1}", label) for n, (a, b, label) in enumerate(toy_rows(count))]
    for span in range(5):
        write_tsv(folder / f"{span}.tsv", sorted(rows[span::5], key=lambda row: row[2]))


def run(folder, count, *options):
    """Returns the seconds, and the most gigabytes that all of its processes held at once."""
    write_spans(folder / str(count), count)
    (folder / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    options = ["--root", f"root-{count}", "--config", "tiny.yaml", "--max-steps", "1000", *options]
    options.append("--floor=0.8")  # word overlap is perfect on these pairs
    command = [sys.executable, "-m", "re2_keras", "pipeline", "run", str(count), "--json", *options]
    started, peak = time.monotonic(), 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
        verdict = json.load(process.stdout)
    seconds = time.monotonic() - started
    print(f"{count:,} pairs: {seconds:.0f} s, {peak / 1e9:.2f} GB")
    assert (verdict["state"], round(10 * verdict["examples"] / count)) == ("pushed", 1)
    assert verdict["value"] > 0.95
    return seconds, peak / 1e9


def test_ten_times_the_pairs(tmp_path):
    (small, _), (large, gigabytes) = run(tmp_path, 50_000), run(tmp_path, 500_000)
    assert large <= 12 * small
    assert gigabytes < 4


def test_worker_processes(tmp_path):
    run(tmp_path, 50_000, *WORKERS)
    written = tmp_path.glob("root-*/artifacts/ExampleGen/examples/*/Split-train/*.gz")
    assert len(list(written)) > 1, "one worker read every file"
