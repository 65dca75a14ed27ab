"""The docs' options for Flink and Spark, on Beam's own job server and a pool of workers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from re2_pipeline import Root
from tests.conftest import PROJECT
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

# Beam listens on every interface, so all this runs on a host of its own that has only loopback.
# The workers see an empty folder where the driver has its temporary one.
HOST = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
SCRIPT = """
ip link set lo up
hostname localhost
python -m apache_beam.runners.portability.local_job_service_main --port=8099 2> jobs.log &
unshare --mount sh -ec 'mount -t tmpfs tmpfs "$TMPDIR"; exec python -c "$POOL"' 2> pool.log &
timeout 120 sh -c 'until grep -q Listening jobs.log && grep -q Started pool.log; do sleep 1; done'
python -m re2_keras pipeline run "$@"
"""
# Its own entry point gives its log no handler.
POOL = """
import logging
from apache_beam.runners.worker import worker_pool_main
logging.basicConfig()
worker_pool_main.main(["--service_port=50000"])
"""


def test_workers_that_share_no_temporary_folder_push_a_model(tmp_path):
    [row] = re.findall(r"^\| Flink.*", (PROJECT / "docs" / "pipeline.md").read_text(), re.M)
    beam = [f"--beam={one.replace('HOST', 'localhost')}" for one in re.findall("`(.*?)`", row)]
    write_tsv(tmp_path / "pairs.tsv", toy_rows(900))
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    (tmp_path / "tmp").mkdir()
    # The pipeline copies to and from this as it does with a bucket, while to Beam it is a folder.
    artifacts = f"{tmp_path}/bucket://artifacts"
    options = ["pairs.tsv", "--config=tiny.yaml", "--root=root", f"--artifacts={artifacts}", *beam]
    options.append("--floor=0.8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        [*HOST, "sh", "-ec", SCRIPT, "sh", *options],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path / "tmp"), "POOL": POOL},
        check=True,
        timeout=3600,
    )
    root = Root(tmp_path / "root")
    assert root.served_version() == 1
    assert "Starting worker" in (tmp_path / "pool.log").read_text()
    assert f"{artifacts}/Prepare".encode() in root.metadata.read_bytes()
