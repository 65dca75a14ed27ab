"""An FAQ, and the other layouts, from their files to the gate's verdict. No TFX runs here."""

import json
import shutil

import pytest

from re2_keras import Index, Matcher
from re2_keras.config import Config
from re2_keras.data.collection import Collection
from re2_keras.data.pair import ReadOptions
from re2_keras.data.training_data import read_training_data
from re2_keras.errors import DataError
from re2_pipeline import Data, Gate
from re2_pipeline.data.faq import Entry, Faq, index_of
from re2_pipeline.data.mined import MinedSurvey
from re2_pipeline.data.survey import survey_here
from re2_pipeline.gate.search import ServedIndex, entry_changes, judge_search
from tests.conftest import PROJECT
from tests.search.models import small_model
from tests.toy import toy_rows, write_tsv

SAMPLE = Collection(PROJECT / "examples/support/faq.tsv")
ROWS = list(zip(SAMPLE.texts, SAMPLE.labels, strict=True))[:150]
ANSWERED = [(text, f"Here is all that we know of case {n}.") for n, (text, _) in enumerate(ROWS)]


def survey(train, layout=None, **data):
    data = {name: str(value) for name, value in data.items()}
    return MinedSurvey.of(Data(train=str(train), **data), Config(layout=layout))


def table(path, rows):
    return write_tsv(path, rows[1:], header=rows[0])


def intents(path, rows=ROWS):
    return table(path, [("text", "intent"), *rows])


@pytest.mark.parametrize(
    ("header", "rows", "layout", "entries"),
    [
        (("text", "intent"), ROWS, "intents", 150),
        (("question", "answer"), ANSWERED, "positives", 150),
        (("anchor", "positive"), ANSWERED, "positives", None),
        (
            ("anchor", "positive", "negative"),
            [(*r, "no such luck") for r in ANSWERED],
            "triplets",
            None,
        ),
    ],
)
def test_the_pairs_are_those_of_re2_train(tmp_path, header, rows, layout, entries):
    file = table(tmp_path / "rows.tsv", [header, *rows])
    mined = survey(file)
    whole = read_training_data(Config(), file, ReadOptions(), {"dev": None, "gate": None})
    assert {
        split: [pair for pair, _ in mined.pairs(split)] for split in whole.splits
    } == whole.splits
    summary = survey_here(Data(train=str(file)), Config())
    assert dict(summary.mining) == {"layout": layout, "paraphrases": whole.config.paraphrases}
    assert (summary.task, summary.describe()) == ("ranking", "150 rows from rows.tsv")
    assert (mined.faq and len(mined.faq.entries)) == entries
    assert bool(mined.faq and mined.faq.questions) == (layout == "intents")


def test_labelled_pairs_are_not_mined(tmp_path):
    file = write_tsv(tmp_path / "pairs.tsv", toy_rows(300))
    assert survey(file) is survey(intents(tmp_path / "faq.tsv"), "pairs") is None
    assert survey_here(Data(train=str(file)), Config()).mining is None


def test_a_beir_folder_is_no_folder_of_spans(tmp_path):
    for name, column in zip(("queries", "corpus"), zip(*ANSWERED, strict=True), strict=True):
        lines = (json.dumps({"_id": str(n), "text": text}) for n, text in enumerate(column))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    (tmp_path / "qrels").mkdir()
    qrels = [("query-id", "corpus-id", "score"), *((str(n), str(n), "1") for n in range(150))]
    table(tmp_path / "qrels" / "train.tsv", qrels)
    summary = survey(tmp_path).summary()
    assert (summary.mining.layout, summary.in_spans, len(summary.files)) == ("beir", False, 1)


def test_the_entries_are_those_of_re2_index(tmp_path):
    rows = [(f"q{n}", *row) for n, row in enumerate([*ROWS, ("of no intent", ""), ("", "blank")])]
    file = table(tmp_path / "faq.tsv", [("id", "text", "intent"), *rows])
    for source in (file, intents(tmp_path / "plain.tsv")):
        own = Index.build(source, model=Matcher(small_model()))._stored.searcher.entries
        assert survey(source).faq.entries == list(zip(own.ids, own.texts, own.labels, strict=True))
    table(file, [("id", "text", "intent"), *rows, ("q7", "one more", "order_cancel")])
    with pytest.raises(DataError, match="repeats the id 'q7'"):
        survey(file)


def test_a_later_span_replaces_an_entry_with_its_id_or_text(tmp_path):
    header, (reworded, moved) = ("id", "text", "intent"), ROWS[:2]
    table(tmp_path / "1.tsv", [header, *((f"q{n}", *row) for n, row in enumerate(ROWS))])
    changes = [("q0", "scrap that order", reworded[1]), ("new", moved[0].upper(), ROWS[-1][1])]
    table(tmp_path / "2.tsv", [header, *changes])
    table(tmp_path / "3.tsv", [header])
    mined = survey(tmp_path)
    assert (len(mined.faq.entries), mined.faq.entries[-2:]) == (150, changes)
    pairs = [pair for split in ("train", "dev", "gate") for pair in mined.pairs(split)]
    assert not {reworded[0], moved[0]} & {text for pair, _ in pairs for text in pair[:2]}
    assert {span for pair, span in pairs if pair.text_a == "scrap that order"} == {"2.tsv"}
    assert "Left out 2 rows whose id or text is in a later file." in mined.summary().notes

    write_tsv(tmp_path / "0.tsv", toy_rows(50))
    with pytest.raises(DataError, match=r"0\.tsv is not\. Give every span the same columns"):
        survey(tmp_path)


def test_rows_without_ids_are_named_by_their_file(tmp_path):
    intents(tmp_path / "1.tsv", ROWS[:-1]), intents(tmp_path / "2.tsv", ROWS[-1:])
    assert [entry.id for entry in survey(tmp_path).faq.entries[-2:]] == ["1.tsv:149", "2.tsv:1"]


def test_given_or_marked_questions_are_no_entries(tmp_path):
    asked = [*ROWS[::10], ("what is the weather like", "weather")]
    others = [row for row in ROWS if row not in asked]
    given = survey(
        intents(tmp_path / "faq.tsv", others), gate=intents(tmp_path / "gate.tsv", asked)
    )
    marked = [*((*row, "train") for row in others), *((*row, "test") for row in asked)]
    for mined in (
        given,
        survey(table(tmp_path / "all.tsv", [("text", "intent", "split"), *marked])),
    ):
        assert [entry[1:] for entry in mined.faq.entries] == others
        assert (mined.faq.questions, mined.faq.are_entries) == (asked[:-1], False)
        assert any("left 1 question out of the gate" in note for note in mined.summary().notes)


def test_a_given_question_that_is_an_entry_does_not_find_itself(tmp_path):
    mined = survey(intents(tmp_path / "faq.tsv"), gate=intents(tmp_path / "gate.tsv", ROWS[::10]))
    assert (len(mined.faq.entries), mined.faq.are_entries) == (len(ROWS), True)
    assert not dict(ROWS[::10]).keys() & {pair.text_a for pair, _ in mined.pairs("train")}


def test_other_questions_for_the_same_answers_let_the_gate_search(tmp_path):
    asked = [(f"so, {question}", answer) for question, answer in ANSWERED[:20]]
    faq, gate = (
        table(tmp_path / f"{len(rows)}.tsv", [("question", "answer"), *rows])
        for rows in (ANSWERED, asked)
    )
    assert survey(faq, gate=gate).faq.questions == asked


def test_too_small_an_faq_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(DataError, match=r"too few rows to judge.*--validation"):
        survey(intents(tmp_path / "faq.tsv", [*ROWS[:2], *ROWS[-2:]]))


@pytest.fixture(scope="module")
def faq(tmp_path_factory):
    return survey(intents(tmp_path_factory.mktemp("faq") / "faq.tsv")).faq


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    Matcher(small_model()).save(model := tmp_path_factory.mktemp("indexed") / "model")

    def build(entries):
        shutil.rmtree(model / "index", ignore_errors=True)
        Faq(entries=entries, questions=[], are_entries=False).index(model).save(model / "index")
        return index_of(model)

    return build


def test_the_gate_measures_top_1_without_the_questions_own_entries(faq, indexed):
    index = indexed(faq.entries)
    verdict = judge_search(faq, index, None, Gate(), "model")
    without = Index(index)
    without.remove(entry.id for entry in faq.entries if entry[1:] in faq.questions)
    expected = without.evaluate(faq.questions, text=1, label=2)["top_1_accuracy"]
    assert (verdict.metric, verdict.value) == ("top_1_accuracy", expected)
    assert verdict.value < 1
    floor = verdict.checks[0]
    assert (floor.needs, floor.reason) == (
        verdict.word_overlap.value,
        "what word overlap alone gets",
    )
    assert verdict.examples == sum(part.size for part in verdict.slices) == len(faq.questions)
    for floor, is_blessed in ((expected, True), (expected + 0.01, False)):
        assert judge_search(faq, index, None, Gate(floor=floor), "model").blessed == is_blessed


def test_wrong_labels_fail_the_gate_and_a_new_intent_does_not(faq, indexed):
    def failed(faq, entries, served):
        verdict = judge_search(faq, indexed(entries), served, Gate(), "model")
        return {check.name for check in verdict.checks if not check.passed}, verdict

    faq = faq.model_copy(update={"questions": ROWS[::3], "are_entries": False})
    _, first = failed(faq, faq.entries, None)
    served = ServedIndex(indexed(faq.entries), first)
    assert failed(faq, faq.entries, served)[0] == set()

    labels = [entry.label for entry in faq.entries]
    shifted = [
        Entry(*e[:2], label) for e, label in zip(faq.entries, labels[30:] + labels, strict=False)
    ]
    assert failed(faq, shifted, served)[0] == {"floor", "baseline"}
    misled = faq.model_copy(update={"questions": [entry[1:] for entry in shifted[::3]]})
    assert failed(misled, shifted, served)[0] == {"drift"}

    failures, verdict = failed(faq, faq.entries, ServedIndex(indexed(faq.entries[:30]), first))
    assert (failures, verdict.baseline) == (set(), pytest.approx(0.2))


def test_labels_that_are_gone_stop_the_run(faq, indexed):
    def kinds(entries, served):
        now = entries and faq.model_copy(update={"entries": entries})
        return [anomaly.kind for anomaly in entry_changes(now, served)]

    served = indexed(faq.entries[:100])
    assert kinds(faq.entries, served) == kinds(faq.entries[10:], served) == kinds(None, None) == []
    assert kinds(faq.entries[50:], served) == ["missing-label"]
    assert kinds(None, served) == kinds(faq.entries, None) == ["task"]
