import json
import shutil

import numpy as np
import pytest

from re2_keras.distill.cross_encoder import CrossEncoder
from re2_keras.errors import ModelError
from re2_keras.utils.hub import model_file

pytestmark = pytest.mark.slow

TEACHER = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUESTION = "How many people live in Berlin?"
# The pairs of the model's card, for which it gives 8.607138 and -4.320078.
CARD = [
    (
        QUESTION,
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 "
        "square kilometers.",
    ),
    (QUESTION, "Berlin is well known for its museums."),
]


@pytest.fixture(scope="module")
def teacher():
    return CrossEncoder(TEACHER)


def test_it_gives_the_published_scores(teacher):
    np.testing.assert_allclose(teacher.logits(CARD)[:, 0], [8.607, -4.320], atol=0.15)


def test_any_text_gets_a_score(teacher):
    logits = teacher.logits([("", ""), ("word " * 5000, "密码" * 5000), ("\ud83d", "\0")])
    assert logits.shape == (3, 1)
    assert np.isfinite(logits).all()


def test_a_roberta_teacher_tells_the_three_relations():
    teacher = CrossEncoder("cross-encoder/nli-MiniLM2-L6-H768")
    premise = "A girl is riding a horse on the beach."
    expected = {
        "A person rides an animal.": "entailment",
        "A girl is asleep in her bed.": "contradiction",
        "A girl rides her birthday present.": "neutral",
    }
    logits = teacher.logits([(premise, hypothesis) for hypothesis in expected])
    assert [teacher.labels[index] for index in logits.argmax(axis=1)] == list(expected.values())


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", {"architectures": ["BertModel"]}, "no cross-encoder"),
        ("config.json", {"model_type": "deberta-v2"}, "--write-pairs"),
        ("config.json", {"num_hidden_layers": 7}, "damaged or incomplete"),
        ("config.json", b"[]", "Cannot load"),
        ("model.safetensors", b"half", "damaged or incomplete"),
        ("tokenizer.json", b"{", "damaged or incomplete"),
        ("tokenizer.json", None, "tokenizer.json"),
    ],
)
def test_a_folder_that_is_no_teacher(tmp_path, file, content, message):
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        shutil.copyfile(model_file(TEACHER, name), tmp_path / name)
    if isinstance(content, dict):
        content = json.dumps(json.loads((tmp_path / file).read_bytes()) | content).encode()
    (tmp_path / file).unlink()
    if content:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        CrossEncoder(str(tmp_path)).logits(CARD)
