import json

import numpy as np
import pytest
from typer.testing import CliRunner

from re2_keras import Matcher
from re2_keras.__main__ import app
from re2_keras.data.pair import DEV, TRAIN
from re2_keras.distill.options import DistillOptions
from re2_keras.distill.sources import TransferSources
from re2_keras.distill.unlabelled import NO_PAIRS, labelled_by_teacher, read_for_distillation
from re2_keras.errors import UsageError
from re2_keras.training.options import TrainingOptions
from tests.toy import BARE, TINY, ranking_rows, toy_rows, write_tsv

ROWS = [(f"{a} {row}", f"{b} {row}", label) for row, (a, b, label) in enumerate(toy_rows(80))]
PAIRS = [row[:2] for row in ROWS]


def scored(rows):
    return [{"a": a, "b": b, "score": 0.9 if label == "same" else 0.1} for a, b, label in rows]


def labelled(scores, data=NO_PAIRS, exclude=(), options=None, **training):
    asked = DistillOptions(TransferSources(exclude=exclude), scores=scores, **options or {})
    data = labelled_by_teacher(read_for_distillation(TrainingOptions(data, **training)), asked)
    return data.config.task, {p[:2]: p.label for p in data.splits[TRAIN] + data.splits[DEV]}


def test_one_score_gives_the_teachers_probabilities_for_the_pairs_that_are_not_excluded():
    task, labels = labelled(scored(ROWS), PAIRS[:60], exclude=[PAIRS[:10]])
    assert task == "regression"
    assert {pair: float(label) for pair, label in labels.items()} == {
        (row["a"], row["b"]): row["score"] for row in scored(ROWS[10:60])
    }
    task, labels = labelled(scored(ROWS), task="classification")
    assert labels == {(a, b): str(int(label == "same")) for a, b, label in ROWS}


def test_a_teachers_classes_become_the_labels():
    names = ["entailment", "neutral", "contradiction"]
    scores = [
        {"a": a, "b": b} | {name: 0.8 if name == names[row % 3] else 0.1 for name in names}
        for row, (a, b) in enumerate(PAIRS)
    ]
    options = {"score_columns": names, "label_map": {"neutral": "unsure"}}
    task, labels = labelled(scores, options=options)
    assert task == "classification"
    assert [labels[pair] for pair in PAIRS[:3]] == ["entailment", "unsure", "contradiction"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": PAIRS, "validation": ROWS}, "Leave out --validation"),
        ({"scores": scored(ROWS[::2])}, "every pair the label"),
        ({"exclude": [PAIRS]}, "nothing to show a teacher"),
    ],
)
def test_what_cannot_teach_is_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        labelled(**{"scores": scored(ROWS)} | arguments)


def test_single_texts_are_paired_for_a_teacher(tmp_path):
    texts, output = tmp_path / "texts.txt", tmp_path / "pairs.jsonl"
    texts.write_text("\n".join(a for a, _ in PAIRS))
    test = write_tsv(tmp_path / "test.tsv", ROWS[:5])
    flags = ["--texts", texts, "--exclude", test, "--pairs", 100, "--write-pairs", output]
    result = CliRunner().invoke(app, ["distill", *map(str, flags)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    rows = list(map(json.loads, output.read_text().splitlines()))
    seen = {text for row in rows for text in row.values()}
    assert len(rows) == 75 + 100
    assert [a in seen for a, _ in PAIRS] == [False] * 5 + [True] * 75


@pytest.mark.slow
def test_a_student_learns_from_scores_alone():
    rows = [(f"{a} {n}", f"{b} {n}", label) for n, (a, b, label) in enumerate(toy_rows(600))]
    student = Matcher.distill(scores=iter(scored(rows)), passes=2, config=TINY, verbose=False)
    test = toy_rows(100, seed=2)
    found = np.array([match.score for match in student.predict(test)])
    assert np.mean((found > 0.5) == [label == "same" for _, _, label in test]) > 0.9


@pytest.mark.slow
def test_a_cross_encoder_labels_a_file(fork_re2, tmp_path):
    rows = [(a, f"{b} {n}") for n, (a, b, _) in enumerate(ranking_rows(30))]
    file = write_tsv(tmp_path / "pairs.tsv", rows, header=("query", "passage"))
    teacher = ["--teacher", "cross-encoder/ms-marco-TinyBERT-L2-v2", "--pairs", 50]
    (config := tmp_path / "bare.json").write_text(json.dumps(BARE))
    options = ["--config", config, "--max-steps", 2, "-o", tmp_path / "model", "--json"]
    result = fork_re2("distill", file, *teacher, *options, env={"RE2_CACHE": str(tmp_path)})
    assert result.returncode == 0, result.stderr
    assert "agreement with it" in result.stderr
    assert "spearman" in json.loads(result.stdout)
    columns = json.loads((tmp_path / "model/matcher.json").read_text())["columns"]
    assert (columns["text_a"], columns["text_b"]) == ("query", "passage")
