import pytest

from re2_keras.config import Config
from re2_keras.data import task_choice
from re2_keras.data.pair import DEV, Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.data.task_choice import Tally
from re2_keras.data.training_data import label_warnings, read_training_data
from re2_keras.errors import DataError
from re2_keras.text import scripts
from tests.conftest import PROJECT
from tests.toy import ranking_rows


def choose_task(pairs):
    halves = [Tally.of(pairs[::2]), Tally.of(pairs[1::2])]
    return task_choice.choose_task(Tally.merged(halves))


def pairs_with(labels, candidates=1, group=None):
    return [
        Pair(f"q{row // candidates}", f"c{row}", label, group)
        for row, label in enumerate(labels.split() * 12)
    ]


@pytest.mark.parametrize(
    ("pairs", "task"),
    [
        (pairs_with("0 1"), "classification"),
        (pairs_with("0 1 2", candidates=3), "classification"),
        (pairs_with("a b c", group="g"), "classification"),
        (pairs_with("duplicate different", candidates=6), "classification"),
        (pairs_with("1 2 3 4 5"), "regression"),
        (pairs_with("0 0.5 1"), "regression"),
        (pairs_with("0 1", group="g"), "ranking"),
        (pairs_with("0 1 2 3", candidates=8), "ranking"),
        (list(PairReader(ranking_rows(9))), "ranking"),
    ],
)
def test_the_task(pairs, task):
    assert choose_task(pairs).name == choose_task(pairs[::-1]).name == task


def test_duplicate_questions_that_repeat_are_not_a_ranking():
    pairs = PairReader(PROJECT / "examples/support/train.tsv")
    marked = [pair._replace(label=str(int(pair.label == "duplicate"))) for pair in pairs]
    assert choose_task(marked).name == "classification"


def test_a_word_among_scores_is_named_not_made_a_class():
    with pytest.raises(DataError, match="'n/a'"):
        choose_task(pairs_with("1.5 2 3.25 4 5 n/a"))


@pytest.mark.parametrize(
    ("labels", "task", "warning"),
    [
        ({"1": 40, "3.5": 40, "5": 40, "999": 1}, "regression", "some are '999'"),
        (dict.fromkeys("1234", 50), "classification", "--task regression"),
        (dict.fromkeys(["bad", "good", "perfect"], 50), "classification", "To rank"),
        ({"0": 200, "1": 200, "l": 1}, "classification", "Hardly any pairs have 'l'"),
        (dict.fromkeys(["A", "A+", "A-"], 50), "classification", "To rank"),
    ],
)
def test_labels_that_are_likely_not_what_was_meant(labels, task, warning):
    assert warning in next(label_warnings(labels, task, grouped=True))


@pytest.mark.parametrize(
    ("labels", "slip", "task"),
    [
        ("0 1", "l", "classification"),
        ("1 2 3 4 5", "999", "regression"),
    ],
)
def test_a_likely_slip_stops_training_unless_the_task_is_named(labels, slip, task):
    pairs = [*pairs_with(f"{labels} " * 5), Pair("a", "b", slip)]
    with pytest.raises(DataError, match=f"{slip}.*--task {task}"):
        read_training_data(Config(), pairs, ReadOptions(), {DEV: None})
    data = read_training_data(Config(task=task), pairs, ReadOptions(), {DEV: None})
    assert sum(map(len, data.splits.values())) == len(pairs)


def test_an_ordinary_scale_gets_no_warning():
    assert not list(label_warnings({"0": 1, "2.5": 99, "5": 99}, "regression", grouped=False))


def test_too_many_classes_are_refused():
    with pytest.raises(DataError, match="limit is 1,000"):
        choose_task([Pair("a", "b", f"id{number}") for number in range(1001)])


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("Où est le café? What is π here?", scripts.ENGLISH),
        ("怎么reset我的iPhone密码？", scripts.CHINESE),
        ("Как сбросить пароль?", scripts.MULTILINGUAL),
        ("パスワードを忘れた時は", scripts.MULTILINGUAL),
        ("पासवर्ड कैसे बदलें", scripts.MULTILINGUAL),
    ],
)
def test_a_tenth_of_the_texts_decides_the_vocabulary_and_a_stray_one_does_not(text, source):
    assert scripts.embeddings_for([text] + ["plain"] * 9) == source
    assert scripts.embeddings_for([text] + ["plain"] * 999) == scripts.ENGLISH
