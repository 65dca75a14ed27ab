"""The names in `compat/`, which users copied from the first release's examples."""

import os
import subprocess
import sys

from re2_pipeline.environment.managed import copy_of_this_build
from tests.toy import toy_rows, write_tsv

PROGRAM = """
from re2_core.baseline import word_overlap_score
from re2_core.pairs.reader import PairReader

pairs = PairReader("pairs.tsv").read()
print(word_overlap_score("classification", pairs[:80], pairs[80:])["accuracy"])
"""


def assert_old_names_work(python, folder, environment=None):
    def run(*arguments):
        command = [python, *arguments]
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    write_tsv(folder / "pairs.tsv", toy_rows(200))
    assert "200 pairs" in run("-m", "re2_cli", "check", "pairs.tsv")
    assert float(run("-c", PROGRAM)) > 0.6


def test_the_old_names_work_in_the_managed_environments_copy_of_the_code(tmp_path):
    build = copy_of_this_build(tmp_path / "home")
    # Or the checkout would stand in for a package that the copy lacks.
    assert {"re2_cli", "re2_core", "re2_keras"} <= {package.name for package in build.iterdir()}
    assert_old_names_work(sys.executable, tmp_path, os.environ | {"PYTHONPATH": str(build)})
