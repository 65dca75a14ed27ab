"""A model folder that was damaged or edited is refused, or gives the scores that it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from re2_keras import RE2, Matcher, Tokenizer
from re2_keras.config import Architecture, Config
from re2_keras.errors import ModelError, UsageError
from re2_keras.inference.trained_model import build_model
from re2_keras.model_folder.stored_model import read_model, weight_shapes
from re2_keras.results import matches_from
from re2_keras.tasks.regression import Regression

OLD = Path(__file__).parent / "data" / "format1" / "ranking"
PAIRS = [("where is my card", "card problem"), ("help", "my refund")]
TOKENS = ["[PAD]", "[UNK]", "card", "help"]


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked") / "model"
    Matcher.load(OLD).save(folder)
    return folder


@pytest.fixture(params=[1, 2])
def folder(request, new, tmp_path):
    return shutil.copytree(OLD if request.param == 1 else new, tmp_path / "model")


def edit(folder, place, value):
    manifest = parent = json.loads((folder / "matcher.json").read_bytes())
    *path, name = place.split(".")
    for key in path:
        parent = parent[key]
    parent[name] = value
    (folder / "matcher.json").write_text(json.dumps(manifest, sort_keys=True))


def test_saving_an_old_model_adds_digests_and_keeps_its_scores(new):
    manifest = json.loads((new / "matcher.json").read_bytes())
    assert manifest["format_version"] == 2
    assert set(manifest["digests"]) == {"matcher.json", "vocabulary.json", "weights.safetensors"}
    assert Matcher.load(new).predict(PAIRS) == Matcher.load(OLD).predict(PAIRS)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("config.model.encoder_layers", 1),
        ("config.model.encoder_layers", 3),
        ("config.model.encoder_layers", 10**12),
        ("config.model.num_blocks", 10**12),
        ("config.model.hidden_size", 10**9),
        ("config.model.embedding_dim", 10**12),
        ("config.model.alignment", "identity"),
        ("config.max_length", 10**9),
        ("task.pointwise.threshold", 80),
        ("task.pointwise.slope", -1),
        ("task.pointwise.slope", float("nan")),
        ("task.pointwise.offsets", [0.5]),
        ("task.pointwise.positive", "maybe"),
        ("task.pointwise.classes", ["1", "1"]),
        ("task.pointwise.classes", ["0", "1", "2"]),
        ("task.pointwise", {"name": "regression", "lowest": 5, "highest": 0}),
        ("digests", {}),
    ],
)
def test_an_edited_setting_is_refused(folder, place, value):
    edit(folder, place, value)
    with pytest.raises(ModelError, match="damaged"):
        read_model(folder)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("config.model.encoder_activation", "relu"),
        ("config.model.prediction", "absolute"),
        ("task.pointwise.classes", ["1", "0"]),
        ("digests", None),
    ],
)
def test_digests_catch_an_edit_that_keeps_every_shape(new, tmp_path, place, value):
    folder = shutil.copytree(new, tmp_path / "model")
    edit(folder, place, value)
    with pytest.raises(ModelError, match=r"matcher\.json has"):
        read_model(folder)


def test_the_threshold_may_be_moved(folder):
    edit(folder, "task.pointwise.threshold", 0.8)
    assert read_model(folder).manifest.task.pointwise.threshold == 0.8


@pytest.mark.parametrize("change", [sorted, lambda tokens: tokens[:-1], lambda tokens: {"a": 1}])
def test_a_changed_vocabulary_is_refused(folder, change):
    file = folder / "vocabulary.json"
    file.write_text(json.dumps(change(json.loads(file.read_bytes()))))
    with pytest.raises(ModelError, match="vocabulary"):
        read_model(folder)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_any_half_overwritten_weight_is_refused(folder, value):
    file = folder / "weights.safetensors"
    weights = load_file(file)
    # A bias starts at zero, so only a digest can tell that it was zeroed.
    for name in (name for name in weights if value or not name.endswith("bias")):
        damaged = weights[name].copy()
        damaged.reshape(-1)[damaged.size // 2 :] = value
        save_file(weights | {name: damaged}, file)
        with pytest.raises(ModelError, match="weight"):
            read_model(folder)


@pytest.mark.parametrize("file", ["vocabulary.json", "weights.safetensors"])
def test_a_missing_file_is_named(folder, file):
    (folder / file).unlink()
    with pytest.raises(ModelError, match=file):
        read_model(folder)


def test_any_changed_byte_is_refused_or_changes_no_score(new, tmp_path):
    folder, before = shutil.copytree(new, tmp_path / "model"), read_model(new)
    random, refused = np.random.default_rng(0), 0
    for name in ["matcher.json", "vocabulary.json", "weights.safetensors"] * 100:
        content = bytearray((new / name).read_bytes())
        content[random.integers(len(content))] ^= 1 << random.integers(8)
        (folder / name).write_bytes(content)
        try:
            after = read_model(folder)
        except ModelError:
            refused += 1
        else:
            movable = {"task": {"pointwise": {"threshold"}}}
            assert name == "matcher.json"
            assert after.manifest.model_dump(exclude=movable) == before.manifest.model_dump(
                exclude=movable
            )
        shutil.copy(new / name, folder)
    assert refused > 290


SIZES = st.integers(1, 3)
SHARED = {
    "embedding_dim": SIZES,
    "hidden_size": SIZES,
    "exact_match": st.booleans(),
    "prediction": st.sampled_from(["full", "absolute", "simple", "symmetric"]),
}
RE2_ONLY = {
    "num_blocks": SIZES,
    "encoder_layers": SIZES,
    "kernel_size": SIZES,
    "soft_match": st.booleans(),
    "bigram_match": st.booleans(),
    "vector_size": st.none() | SIZES,
    "residual": st.sampled_from(["plain", "augmented", "none"]),
    "alignment": st.sampled_from(["projected", "identity"]),
    "fusion": st.sampled_from(["full", "simple"]),
}


@pytest.mark.slow
@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.builds(Architecture, **SHARED, **RE2_ONLY)
    | st.builds(Architecture, family=st.just("esim"), **SHARED)
)
def test_the_expected_shapes_are_those_of_the_keras_model(architecture):
    task = Regression(lowest=0, highest=1)
    model = build_model(Config(model=architecture), task, Tokenizer(TOKENS))
    shapes = {weight.path: tuple(weight.shape) for weight in model.weights}
    assert dict(weight_shapes(architecture, len(TOKENS), 1)) == shapes


def test_a_model_that_diverged_is_not_taken_answered_with_or_saved(tmp_path):
    model = RE2(vocabulary_size=4, num_outputs=2, embedding_dim=2, hidden_size=2)
    matcher = Matcher.from_keras(model, Tokenizer(TOKENS))
    for one in (model, matcher.model):
        one.weights[-1].assign([np.nan, 0])
    with pytest.raises(UsageError, match="NaN"):
        Matcher.from_keras(model, Tokenizer(TOKENS))
    with pytest.raises(ModelError, match="NaN"):
        matcher.evaluate([("card", "help", "0"), ("card", "card", "1")])
    with pytest.raises(ModelError, match="NaN"):
        matcher.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_nan_from_any_source_is_no_match():
    with pytest.raises(ModelError, match="NaN"):
        matches_from({"score": np.array([0.5, np.nan])})


def test_a_keras_file_points_to_from_keras(tmp_path):
    (tmp_path / "m.keras").write_bytes(b"PK")
    with pytest.raises(ModelError, match="from_keras"):
        Matcher.load(tmp_path / "m.keras")
