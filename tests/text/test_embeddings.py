import gzip
import math
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from re2_keras import RE2, RE2Error, load_embeddings
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.embedding_sources import ENGLISH, REVISIONS
from re2_keras.text import embeddings, word_vectors
from re2_keras.training.prepare import prepare
from re2_keras.utils.hub import model_file
from tests.toy import toy_rows, write_tsv

VOCABULARY = ["[PAD]", "[UNK]", *(f"w{number}" for number in range(98))]


def model_folder(folder, table, vocabulary=VOCABULARY):
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    save_file({"bert.embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    return folder


def minilm_with_few_tokens(folder, words):
    """Passing all of its tokens through the encoder takes a minute."""
    config, weights, vocabulary = (
        model_file(ENGLISH, name, REVISIONS[ENGLISH])
        for name in ("config.json", "model.safetensors", "vocab.txt")
    )
    tokens, weights = vocabulary.read_text("utf-8").split("\n")[:-1], load_file(weights)
    needed = map(tokens.index, ["[UNK]", "[CLS]", "[SEP]", *words])
    kept = sorted({*range(0, len(tokens), 30), *needed})
    table = "embeddings.word_embeddings.weight"
    save_file(weights | {table: weights[table][kept]}, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("".join(f"{tokens[id]}\n" for id in kept), "utf-8")
    shutil.copyfile(config, folder / "config.json")
    return folder


def random_table(width):
    return np.random.default_rng(0).normal(size=(100, width)).astype("float32")


def test_pca_keeps_the_geometry_of_a_table_of_low_rank(tmp_path):
    table = random_table(4) @ random_table(32)[:4]
    tokenizer, vectors = load_embeddings(model_folder(tmp_path, table), dim=4)
    assert (tokenizer.tokens("W7"), vectors.shape) == (["w7"], (100, 4))
    before, after = (np.linalg.norm(v[2:] - v[1], axis=1) for v in (table, vectors))
    np.testing.assert_allclose(after / before, after[0] / before[0], rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_first_loss_is_near_uniform_whatever_the_scale(tmp_path, scale):
    _, vectors = load_embeddings(model_folder(tmp_path, random_table(64) * scale))
    model = RE2(vocabulary_size=100, num_outputs=3, embeddings_initializer=vectors)
    logits = np.array(model(list(np.random.default_rng(0).integers(1, 100, (2, 32, 15)))))
    loss = np.mean(np.log(np.exp(logits).sum(axis=1, keepdims=True)) - logits)
    assert loss == pytest.approx(math.log(3), abs=0.2)


def test_a_download_is_cached_and_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("RE2_CACHE", str(tmp_path))
    reads = []
    monkeypatch.setattr(
        embeddings,
        "read_token_table",
        lambda name: reads.append(name) or (VOCABULARY, random_table(16)),
    )
    first, second = (load_embeddings("some/model", dim=8) for _ in range(2))
    assert len(reads) == 1
    assert first.tokenizer.vocabulary == second.tokenizer.vocabulary
    np.testing.assert_array_equal(first.vectors, second.vectors)
    next(tmp_path.glob("embeddings/*")).write_bytes(b"half")
    np.testing.assert_array_equal(load_embeddings("some/model", dim=8).vectors, first.vectors)


GLOVE = "the 1 0 0\nApple 9 9 9\n. . . 5 5 5\napple 0 1 0\npear 0 0 1\nPlum 1 1 0\n"


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        f"6 3\n{GLOVE}".replace("\n", " \r\n").encode(),
        gzip.compress(GLOVE.encode()),
    ],
    ids=["glove", "word2vec", "gzip"],
)
def test_word_vector_files(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    tokenizer, vectors = load_embeddings(tmp_path / "vectors")
    assert tokenizer.tokens("The APPLE plum fig") == ["the", "apple", "plum", *["[UNK]"] * 3]
    the, apple, pear = vectors[tokenizer(["the apple pear"])[0].numpy()]
    assert np.linalg.norm(the - apple) == pytest.approx(np.linalg.norm(the - pear))


def test_a_rare_word_is_kept_only_if_the_texts_have_it(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "COMMON_WORDS", 2)
    (tmp_path / "vectors").write_text("e-mail 1 2 3\n密码 3 2 1\n" + GLOVE)
    tokenizer, _ = load_embeddings(tmp_path / "vectors", texts=["A plum!"])
    assert tokenizer.vocabulary[2:] == ("the", "apple", "plum")


@pytest.mark.parametrize("content", [b"", b"a 1 2\nb 1\n", b"a b c\n", b"2 3\na \xff\x00\x01"])
def test_a_file_that_is_no_vectors_is_named(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(RE2Error, match="not a text file of word vectors"):
        load_embeddings(tmp_path / "vectors")


def test_real_glove_rows(shared_data):
    tokenizer, vectors = load_embeddings(shared_data / "glove" / "glove.840B.300d.head.txt")
    assert (tokenizer.tokens("The, of"), vectors.shape[1]) == (["the", ",", "of"], 300)


def test_training_on_unknown_tokens_is_never_silent(tmp_path, caplog):
    folder = model_folder(tmp_path, random_table(8))
    config = resolve_config(embeddings=str(folder), config={"max_length": 3})
    prepare(config, [Pair("密码", "w1 w2 w3 w4", "0"), Pair("w1", "退款", "1")], [], None)
    said = caplog.text
    assert "44.4% of the tokens are unknown" in said
    assert "truncated to 3 tokens (max_length): 1." in said


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(RE2Error, match="not a WordPiece model"):
        load_embeddings(tmp_path)


@pytest.mark.slow
def test_without_a_network_a_preset_says_how_to_go_on(tmp_path, offline):
    pairs = write_tsv(tmp_path / "pairs.tsv", toy_rows(50))
    # The hub's client would sleep for 23 seconds between its retries.
    impatient = "import runpy, time; time.sleep = lambda _: None; "
    code = impatient + "runpy.run_module('re2_keras', run_name='__main__')"
    command = [sys.executable, "-c", code, "train", pairs, "--preset", "base", "-o", "model"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | offline, capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "--embeddings none" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_the_encoders_outputs_bring_synonyms_nearer(tmp_path):
    texts = "car doctor buy big kid", "automobile physician purchase huge child"
    folder = minilm_with_few_tokens(tmp_path, " ".join(texts).split())

    def lead_of_synonyms(encoded):
        tokenizer, vectors = load_embeddings(folder, encoded=encoded)
        units = vectors[1:] / np.linalg.norm(vectors[1:], axis=1, keepdims=True)
        own, synonyms = (units[tokenizer([words])[0].numpy() - 1] for words in texts)
        cosines = own @ synonyms.T
        return cosines.diagonal().mean() - cosines.mean()

    assert lead_of_synonyms(True) > lead_of_synonyms(False) + 0.03


def test_the_defaults_are_fetched_and_cached_by_revision(tmp_path, monkeypatch):
    import huggingface_hub

    def download(name, file, revision):
        if not (tmp_path / revision).is_dir():
            raise OSError("no network")
        return tmp_path / revision / file

    def at(revision):
        monkeypatch.setitem(embeddings.REVISIONS, embeddings.ENGLISH, revision)
        return load_embeddings().vectors.shape[1]

    monkeypatch.setenv("RE2_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    for revision, width in ("first", 8), ("second", 16):
        (tmp_path / revision).mkdir()
        model_folder(tmp_path / revision, random_table(width))
        assert at(revision) == width

    shutil.rmtree(tmp_path / "first")
    assert at("first") == 8
    with pytest.raises(RE2Error, match="Cannot load the embeddings"):
        at("third")
