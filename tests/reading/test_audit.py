import pytest

from re2_keras.audit import word_overlap
from re2_keras.audit.audit import Lengths, Rows, audit_pairs
from re2_keras.audit.messages import audit_lines, warnings_of
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair

MATCHES = [Pair(f"item {n} here", f"item {n + n % 2} here", str(1 - n % 2)) for n in range(600)]
SCORES = [pair._replace(label=f"{n / 100:g}") for n, pair in enumerate(MATCHES[:501])]
CANDIDATES = [Pair(f"query {n // 5}", f"text {n}", str(int(n % 5 == 0))) for n in range(600)]


def audit_of(pairs, validation=None, **options):
    return audit_pairs(resolve_config(**options), Rows(pairs), validation and Rows(validation))


def test_clean_pairs_have_a_baseline_and_no_warning():
    audit = audit_of(MATCHES)
    assert (audit.rows, audit.labels, audit.positive_label) == (600, {"0": 300, "1": 300}, "1")
    assert audit.baseline.metrics == {"accuracy": 1.0}
    assert audit.problems == warnings_of(audit) == []


def test_repeats_and_shared_pairs_ignore_case_and_order():
    extra = [
        Pair("A b", "c", "1"),
        Pair("c", "a  B", "1"),
        Pair("d", "e", "1"),
        Pair("e", "d", "0"),
    ]
    audit = audit_of(MATCHES + extra, [Pair("C", "a b", "1"), Pair("f", "g", "0")])
    assert (audit.repeats.duplicates, audit.repeats.conflicts, audit.validation.shared) == (1, 1, 1)
    assert audit.repeats.conflict_examples == [["d", "e"]]
    assert len(warnings_of(audit)) == 3


def test_entailment_has_a_direction():
    pairs = [Pair("a dog", "an animal", "entailment"), Pair("an animal", "a dog", "neutral")]
    assert audit_of(pairs).repeats.conflicts == 0


def test_lengths_are_in_words_or_chinese_characters():
    texts = ["怎么reset密码", "two words", "w " * 300, " "]
    audit = audit_of([Pair(text, "b", str(n % 2)) for n, text in enumerate(texts)])
    assert audit.lengths["text_a"] == Lengths(median=5, p95=300, longest=300, empty=1, too_long=1)


def test_many_scores_are_counted_in_ranges():
    audit = audit_of(SCORES)
    assert (audit.task, audit.distinct_labels, len(audit.labels)) == ("regression", 501, 10)
    assert (audit.labels["0 to 0.5"], audit.labels["4.5 to 5"]) == (51, 50)


@pytest.mark.parametrize("pairs", [MATCHES, SCORES, CANDIDATES])
def test_the_sample_is_bounded_and_ignores_row_order(pairs, monkeypatch):
    monkeypatch.setattr(word_overlap, "SAMPLE_ROWS", 300)
    audit = audit_of(pairs)
    assert audit == audit_of(pairs[::-1])
    assert audit.baseline.fitted_on + audit.baseline.scored_on == 300
    assert "(a sample)" in "\n".join(audit_lines(audit))


@pytest.mark.parametrize(
    ("pairs", "options", "problem"),
    [
        (MATCHES[::2], {}, "at least two classes"),
        ([*SCORES, Pair("a", "b", "high")], {}, "not numbers: 'high'"),
        (MATCHES, {"positive_label": "yes"}, "not among the labels"),
        (MATCHES, {"validation": [Pair("a", "b", "2")]}, "training pairs lack: '2'"),
        ([Pair("a", "b", f"c{n}") for n in range(1001)], {}, "limit is 1,000"),
    ],
)
def test_what_would_stop_training_is_a_problem(pairs, options, problem):
    audit = audit_of(pairs, **options)
    assert problem in " ".join(audit.problems)
    assert sum(audit.labels.values()) == audit.rows
    assert len(list(audit_lines(audit))) < 40


@pytest.mark.parametrize(("options", "too_long"), [({}, 0), ({"preset": "base"}, 1)])
def test_a_long_passage_is_too_long_only_where_training_would_cut_it(options, too_long):
    pairs = [Pair("card", "word " * 300, "1", "q"), Pair("card", "parcel", "0", "q")]
    found = audit_pairs(resolve_config(task="ranking", **options), Rows(pairs))
    assert found.lengths["text_b"].too_long == too_long
