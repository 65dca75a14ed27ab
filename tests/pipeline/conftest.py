import json
import shutil

import pytest

from re2_keras.config import Config
from re2_keras.errors import UsageError
from re2_keras.model_folder.files import read_manifest
from re2_pipeline import Data, Root
from re2_pipeline.cli.status import status as status_command
from re2_pipeline.data.survey import survey_here
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root import releases
from re2_pipeline.root.releases import Origin, Provenance, served_release
from tests.toy import toy_rows, write_tsv

VERDICT = Verdict(
    model="", metric="accuracy", value=1, baseline=None, examples=1, checks=[], slices=[]
)


@pytest.fixture
def root(tmp_path):
    root = Root(tmp_path / "root")
    with root.claimed():
        return root


@pytest.fixture
def data(tmp_path):
    (tmp_path / "spans").mkdir()
    write_tsv(tmp_path / "spans" / "1.tsv", toy_rows(300))
    return survey_here(Data(train=str(tmp_path / "spans")), Config())


@pytest.fixture
def push(root, data, model_dir, tmp_path):
    def push_model(name, origin=None, judged_against="the served one", **manifest):
        model = shutil.copytree(model_dir, tmp_path / name, dirs_exist_ok=True)
        if manifest:
            (model / "matcher.json").write_text(json.dumps(read_manifest(model) | manifest))
        (model / "weights.safetensors").write_text(name)
        if judged_against == "the served one":
            judged_against = (served := served_release(root)) and served.digest
        origin = origin or Origin(recipe=name, started_from=None)
        provenance = Provenance(origin=origin, data=data, shares={})
        return releases.push(root, model, model, provenance, VERDICT, judged_against)

    return push_model


@pytest.fixture
def push_real(data, model_dir, export_dir, tmp_path):
    """Pushes a model and an export that load. Each number gives the model another digest."""

    def push_model(root, number, started_from=None, data=data):
        model = shutil.copytree(model_dir, tmp_path / "real", dirs_exist_ok=True)
        with (model / "matcher.json").open("a") as manifest:
            manifest.write("\n" * number)
        origin = Origin(recipe=str(number), started_from=started_from)
        provenance = Provenance(origin=origin, data=data, shares={})
        baseline = (served := served_release(root)) and served.digest
        return releases.push(root, model, export_dir, provenance, VERDICT, baseline)

    return push_model


@pytest.fixture
def status(capsys):
    """The version that the status names, and its error, once both of its forms agree on them."""

    def ask(root, as_json):
        capsys.readouterr()
        try:
            status_command(root.path, as_json=as_json)
        except UsageError as error:
            return capsys.readouterr().out, str(error)
        return capsys.readouterr().out, None

    def both(root):
        (page, error), (text, same_error) = ask(root, False), ask(root, True)
        version = json.loads(text)["served_version"] if text else None
        assert error == same_error
        assert (f"Version {version} is served" in page) == ("is served." in page and not error)
        assert not (version and error)
        return version, error

    return both
