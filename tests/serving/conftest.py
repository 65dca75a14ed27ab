import shutil
import socket

import pytest


@pytest.fixture(scope="session")
def toy_export(tmp_path_factory):
    """A SavedModel with the real signatures, whose score is the first text's length in bytes."""
    import tensorflow as tf

    module = tf.Module()
    module.scale = tf.Variable(1.0)
    texts = tf.TensorSpec([None], tf.string)

    def answer(text_a, text_b):
        rows = tf.size(text_a)
        with tf.control_dependencies([tf.debugging.assert_equal(rows, tf.size(text_b))]):
            score = module.scale * tf.cast(tf.strings.length(text_a), tf.float32)
        return {
            "score": score,
            "label": tf.fill([rows], "是"),
            "confidence": tf.fill([rows], 0.75),
            "probabilities": tf.tile([[0.25, 0.75]], [rows, 1]),
            "classes": tf.tile([["no", "是"]], [rows, 1]),
        }

    def answer_examples(examples):
        feature = tf.io.FixedLenFeature([], tf.string)
        return answer(**tf.io.parse_example(examples, {"text_a": feature, "text_b": feature}))

    folder = tmp_path_factory.mktemp("toy") / "1"
    signatures = {
        "serving_default": tf.function(answer, input_signature=[texts, texts]),
        "examples": tf.function(answer_examples, input_signature=[texts]),
    }
    tf.saved_model.save(module, str(folder), signatures)
    return folder


@pytest.fixture(scope="session")
def toy_server(toy_export):
    from re2_serving.server.embedded import EmbeddedServer

    with EmbeddedServer(toy_export.parent, port=0) as server:
        yield server


@pytest.fixture
def add_version(toy_export, tmp_path):
    """Puts a copy of the toy model in `tmp_path`, whole from the moment that it has its name."""
    return lambda name: shutil.copytree(toy_export, tmp_path / "draft").rename(tmp_path / name)


@pytest.fixture
def unopened_base_dir(tmp_path):
    """Passes for a folder of versions, as long as nothing loads it."""
    (tmp_path / "base/1").mkdir(parents=True)
    (tmp_path / "base/1/saved_model.pb").touch()
    return tmp_path / "base"


@pytest.fixture
def dead_address():
    """A port that is ours, so that nothing else can answer there, and that refuses calls."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def taken_port():
    """A port held as a default gRPC server holds it: open to sharing."""
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        yield listener.getsockname()[1]
