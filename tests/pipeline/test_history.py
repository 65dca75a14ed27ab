"""The record of the pairs that a root's models were trained on, and the gate's use of it."""

import shutil
from datetime import timedelta

import pytest
from tfx.types.standard_artifacts import Examples

from re2_keras.config import Config
from re2_keras.data.pair import GATE, TRAIN, Pair, pair_key
from re2_keras.data.task_choice import pair_hash
from re2_keras.errors import UsageError
from re2_keras.pretrained.names import pretrained_folder
from re2_pipeline import Data, PipelineSettings, run_pipeline
from re2_pipeline.components.base import Records
from re2_pipeline.components.data_gate import Findings
from re2_pipeline.components.example_gen import _write_mined
from re2_pipeline.components.unseen import write_unseen
from re2_pipeline.data.faq import Faq
from re2_pipeline.data.survey import survey_here
from re2_pipeline.root.history import History, hashes_of, query_hash
from re2_pipeline.root.pruning import prune
from re2_pipeline.root.releases import digest_of_start, served_release
from re2_pipeline.runners import local
from re2_pipeline.storage import read_record
from tests.pipeline.components import Components
from tests.pipeline.test_faq import intents, survey
from tests.toy import TINY, toy_rows, write_tsv

A, B, C = (Pair(f"my {thing}", "where is it") for thing in ("card", "parcel", "refund"))


def add(history, digest, parent, *pairs):
    history.add(digest, history.addition(parent, hashes_of(pairs, are_mined=False)))


def has(seen, *pairs):
    return seen.has(map(pair_hash, pairs)).tolist()


def test_a_stored_record_stays_readable(root):
    root.history.mkdir()
    (root.history / "a.json").write_text(
        '{"format_version":1,"parent":null,"is_known":true,"hashes":"WXPqWlUjOQRg6Iu5B7S36Q=="}'
    )
    seen = History(root).seen_by("a")
    assert has(seen, Pair("Where  is it", "MY CARD"), B) == [True, False]
    assert seen.has(map(query_hash, ["Card, my!", "my parcel"])).tolist() == [True, False]


def test_a_model_has_seen_what_its_ancestors_saw_and_not_what_others_did(root):
    history = History(root)
    add(history, "first", None, A), add(history, "warm", "first", A, B)
    add(history, "cold", None, C)
    assert has(history.seen_by("warm"), A, B, C) == [True, True, False]
    assert has(history.seen_by("cold"), A, B, C) == [False, False, True]
    assert has(history.seen_by("first", None, "cold"), A, B, C) == [True, False, True]
    assert len(history.seen_by("warm").hashes) == 2


def test_a_strangers_history_is_unknown_and_a_pretrained_models_is_empty(root):
    history = History(root)
    add(history, "child", "a stranger", A), add(history, "grandchild", "child", B)
    add(history, "fine-tuned", digest_of_start(pretrained_folder("similarity-en@1")), A)
    assert not history.seen_by("grandchild").is_known
    assert history.seen_by("fine-tuned").is_known


@pytest.mark.parametrize(
    "content",
    ["", '{"parent":null,"hashes":"AAAA"}', '{"format_version":2,"parent":null,"hashes":""}'],
)
def test_a_record_that_cannot_be_read_is_not_taken_for_an_empty_one(root, content):
    add(History(root), "a", None, A)
    (root.history / "a.json").write_text(content)
    with pytest.raises(UsageError, match=r"a\.json is damaged"):
        History(root).seen_by("a")


def test_pruning_a_version_leaves_its_history(root, push):
    push("a")
    add(History(root), first := served_release(root).digest, None, A)
    push("b"), push("c")
    assert prune(root, timedelta(0), 1).versions == [1]
    assert has(History(root).seen_by(first), A) == [True]


def test_init_needs_a_gate_file_unless_its_history_is_known(root, push_real, model_dir, tmp_path):
    def check(init, gate=None):
        data = Data(train=str(tmp_path / "spans"), gate=gate)
        local._check_small_data(PipelineSettings(data=data, init=str(init)), root)

    push_real(root, 1)
    settings = PipelineSettings(data=Data(train=str(tmp_path / "spans")), init=str(model_dir))
    with pytest.raises(UsageError, match=f"which pairs {model_dir} was trained on.*Pass --gate"):
        run_pipeline(settings, root)
    check(model_dir, str(write_tsv(tmp_path / "gate.tsv", toy_rows(30, 1))))
    check(shutil.copytree(root.models / "1", tmp_path / "a copy"))
    check("similarity-en")


@pytest.mark.slow
def test_a_night_without_a_gate_file_after_one_with_it(root, push_real, tmp_path):
    spans, gate = tmp_path / "spans", write_tsv(tmp_path / "gate.tsv", toy_rows(30, 9))
    push_real(root, 1, data=survey_here(Data(train=str(spans), gate=str(gate)), Config()))
    write_tsv(spans / "2.tsv", toy_rows(600, 2))
    night = Components(PipelineSettings(data=Data(train=str(spans)), config=TINY), root)
    examples = night.run("ExampleGen")["examples"]
    outputs = night.run("Resolver", "Prepare", "DataGate")

    held_back, judged = (
        list(Records([f"{u}/Split-gate/*"])) for u in (examples, outputs["unseen"])
    )
    trained_on = {pair_key(Pair(*row)) for row in toy_rows(300)}
    assert judged == [pair for pair in held_back if pair_key(pair) not in trained_on]
    (note,) = read_record(outputs["findings"], Findings).notes
    assert note.startswith(f"Left {len(held_back) - len(judged)} of the gate's {len(held_back)} ")

    shutil.rmtree(root.history), (spans / "1.tsv").unlink()
    with pytest.raises(UsageError, match=r"which pairs the served model was trained on.*--gate"):
        night.run("ExampleGen", "DataGate")


@pytest.mark.slow
def test_the_gate_leaves_out_what_only_the_model_to_start_from_saw(root, model_dir, tmp_path):
    rows = toy_rows(900)
    add(History(root), digest_of_start(model_dir), None, *(Pair(*row) for row in rows[:300]))
    data = Data(train=str(write_tsv(tmp_path / "pairs.tsv", rows)))
    night = Components(PipelineSettings(data=data, config=TINY, init=str(model_dir)), root)
    examples = night.run("ExampleGen")["examples"]
    unseen = night.run("Resolver", "Prepare", "DataGate")["unseen"]

    held_back, judged = (list(Records([f"{uri}/Split-gate/*"])) for uri in (examples, unseen))
    trained_on = {pair_key(Pair(*row)) for row in rows[:300]}
    assert judged == [pair for pair in held_back if pair_key(pair) not in trained_on] != held_back


def test_questions_that_were_trained_on_are_not_asked_and_too_few_stop_the_run(root, tmp_path):
    def unseen(name, questions):
        trained_on = (Pair(text.upper(), "another negative") for text, _ in questions)
        seen = History(root).seen_by(besides=[hashes_of(trained_on, are_mined=True)])
        (output := Examples()).uri = str(tmp_path / name)
        return output, write_unseen([examples], mined.summary(), seen, [output])

    mined = survey(intents(tmp_path / "faq.tsv"))
    (examples := Examples()).uri = str(tmp_path / "examples")
    examples.split_names = f'["{TRAIN}", "dev", "{GATE}"]'
    _write_mined(mined, [examples])
    questions = mined.faq.questions
    output, notes = unseen("some", questions[:2])
    assert Faq.in_artifact(output.uri).questions == questions[2:]
    assert {pair.text_a for pair in Records.of([output], GATE)} == dict(questions[2:]).keys()
    assert notes[0].startswith(f"Left 2 of the gate's {len(questions)} questions out")
    with pytest.raises(
        UsageError, match=r"too few to judge by\. Pass --gate a file of new questions"
    ):
        unseen("few", questions[1:])
