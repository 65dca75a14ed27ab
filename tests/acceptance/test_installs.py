"""The package outside the checkout. These download about 5 GB."""

import os
import subprocess

import pytest
import yaml

from tests.conftest import PROJECT
from tests.programs import UV
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_trains_predicts_and_sets_up_the_pipeline(source, tmp_path, cache):
    def run(*command):
        environment = os.environ | {"RE2_CACHE": str(cache)}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    requirement = f"re2-keras @ git+{PROJECT.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", PROJECT, "clone")
        run(*UV, "build", "clone", "--out-dir", "dist")
        [requirement] = tmp_path.glob("dist/*.whl")
    run(*UV, "venv", "--python", "3.11", "--no-project", "venv")
    run(*UV, "pip", "install", "--python", "venv", requirement)
    run("rm", "-rf", "clone", "dist")

    write_tsv(tmp_path / "pairs.tsv", toy_rows(900))
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    re2 = tmp_path / "venv" / "bin" / "re2"
    run(re2, "train", "pairs.tsv", "--config", "tiny.yaml", "-o", "model")
    run(re2, "predict", "model", "pairs.tsv", "-o", "out.jsonl")
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 900
    run(re2, "pipeline", "setup")
    run(re2, "pipeline", "run", "pairs.tsv", "--config", "tiny.yaml", "--floor=0.8", "--root=root")
    assert (tmp_path / "root/serving/re2/1/saved_model.pb").is_file()
