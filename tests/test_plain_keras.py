"""From a model that plain Keras trained to a matcher, its folder, an export and a server."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from re2_keras import RE2, Matcher, RE2Error, Tokenizer, layers
from re2_keras.config import Training
from re2_keras.losses import QueryBatches, RankingLoss
from re2_keras.models.esim import ESIM
from re2_keras.training.step import training_forward
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.toy import HARD_PAIRS, toy_rows, write_tsv

ROWS = toy_rows(256)
TEXTS_A, TEXTS_B, LABELS = map(list, zip(*ROWS, strict=True))
TARGETS = (np.array(LABELS) == "same").astype("int32")
TOKENIZER = Tokenizer.learn(TEXTS_A + TEXTS_B, max_length=32)
LARGER = Tokenizer([*TOKENIZER.vocabulary, "more"])
SIZES = {"vocabulary_size": TOKENIZER.vocabulary_size, "embedding_dim": 8, "hidden_size": 8}
PAIRS = [*HARD_PAIRS, *(row[:2] for row in toy_rows(5, seed=1))]
STRINGS = [tf.constant(texts) for texts in zip(*PAIRS, strict=True)]
IDS = [TOKENIZER(texts) for texts in STRINGS]


def on_strings(model):
    texts = [keras.Input((), dtype="string") for _ in "ab"]
    return keras.Model(texts, model([TOKENIZER(text) for text in texts]))


def scores(answerer):
    return [match.score for match in answerer.predict(PAIRS)]


def assert_served_alike(matcher, expected, folder):
    np.testing.assert_allclose(scores(matcher), expected, atol=1e-5)
    matcher.export(folder / "1")
    with EmbeddedServer(folder, port=0) as server, Client(server.address) as client:
        np.testing.assert_allclose(scores(client), expected, atol=1e-5)
        remote, local = (one.explain(*PAIRS[0]) for one in (client, matcher))
    np.testing.assert_allclose(remote.alignment_a, local.alignment_a, atol=1e-5)


@pytest.fixture(scope="module")
def whole():
    keras.utils.set_random_seed(0)
    model = on_strings(RE2.from_preset("base", num_outputs=2, dropout=0.0, **SIZES))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss)
    texts = [np.array(side, object) for side in (TEXTS_A, TEXTS_B)]
    model.fit(texts, TARGETS, batch_size=16, epochs=3, verbose=0)
    model.fit(tf.data.Dataset.from_tensor_slices((tuple(texts), TARGETS)).batch(16), verbose=0)
    return model


@pytest.mark.slow
def test_a_model_fitted_on_strings_gives_the_same_scores_saved_and_over_grpc(whole, tmp_path):
    expected = tf.nn.softmax(whole(STRINGS))[:, 1]
    whole.save(tmp_path / "whole.keras")
    loaded = keras.saving.load_model(tmp_path / "whole.keras")
    Matcher.from_keras(loaded, labels=["different", "same"]).save(tmp_path / "model")
    matcher = Matcher.load(tmp_path / "model")
    assert matcher.evaluate(toy_rows(60, seed=2))["accuracy"] > 0.9
    assert_served_alike(matcher, expected, tmp_path / "serving")


@pytest.mark.slow
def test_training_starts_from_it_whatever_the_order_of_its_labels(whole, tmp_path):
    Matcher.from_keras(whole, labels=["other", "duplicate"]).save(tmp_path / "start")
    rows = [(a, b, "duplicate" if label == "same" else "other") for a, b, label in ROWS]
    barely = {"training": {"max_steps": 1, "learning_rate": 1e-9, "averaging": 0}}
    file = write_tsv(tmp_path / "pairs.tsv", rows)
    tuned = Matcher.train(file, init=tmp_path / "start", config=barely, verbose=False)
    np.testing.assert_allclose(tuned.model(IDS)[:, ::-1], whole(STRINGS), atol=1e-4)


@pytest.mark.parametrize("family", [RE2, pytest.param(ESIM, marks=pytest.mark.acceptance)])
def test_one_logit_is_the_second_label_or_a_place_in_a_range(family, tmp_path):
    model = family(num_outputs=1, **SIZES)
    expected = tf.sigmoid(model(IDS))[:, 0]
    Matcher.from_keras(model, TOKENIZER, labels=["no", "yes"]).save(tmp_path / "model")
    np.testing.assert_allclose(scores(Matcher.load(tmp_path / "model")), expected, atol=1e-5)
    graded = Matcher.from_keras(model, TOKENIZER, score_range=(1, 5))
    np.testing.assert_allclose(scores(graded), 1 + 4 * expected, atol=1e-5)


def own_model(head, *, aligned=True):
    texts = [keras.Input((), dtype="string") for _ in "ab"]
    embed = keras.layers.Embedding(TOKENIZER.vocabulary_size, 8, mask_zero=True)
    encode, fuse, pool = layers.Encoder(8, kernel_size=5), layers.Fusion(8), layers.Pooling()
    pair = [encode(embed(TOKENIZER(text))) for text in texts]
    if aligned:
        pair = [fuse(list(text)) for text in zip(pair, layers.Alignment(8)(pair), strict=True)]
    return keras.Model(texts, head(layers.Prediction(4)([pool(text) for text in pair])))


@pytest.mark.slow
def test_a_model_of_your_own_exports_with_the_same_signatures(tmp_path):
    model = own_model(keras.layers.Dense(1, activation="sigmoid"))
    matcher = Matcher.from_keras(model, labels=["no", "yes"])
    assert_served_alike(matcher, model(STRINGS)[:, 0], tmp_path)
    signatures = tf.saved_model.load(str(tmp_path / "1")).signatures
    assert set(signatures) == {"serving_default", "examples", "explain"}
    with pytest.raises(RE2Error, match="holds no code"):
        matcher.save(tmp_path / "model")


@pytest.mark.slow
def test_one_without_an_alignment_has_all_but_explanations(tmp_path):
    model = own_model(keras.layers.Dense(2, activation="softmax"), aligned=False)
    matcher = Matcher.from_keras(model, labels=["different", "same"])
    np.testing.assert_allclose(scores(matcher), model(STRINGS)[:, 1], atol=1e-5)
    assert "accuracy" in matcher.evaluate(ROWS[:20], report=tmp_path / "report.html")
    with pytest.raises(RE2Error, match="no `Alignment`"):
        matcher.explain("a", "b")
    matcher.export(tmp_path / "1")
    assert set(tf.saved_model.load(str(tmp_path / "1")).signatures) == {
        "serving_default",
        "examples",
    }


class RunningEncoder(layers.Encoder):
    """Reads along the whole text, which in the packed layout would be along all texts."""

    def call(self, inputs, mask=None, training=False):
        return keras.ops.cumsum(super().call(inputs, mask, training), axis=1)


@pytest.mark.slow
def test_a_subclass_of_a_layer_is_honoured_on_every_path(tmp_path):
    options = SIZES | {"num_outputs": 2, "dropout": 0.0}
    model, stock = RE2(custom_layers=[RunningEncoder], **options), RE2(**options)
    stock.set_weights(model.get_weights())
    logits = model(IDS)
    assert np.abs(logits - stock(IDS)).max() > 1e-3

    trained_on = training_forward(model, Training())(*IDS, tf.constant([0, 0])).logits
    np.testing.assert_allclose(trained_on, logits, atol=1e-5)
    matcher = Matcher.from_keras(model, TOKENIZER)
    assert_served_alike(matcher, tf.nn.softmax(logits)[:, 1], tmp_path / "serving")
    with pytest.raises(RE2Error, match="holds no code"):
        matcher.save(tmp_path / "model")

    model.save(tmp_path / "model.keras")
    with pytest.raises(RE2Error, match="layer of your own, 'RunningEncoder'"):
        keras.saving.load_model(tmp_path / "model.keras")
    own = {"RunningEncoder": RunningEncoder}
    loaded = keras.saving.load_model(tmp_path / "model.keras", custom_objects=own)
    np.testing.assert_array_equal(loaded(IDS), logits)


def fitted_with(loss):
    model = RE2(num_outputs=1, **SIZES)
    model.compile("sgd", loss)
    return model


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda model: Matcher.from_keras(model), "Pass the `Tokenizer`"),
        (lambda model: Matcher.from_keras(model, TOKENIZER, labels=["a"]), "2 different names"),
        (lambda model: Matcher.from_keras(model, TOKENIZER, labels=["a", "A"]), "2 different"),
        (lambda model: Matcher.from_keras(model, TOKENIZER, score_range=(0, 5)), "one output"),
        (lambda model: Matcher.from_keras(model, LARGER), "trained with"),
        (lambda model: Matcher.from_keras(on_strings(model), Tokenizer.learn(["a"])), "one `Tok"),
        (lambda model: Matcher.from_keras("model.keras", TOKENIZER), "functional model"),
        (lambda model: Matcher.from_keras(fitted_with("mse"), TOKENIZER), "no logit"),
        (lambda model: RE2(num_outputs=2, custom_layers=[keras.layers.Dense], **SIZES), "subclass"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(RE2Error, match=message):
        mistake(RE2(num_outputs=2, **SIZES))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "read", "first"),
    [
        (("query", "answer"), ("query", "answer"), "query"),
        (("answer", "query"), ("query", "answer"), "query"),
        (("text_b", "text_a"), ("text_b", "text_a"), "text_a"),
    ],
)
def test_inputs_in_a_dict_are_not_taken_in_the_order_of_their_names(written, read, first):
    texts = {name: keras.Input((), dtype="string", name=name) for name in written}
    re2 = RE2(num_outputs=2, **SIZES)
    model = keras.Model(texts, re2([TOKENIZER(texts[name]) for name in read]))
    fed = {name: STRINGS[name != first] for name in written}
    expected = tf.nn.softmax(model(fed))[:, 1]
    np.testing.assert_allclose(scores(Matcher.from_keras(model)), expected, atol=1e-5)


def test_a_dict_of_ids_for_a_model_of_ones_own_is_taken_as_written():
    ids = {name: keras.Input((None,), dtype="int32", name=name) for name in ("query", "answer")}
    embed = keras.layers.Embedding(TOKENIZER.vocabulary_size, 8, mask_zero=True)
    query, answer = (layers.Pooling()(embed(side)) for side in ids.values())
    model = keras.Model(ids, keras.layers.Dense(1)(query - answer))
    expected = tf.sigmoid(model({"query": IDS[0], "answer": IDS[1]}))[:, 0]
    np.testing.assert_allclose(scores(Matcher.from_keras(model, TOKENIZER)), expected, atol=1e-5)


def test_a_tokenizer_that_does_more_than_a_matcher_would_is_refused():
    class Cleaning(Tokenizer):
        def call(self, texts):
            return super().call(tf.strings.regex_replace(texts, r"\d", "0"))

    cleaning, re2 = Cleaning(TOKENIZER.vocabulary, max_length=32), RE2(num_outputs=2, **SIZES)
    a, b = (keras.Input((), dtype="string") for _ in "ab")
    with pytest.raises(RE2Error, match="what your Cleaning adds"):
        Matcher.from_keras(keras.Model([a, b], re2([cleaning(a), cleaning(b)])))
    with pytest.raises(RE2Error, match="what your Cleaning adds"):
        Matcher.from_keras(re2, cleaning)
    with pytest.raises(RE2Error, match="one `Tokenizer`"):
        Matcher.from_keras(keras.Model([a, b], re2([TOKENIZER(a), cleaning(b)])))


def test_lora_is_merged_into_the_embeddings():
    model = RE2(num_outputs=2, **SIZES)
    embedding = model.get_layer("embedding")
    embedding.enable_lora(2)
    embedding.lora_embeddings_b.assign(np.ones((2, 8)))
    expected = tf.nn.softmax(model(IDS))[:, 1]
    np.testing.assert_allclose(scores(Matcher.from_keras(model, TOKENIZER)), expected, atol=1e-5)


def test_a_subclass_that_would_lose_its_mask_is_refused_but_a_stored_one_opens():
    class Named(layers.Pooling):
        def call(self, inputs, mask=None):
            return super().call(inputs, mask)

    class Unnamed(layers.Alignment):
        def call(self, inputs, **kwargs):
            return super().call(inputs, **kwargs)

    with pytest.raises(RE2Error, match="Unnamed reads padding as text"):
        RE2(num_outputs=2, custom_layers=[Named, Unnamed], **SIZES)
    stored = RE2(num_outputs=2, custom_layers=[Named], **SIZES).get_config()
    with keras.saving.custom_object_scope({"Unnamed": Unnamed}):
        opened = RE2.from_config(stored | {"custom_layers": ["Unnamed"]})
    assert isinstance(opened.get_layer("block1_alignment"), Unnamed)


def test_a_model_built_from_its_tokenizer_matches_no_unknown_token(caplog):
    sizes = {"num_outputs": 2, "embedding_dim": 8, "hidden_size": 8, "soft_match": True}

    def nearness(model):
        column = model.get_layer("soft_match")._inbound_nodes[0].output_tensors[0]
        ids = [TOKENIZER(["card 🍕"]), TOKENIZER(["card 🚗"])]
        return keras.Model(model.inputs, column)(ids).numpy()[0, :, -1].round(3).tolist()

    model = RE2(tokenizer=TOKENIZER, **sizes)
    assert nearness(model) == [2, 0]
    first_release = {key: value for key, value in model.get_config().items() if key != "unknown_id"}
    assert nearness(RE2.from_config(first_release)) == [2, 2]
    assert not caplog.text
    RE2(vocabulary_size=TOKENIZER.vocabulary_size, **sizes)
    assert "Pass `tokenizer`" in caplog.text
    windowed = RE2(tokenizer=Tokenizer(["[PAD]", "[UNK]", "a", "."]), window=16, **sizes)
    assert windowed.get_config()["stop_ids"] == [3]


@pytest.mark.slow
def test_a_model_on_strings_takes_batches_of_whole_queries():
    batches = QueryBatches(
        [TEXTS_A[:9], TEXTS_B[:9]], TARGETS[:9], "abcabcabc", queries_per_batch=2
    )
    texts = [keras.Input((), dtype="string") for _ in "ab"]
    lengths = [keras.ops.count_nonzero(TOKENIZER(text), axis=1)[:, None] for text in texts]
    model = keras.Model(texts, keras.layers.Dense(1)(keras.ops.concatenate(lengths, axis=1)))
    model.compile("sgd", RankingLoss())
    assert model.fit(batches, verbose=0).history["loss"][0] > 0
