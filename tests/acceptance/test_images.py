"""The Dockerfiles and the README's commands, on a Debian that has nothing they did not ask for.

These need root, debootstrap and iproute2, and each downloads up to 5 GB.
"""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from tests import debian
from tests.conftest import PROJECT, copy_project
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = [
    pytest.mark.acceptance,
    pytest.mark.skipif(
        os.geteuid() != 0 or not shutil.which("debootstrap"), reason="needs root and debootstrap"
    ),
]

DOCKERFILES = sorted(PROJECT.glob("*/Dockerfile"))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    system = debian.bootstrap(tmp_path_factory.mktemp("debian") / "root")
    yield system
    shutil.rmtree(system.root)


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("dockerfile", DOCKERFILES, ids=lambda file: str(file.relative_to(PROJECT)))
def test_an_image_builds_and_its_user_can_work_without_a_network(dockerfile, base, scratch):
    # Each file opens with the command that builds it, whose last word is the context.
    context = copy_project(scratch / "project") / re.search(
        r"docker build .* (\S+)\n", dockerfile.read_text()
    ).group(1)
    debian.apply_dockerignore(context)
    image = debian.build(dockerfile, context, base, scratch)
    assert image.run("id -u", stdout=subprocess.PIPE).stdout != "0\n"

    program, *arguments = debian.default_command(dockerfile)
    if program == "tensorflow_model_server":  # which is in its base image, and in no package
        for file in re.findall(r"_file=(\S+)", " ".join(arguments)):
            image.run(f"test -r {file}")
        return
    image.run(f"{program} --help", network=False, stdout=subprocess.DEVNULL)
    report = image.run("re2 doctor --json", network=False, stdout=subprocess.PIPE).stdout
    works = {name for name, finding in json.loads(report).items() if finding["works"]}
    assert "engine" in works
    if dockerfile.parent.name == "pipeline":
        assert works >= {"TFX", "embeddings"}
        assert_pushes_a_model(image)
    else:
        query = "until re2 query a b; do kill -0 $! || exit; sleep 1; done"
        image.run(f"{shlex.join([program, *arguments])} & {query}", network=False)


def assert_pushes_a_model(image):
    write_tsv(image.path("/tmp/pairs.tsv"), toy_rows(900))
    # With the default embeddings, which the image must have brought.
    model = {name: value for name, value in TINY["model"].items() if name != "embedding_dim"}
    settings = {"model": model, "training": TINY["training"]}
    image.path("/tmp/tiny.yaml").write_text(yaml.safe_dump(settings))
    image.run(
        "re2 pipeline run /tmp/pairs.tsv --config /tmp/tiny.yaml --root root --floor 0.8",
        network=False,
    )
    assert image.path("root/serving/re2/1/saved_model.pb").is_file()


def checkout(base, root, packages):
    system = base.clone(root)
    system.folder = "/re2-keras"
    copy_project(system.path("."))
    command = f"apt-get update && apt-get install --yes --no-install-recommends {packages}"
    system.run(command, stdout=subprocess.DEVNULL)
    return system


def test_without_a_compiler_the_setup_says_so_before_it_installs(base, scratch):
    system = checkout(base, scratch / "system", "make")
    result = system.run("make setup", check=False, capture_output=True)
    assert result.returncode
    assert "apt install g++" in result.stderr
    assert not system.path(".venv").exists()


@pytest.fixture(scope="module")
def as_the_readme_asks(base, tmp_path_factory):
    packages = re.search(r"`apt install ([^`]+)`", (PROJECT / "README.md").read_text())[1]
    system = checkout(base, tmp_path_factory.mktemp("readme") / "system", packages)
    yield system
    shutil.rmtree(system.root)


@pytest.mark.parametrize("target", ["demo", "test"])
def test_a_command_of_the_readme_needs_only_the_packages_that_it_names(as_the_readme_asks, target):
    assert f"$ make {target} " in (PROJECT / "README.md").read_text()
    as_the_readme_asks.run(f"make {target}")
