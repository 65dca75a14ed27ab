"""Names, archives and addresses on Hugging Face, wherever a model folder is taken."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import keras
import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from re2_keras import RE2, Matcher, Tokenizer
from re2_keras.__main__ import app
from re2_keras.errors import ModelError, UsageError
from re2_keras.model_folder.archive import write_archive
from re2_keras.model_folder.stored_model import read_model
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.pretrained.digest import archive_digest
from tests.toy import HARD_PAIRS, THINGS, ranking_rows, toy_rows, write_tsv

pytestmark = pytest.mark.usefixtures("archives")

PAIRS = [*HARD_PAIRS, *(row[:2] for row in toy_rows(20))]
COMMIT = "c0ffee" + "0" * 34


def scores(matcher, pairs=PAIRS):
    return np.array([match.score for match in matcher.predict(pairs)])


def front_matter(folder):
    return yaml.safe_load((folder / "README.md").read_text().split("---")[1])


@pytest.mark.parametrize("head", ["similarity", "rerank"])
def test_an_archive_holds_the_model_that_it_was_made_from(heads, head):
    archived, whole = read_model(f"{head}-en"), read_model(heads["en"][head])
    assert archived.vocabulary == whole.vocabulary
    assert archived.weights.keys() == whole.weights.keys()
    for name, values in whole.weights.items():
        tolerance = 0.01 if name == "embedding/embeddings" else 0.001
        np.testing.assert_allclose(archived.weights[name], values, atol=tolerance)


def test_a_name_is_served_with_its_vectors():
    matcher, texts = Matcher.load("rerank-en"), [text for text, _ in PAIRS]
    with EmbeddedServer("rerank-en", port=0) as server, Client(server.address) as client:
        np.testing.assert_allclose(scores(client), scores(matcher), atol=1e-6)
        np.testing.assert_array_equal(client.embed(texts), matcher.embed(texts))
    refusal = CliRunner().invoke(app, ["serve", "rerank-fr", "--port", "0"]).exception
    assert "This release has: similarity-en, rerank-en" in str(refusal)


def test_a_name_is_the_newest_version_unless_it_pins_one_or_is_a_folder(
    model_dir, tmp_path, monkeypatch
):
    assert read_model("rerank-en").manifest.name == "rerank-en@2"
    assert read_model("rerank-en@1").manifest.name == "rerank-en@1"
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_dir, "rerank-en")
    assert read_model("rerank-en").manifest.name is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("similarity-en@3", "only similarity-en@1, similarity-en@2"),
        ("similarity-fr", "This release has: similarity-en, rerank-en, similarity-zh"),
        ("similarty-en", "no such folder.*similarity-en"),
        ("./similarity-en", "no such folder"),
        ("hf://owner", "not of the form hf://owner/name"),
    ],
)
def test_a_wrong_name_is_told_the_right_ones(name, message):
    with pytest.raises(ModelError, match=message):
        Matcher.load(name)


@pytest.mark.parametrize(
    "file", ["vocabulary.json", "trunk.safetensors", "rerank/head.safetensors"]
)
def test_a_changed_archive_is_refused(archives, tmp_path, file):
    archive = shutil.copytree(archives / "en-1", tmp_path / "en-1")
    (archive / file).write_bytes((archive / file).read_bytes()[:-1] + b" ")
    with pytest.raises(ModelError, match="has changed since it was saved"):
        read_model(archive / "rerank")
    assert archive_digest(archive) != archive_digest(archives / "en-1")


def test_an_archive_is_written_the_same_again_and_keeps_its_card(heads, archives, tmp_path):
    shutil.copytree(archives / "en-1", tmp_path / "en-1")
    archive = write_archive("en", 1, heads["en"], tmp_path)
    assert archive_digest(archive) == archive_digest(archives / "en-1")
    assert (archive / "README.md").read_text() == "# The card of en-1\n"
    with pytest.raises(ModelError, match="must share"):
        write_archive("en", 3, heads["en"] | {"rerank": heads["zh"]["rerank"]}, tmp_path)


def test_a_saved_copy_is_the_same_model_with_the_same_card(tmp_path):
    matcher = Matcher.load("similarity-en")
    matcher.save(tmp_path / "copy")
    Matcher.load(tmp_path / "copy").save(tmp_path / "copy")
    assert np.array_equal(scores(Matcher.load(tmp_path / "copy")), scores(matcher))
    card = (tmp_path / "copy/README.md").read_text()
    assert (card.splitlines()[0], card.count("<!--")) == ("# The card of en-2", 1)


def test_keras_gets_the_weights_and_the_tokenizer():
    model, tokenizer = RE2.from_preset("rerank-en"), Tokenizer.from_preset("rerank-en")
    ids = [tokenizer(side) for side in zip(*PAIRS, strict=True)]
    shares = 1 / (1 + np.exp(0.2 - 1.5 * model(ids).numpy()[:, 0]))
    np.testing.assert_allclose(shares, scores(Matcher.load("rerank-en")), atol=1e-5)
    assert not model.get_layer("embedding").trainable

    wider = RE2.from_preset("rerank-en", num_outputs=3, dropout=0.3)
    assert wider.output_shape[-1] == 3
    assert all(map(np.array_equal, wider.get_weights()[:-3], model.get_weights()))
    with pytest.raises(UsageError, match="Keep its architecture"):
        RE2.from_preset("rerank-en", hidden_size=9)


def test_two_classes_in_keras_start_from_the_pretrained_score_and_keep_its_credit(tmp_path):
    RE2.from_preset("rerank-en", num_outputs=2).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    tokenizer = Tokenizer.from_preset("rerank-en")
    matcher = Matcher.from_keras(model, tokenizer)
    logits = RE2.from_preset("rerank-en")([tokenizer(side) for side in zip(*PAIRS, strict=True)])
    np.testing.assert_allclose(scores(matcher), keras.ops.sigmoid(logits[:, 0]), atol=1e-5)
    matcher.save(tmp_path / "model")
    assert "the pretrained `rerank-en@" in (tmp_path / "model" / "README.md").read_text()


def test_the_commands_take_a_name(tmp_path):
    def re2(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout.splitlines()[0])

    rows = toy_rows(30)
    file = write_tsv(tmp_path / "pairs.tsv", rows)
    expected = pytest.approx(scores(Matcher.load("rerank-en"), rows[:1])[0], abs=1e-4)
    assert re2("predict", "rerank-en", file, "--json")["score"] == expected
    assert re2("explain", "rerank-en", *rows[0][:2], "--json")["score"] == expected
    assert "auc" in re2("evaluate", "rerank-en", file, "--json", "--report", tmp_path / "a.html")


def test_evaluation_suits_the_labels():
    from scipy.stats import spearmanr
    from sklearn.metrics import roc_auc_score

    matcher, rows = Matcher.load("similarity-en"), toy_rows(80)
    found, truth = scores(matcher, rows), np.array([row[2] == "same" for row in rows])
    two = matcher.evaluate(rows)
    assert two["auc"] == pytest.approx(roc_auc_score(truth, found), abs=2e-3)

    def labelled(labels):
        return [(*row[:2], label) for row, label in zip(rows, labels, strict=True)]

    parted = (found > np.quantile(found, 0.6)).astype(int).tolist()
    assert matcher.evaluate(labelled(parted))["accuracy"] > 0.95
    three = np.where(truth, "entailment", ["neutral", "neutral", "contradiction", "neutral"] * 20)
    three[1] = "contradiction"
    assert matcher.evaluate(labelled(three.tolist()))["auc"] == two["auc"]
    grades = [100 + 7 * len(row[0]) for row in rows]
    spearman = matcher.evaluate(labelled(grades))["spearman"]
    assert spearman == pytest.approx(spearmanr(grades, found)[0], abs=2e-3)
    with pytest.raises(UsageError, match="two classes or on numbers"):
        matcher.evaluate(labelled(["red", "green", "blue", "grey"] * 20))

    lists = scores(matcher, ranking_rows(12)).reshape(12, 5)
    mrr = np.mean(1 / np.sum(lists >= lists[:, :1], axis=1))
    assert matcher.evaluate(ranking_rows(12))["mrr"] == pytest.approx(mrr)


def test_a_threshold_is_not_judged_on_the_pairs_that_chose_it():
    """With labels drawn at random, a fitted threshold is right on about 60% of 30 pairs."""
    matcher, rows, random = Matcher.load("similarity-en"), toy_rows(30), np.random.default_rng(0)
    files = [
        [
            (*row[:2], int(label))
            for row, label in zip(rows, random.permutation(30) % 2, strict=True)
        ]
        for _ in range(12)
    ]
    accuracies = [matcher.evaluate(file)["accuracy"] for file in files]
    assert np.mean(accuracies) < 0.53
    assert matcher.evaluate(files[0][::-1])["accuracy"] == accuracies[0]


def test_a_card_has_front_matter_and_none_of_the_texts(model_dir):
    assert front_matter(model_dir)["library_name"] == "re2-keras"
    card = (model_dir / "README.md").read_text()
    assert '"positive_label": "same"' in card
    assert not [thing for thing in THINGS if thing in card]


def test_a_card_that_the_user_edited_is_never_replaced(matcher, model_dir, tmp_path):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    matcher.save(folder)
    edited = (folder / "README.md").read_text().replace("# RE2", "# Our")
    (folder / "README.md").write_text(edited)
    with pytest.raises(UsageError, match=r"README\.md"):
        matcher.save(folder)
    assert (folder / "README.md").read_text() == edited


@pytest.fixture
def hub(model_dir, tmp_path, monkeypatch):
    """As much of Hugging Face as a download needs, with `team/model` on it. Yields its requests."""
    from huggingface_hub import constants

    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            repository, _, rest = self.path.partition("/resolve/")
            revision, _, name = rest.partition("/")
            if repository == "/team/gated":
                if self.headers.get("Authorization") != "Bearer hf_made_up":
                    self.send_response(401)
                    self.send_header("X-Error-Code", "GatedRepo")
                    self.end_headers()
                    return
                repository = "/team/model"
            found = repository == "/team/model" and revision in ("main", "v1", COMMIT)
            content = (model_dir / name).read_bytes() if found else b""
            self.send_response(200 if found else 404)
            if not found:
                missing = "Revision" if repository == "/team/model" else "Repo"
                self.send_header("X-Error-Code", f"{missing}NotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield asked
        server.shutdown()


def test_a_gated_model_is_told_from_a_missing_one_and_the_advice_works(hub, matcher, monkeypatch):
    with pytest.raises(ModelError, match=r"it is gated .*ask for access.*set HF_TOKEN"):
        Matcher.load("hf://team/gated")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    assert np.array_equal(scores(Matcher.load("hf://team/gated")), scores(matcher))


@pytest.mark.slow
def test_an_address_is_downloaded_from_one_commit_and_credited(hub, matcher, tmp_path):
    assert np.array_equal(scores(Matcher.load("hf://team/model@v1")), scores(matcher))
    assert f"/team/model/resolve/{COMMIT}/weights.safetensors" in hub
    tuned = Matcher.train(toy_rows(40), init="hf://team/model", max_steps=1, verbose=False)
    tuned.save(tmp_path / "tuned")
    assert front_matter(tmp_path / "tuned")["base_model"] == "team/model"
    with pytest.raises(ModelError, match="no revision v9"):
        Matcher.load("hf://team/model@v9")
    with pytest.raises(ModelError, match="no such public model"):
        Matcher.load("hf://team/other")
