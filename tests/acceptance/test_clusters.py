"""A real MySQL server, data refused on Kubeflow, Vertex's containers and the image's embeddings."""

import getpass
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from re2_pipeline.root.folder import PASSWORD_VARIABLE, Root, connection_config
from tests.conftest import PROJECT
from tests.kubeflow_pods import ClusterRun, Compiled
from tests.programs import install_program
from tests.toy import TINY, toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

PASSWORD = "n0t/in@any#file"


@pytest.fixture(scope="module")
def mysql(tmp_path_factory):
    """The release and the arguments of the manifest, from conda-forge."""
    folder = tmp_path_factory.mktemp("mysql")
    *_, manifest = yaml.safe_load_all((PROJECT / "pipeline/k8s/mysql.yaml").read_text())
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    commands = install_program(f"mysql-server {container['image'].partition(':')[2]}.*", folder)
    mysqld = [commands / "mysqld", "--no-defaults", f"--user={getpass.getuser()}"]
    mysqld += [f"--datadir={folder}/data", f"--log-error={folder}/log.err", *container["args"]]
    subprocess.run([*mysqld, "--initialize-insecure"], check=True)
    (folder / "init.sql").write_text(
        f"CREATE USER re2 IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON re2.* TO re2;\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mysqld += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--mysqlx=OFF"]
    with subprocess.Popen([*mysqld, f"--init-file={folder}/init.sql"]) as server:
        try:
            while "ready for connections" not in (log := (folder / "log.err").read_text()):
                assert server.poll() is None, log
                time.sleep(0.2)
            yield f"mysql://re2@localhost:{port}/re2"
        finally:
            server.terminate()


@pytest.fixture
def options(tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    pairs = write_tsv(tmp_path / "pairs.tsv", toy_rows(900))
    return [pairs, "--root", tmp_path / "root", "--config", tmp_path / "tiny.yaml", "--floor=0.8"]


def compile_with(run_re2, folder, *options, env=None):
    file = folder / "pipeline.yaml"
    result = run_re2("pipeline", "compile", *options, "--image", "re2:1", "-o", file, env=env)
    assert result.returncode == 0, result.stderr
    return Compiled(file)


def test_metadata_goes_to_mysql_and_refused_data_never_reaches_the_trainer(
    mysql, options, run_re2, tmp_path, monkeypatch
):
    from ml_metadata import MetadataStore

    root, password = Root(tmp_path / "root"), {PASSWORD_VARIABLE: PASSWORD}
    options += ["--metadata", mysql]
    result = run_re2("pipeline", "run", *options, env=password)
    assert result.returncode == 0, result.stderr

    compiled = compile_with(run_re2, tmp_path, *options, "--mount", tmp_path, env=password)
    rows = toy_rows(900) + [(a, b, "<b>unsure</b>") for a, b, _ in toy_rows(90, seed=3)]
    parameters = {"data": str(write_tsv(tmp_path / "new.tsv", rows))}
    secrets = {"re2-metadata": {"password": PASSWORD}}
    run = ClusterRun(compiled, tmp_path / "pods", parameters, secrets).run()
    assert list(run.failures) == ["data-accepted"], run.failures
    assert "trainer" not in run.pods
    assert {pod.attempts for pod in run.pods.values()} == {1}
    page = Path(run.pods["data-report"].artifacts["verdict"].uri).read_text()
    assert "new-label" in page
    assert {line[:4] for line in page.splitlines() if "<b>" in line} == {"    "}

    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    store = MetadataStore(connection_config(mysql, root))
    assert len(store.get_contexts_by_type("pipeline_run")) == 2
    assert len(store.get_artifacts_by_type("PushedModel")) == 1
    assert not root.metadata.exists()
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file for file in files if PASSWORD.encode() in file.read_bytes()] == []
    assert not any(PASSWORD in pod.log for pod in run.pods.values())


@pytest.mark.parametrize(
    ("password", "database", "cause"),
    [("wrong", "re2", PASSWORD_VARIABLE), (PASSWORD, "other", "Access denied .* 'other'")],
)
def test_mysqls_refusal_is_explained(mysql, password, database, cause, monkeypatch):
    from re2_keras.errors import ServerError
    from re2_pipeline.root.folder import check_connection

    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    with pytest.raises(ServerError, match=cause):
        check_connection(f"{mysql.removesuffix('re2')}{database}")


def test_vertexs_containers_push_a_model_and_fail_on_a_worse_one(options, run_re2, tmp_path):
    options += ["--runner", "vertex", "--artifacts", tmp_path / "bucket"]
    compiled = compile_with(run_re2, tmp_path, *options)
    assert ClusterRun(compiled, tmp_path / "bucket").run().failures == {}
    assert run_re2("pipeline", "status", "--root", tmp_path / "root").returncode == 0

    rows = [(a, b, "same" if "card" in a else "different") for a, b, _ in toy_rows(900)]
    gate = write_tsv(tmp_path / "gate.tsv", toy_rows(100, seed=2))
    write_tsv(tmp_path / "pairs.tsv", rows)
    compiled = compile_with(run_re2, tmp_path, *options, "--gate", gate, "--epochs", "1")
    failures = ClusterRun(compiled, tmp_path / "bucket").run().failures
    assert list(failures) == ["Pusher"], failures
    assert "fails the baseline check" in failures["Pusher"]
    assert Root(tmp_path / "root").served_version() == 1


def test_the_images_embeddings_load_without_a_network(tmp_path):
    cache = os.environ | {"RE2_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-m", "re2_pipeline.environment.bake"], env=cache, check=True)
    load = (
        "from re2_keras.embedding_sources import CHINESE, ENGLISH\n"
        "from re2_keras import load_embeddings\n"
        "for dim, encoded in (128, True), (300, True), (300, False):\n"
        "    [load_embeddings(name, dim=dim, encoded=encoded) for name in (CHINESE, ENGLISH)]"
    )
    offline = cache | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    subprocess.run([sys.executable, "-c", load], env=offline, check=True)
