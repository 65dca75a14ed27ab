"""What is in a folder that gets uploaded: no training text, and no path of its maker's."""

import json
import shutil

import numpy as np
import pytest

from re2_keras import RE2, Index, Matcher
from re2_keras.errors import UsageError
from tests.released.stored import FORMAT1, FORMAT2
from tests.toy import THINGS, toy_rows, write_tsv

ROWS = toy_rows(60)
PRIVATE = "acme-merger"


def assert_holds_none(folder, secrets):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert "matcher.json" in {path.name for path in files}
    for path in files:
        content = path.read_bytes()
        assert [secret for secret in secrets if secret.encode() in content] == [], path


@pytest.mark.slow
def test_a_saved_folder_has_no_training_text_and_no_path(tmp_path):
    (private := tmp_path / PRIVATE).mkdir()
    words = [*THINGS, "where", "is", "my", "help", "problem"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 8)).round(3)
    lines = (
        f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
    )
    (private / "words.vec").write_text("".join(lines))
    (private / "config.yaml").write_text("model: {hidden_size: 8, vector_size: 8}")
    options = {
        "config": private / "config.yaml",
        "embeddings": private / "words.vec",
        "validation": write_tsv(private / "dev.tsv", toy_rows(20, seed=1)),
        "checkpoints": private / "checkpoints",
        "max_steps": 1,
        "verbose": False,
    }
    data = write_tsv(private / "train.tsv", ROWS)
    Matcher.train(data, **options).save(private / "first")
    Matcher.train(data, init=private / "first", **options).save(tmp_path / "model")
    Index.build(["card problem", "parcel problem"], model=private / "first").save(
        tmp_path / "index"
    )

    secrets = [PRIVATE, str(tmp_path), "words.vec", *(text for row in ROWS for text in row[:2])]
    for folder in (private / "first", tmp_path / "model", tmp_path / "index" / "model"):
        assert_holds_none(folder, secrets)
    RE2.from_preset(private / "first").save(tmp_path / "model.keras")
    assert PRIVATE.encode() not in (tmp_path / "model.keras").read_bytes()
    with pytest.raises(UsageError, match="keeps its embeddings"):
        Matcher.train(data, init=private / "first", **options | {"embeddings": private / "other"})


def test_an_earlier_folder_loses_its_path_and_its_report_when_it_is_saved_anew(tmp_path):
    folder = shutil.copytree(FORMAT1 / "classification", tmp_path / "model")
    shutil.copy(FORMAT2 / "fine-tuned" / "model" / "report.html", folder)
    manifest = json.loads((folder / "matcher.json").read_text())
    manifest["config"]["embeddings"] = f"{PRIVATE}/vectors"  # relative, and not on this machine
    (folder / "matcher.json").write_text(json.dumps(manifest))

    Matcher.load(folder).save(folder)
    assert_holds_none(folder, [PRIVATE, "<html"])
    once = (folder / "matcher.json").read_text()
    Matcher.load(folder).save(folder)
    assert (folder / "matcher.json").read_text() == once
