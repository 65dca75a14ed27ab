"""Entries as rows: fields, filters, changes, and a folder that several write."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pytest

from re2_keras import Index, RE2Error
from re2_keras.errors import UsageError
from re2_keras.search.entries import Entries

HELP = """id,question,answer,product,secret
a,How do I change my PIN?,Open the menu and pick a new one.,web,x
b,How do I change my PIN in the app?,Thank you for asking. Tap the padlock twice.,mobile,y
c,Where is my card?,It comes by courier within a week.,web,z
"""


@pytest.fixture
def rows(small, tmp_path):
    (tmp_path / "help.csv").write_text(HELP)
    return Index.build(tmp_path / "help.csv", model=small, label="answer", fields=["product"])


def ids(result):
    return [hit.id for hit in result.hits]


def test_a_filter_comes_before_the_shortlist(rows):
    many = [{"id": f"n{n}", "text": f"change my PIN {n}", "product": 7} for n in range(60)]
    rows.add([row | {"answer": "In the menu."} for row in many])
    assert sorted(ids(rows.search("change my PIN", where={"product": "web"}))) == ["a", "c"]
    assert len(rows.search("PIN", 99, where={"product": ["7", "mobile"]}).hits) == 61
    assert rows.search("PIN", where={"product": "tv"}).hits == []
    with pytest.raises(UsageError, match="no field 'secret'"):
        rows.search("PIN", where={"secret": "x"})


def test_a_value_that_no_entry_has_is_told_once(rows, caplog):
    for product in "web", ["mobile", "Web"], "Web":
        rows.search("PIN", where={"product": product})
    assert caplog.messages[-1].endswith("The nearest values: 'web', 'mobile'.")
    assert caplog.text.count("no entry has") == 1


def test_the_commands_keep_and_filter_fields(rows, re2, small_dir, tmp_path):
    build = "index", tmp_path / "help.csv", "--model", small_dir, "-o", tmp_path / "index"
    assert "no column 'url'" in re2(*build, "--field=url", fails=True)
    re2(*build, "--field=product")
    found = re2("search", tmp_path / "index", "PIN", "--where=product=mobile", "--json").out
    assert [hit["fields"] for hit in json.loads(found)["hits"]] == [{"product": "mobile"}]
    said = re2("search", tmp_path / "index", "PIN", "--where=product=Mobile").err
    assert "no entry has 'Mobile' as its product. The nearest values: 'mobile'," in said


def test_a_word_of_the_answer_finds_it_unless_it_is_an_everyday_one(rows):
    assert rows.search("padlock").label.startswith("Thank you")
    assert ids(rows.search("courier", where={"product": "mobile"})) == ["b"]
    assert rows.search("thank you").label is None


def test_upserts_replace_rows_and_read_no_other_entry(rows, monkeypatch):
    rows.upsert([{"id": "v", "question": "Fees?", "variants": "Costs?|Prices?", "answer": "Free"}])
    assert len(rows.search("card", 99).hits) == 6
    with monkeypatch.context() as patched:
        patched.delattr(Entries, "extended")
        patched.delattr(Entries, "subset")
        for id, product in ("c", "tv"), ("d", "web"), ("c", "radio"), ("v", "web"):
            rows.upsert({"id": id, "question": f"Is {id} free?", "answer": id, "product": product})
        rows.remove("d")
        assert len(rows) == 4
    assert sorted(ids(rows.search("free", 99))) == ["a", "b", "c", "v"]
    [hit] = rows.search("free", where={"product": "radio"}).hits
    assert (hit.id, hit.text, hit.fields) == ("c", "Is c free?", {"product": "radio"})


def test_one_row_is_not_misread(index):
    for one in "a text", ("a text", "label"):
        with pytest.raises(RE2Error, match="list"):
            index.add(one)
    index.remove(np.int64(3))
    assert "3" not in ids(index.search("card", 99))


@pytest.mark.slow
def test_writers_that_retry_lose_nothing(index, tmp_path):
    def write(name):
        for number in range(4):
            while True:
                own = Index.load(folder)
                own.add([{"id": f"{name}{number}", "text": "a card", "label": "card"}])
                with suppress(UsageError):
                    own.save(folder)
                    break

    index.save(folder := tmp_path / "index")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    assert len(Index.load(folder)) == len(index) + 12
    index.remove(1)
    with pytest.raises(UsageError, match="Another writer"):
        index.save(folder)


@pytest.mark.parametrize("name", ["index.json", "model/faq.csv"])
def test_someone_elses_file_is_not_replaced(index, tmp_path, name):
    (folder := tmp_path / "index").mkdir()
    if "/" in name:
        index.save(folder)
    (folder / name).write_text("{}")
    with pytest.raises(UsageError, match=name):
        index.save(folder)
    assert (folder / name).read_text() == "{}"


KILLED = """
import os, sys
from re2_keras.utils.files import atomic_folder
with atomic_folder(sys.argv[1]):
    os.kill(os.getpid(), 9)
"""


def test_a_save_keeps_permissions_and_clears_a_killed_ones_draft(index, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, folder := tmp_path / "index"])
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    index.save(folder)
    folder.chmod(0o750), (folder / "entries.json").chmod(0o600)
    index.save(folder)
    assert list(tmp_path.iterdir()) == [folder]
    assert [p.stat().st_mode & 0o777 for p in (folder, folder / "entries.json")] == [0o750, 0o600]


@pytest.mark.parametrize("change", ["entry", "threshold"])
def test_the_builder_does_not_undo_another_writers_change(index, tmp_path, change):
    index.save(folder := tmp_path / "index")
    other = Index.load(folder)
    if change == "entry":
        other.add([("zebra crossing", "road")])
    else:
        other.threshold = 0.987
    other.save(folder)
    index.threshold = 0.5
    with pytest.raises(UsageError, match="Another writer"):
        index.save(folder)
    saved = Index.load(folder)
    assert (len(saved), saved.threshold) == (len(other), other.threshold)


def test_an_upsert_reads_the_columns_that_were_named_and_needs_ids(small, tmp_path):
    row = {"ticket": "A1", "q": "Where is my card?", "then": "Wait a week."}
    Index.build([row], model=small, id="ticket", text="q", label="then").save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    assert index.upsert(iter([row | {"then": "Call us."}])) == ["A1"]
    with pytest.raises(RE2Error, match="no ids"):
        index.upsert([{"question": "Fees?", "answer": "None at all."}])
    assert [(hit.id, hit.label) for hit in index.search("card").hits] == [("A1", "Call us.")]


def test_variants_go_with_their_entry_but_ids_that_only_look_so_stay(rows):
    rows.add([{"id": "a#1", "question": "Fees?", "answer": "Free"}])
    rows.remove("a")
    row = {"id": "v", "question": "Fees?", "answer": "Free"}
    for change in lambda: rows.upsert([row]), lambda: rows.remove("v"):
        rows.upsert([row | {"variants": "Costs?|Prices?|Charges?"}])
        rows.remove("v#1")
        change()
        assert [id for id in ids(rows.search("Fees?", 99)) if "#" in id] == ["a#1"]


def test_a_filter_finds_an_item_of_a_list(small):
    tags = {"a": ["web", "app"], "b": ["app"], "c": "[web"}
    rows = [{"id": id, "text": "a card", "tags": some} for id, some in tags.items()]
    index = Index.build(rows, model=small, text="text", fields=["tags"])
    found = [sorted(ids(index.search("card", where={"tags": t}))) for t in ("web", "app", "[web")]
    assert found == [["a"], ["a", "b"], ["c"]]


def entries_of(index):
    hits = index.search("card", 99).hits
    return {hit.id: (hit.text, hit.label, hit.fields.get("product")) for hit in hits}


@pytest.mark.parametrize(
    "change",
    [
        {"answer": "By post.", "product": "shop"},
        {"answer": "By post.", "note": "changed by Ann in March"},
        {"answer": "By post."},
        {"product": "web shop for schools"},
        {"question": "Any fees?"},
        {"question": "Any fees?", "why": "Ann asked for this wording in March."},
    ],
)
def test_an_upsert_keeps_what_a_row_has_no_column_for(rows, change, tmp_path):
    before = entries_of(rows)
    old = dict(zip(("question", "answer", "product"), before["c"], strict=True))
    after = before | {"c": tuple(change.get(name, value) for name, value in old.items())}
    rows.save(tmp_path / "index")
    (tmp_path / "change.csv").write_text(f"id,{','.join(change)}\nc,{','.join(change.values())}\n")
    for source in [{"id": "c"} | change], tmp_path / "change.csv":
        index = Index.load(tmp_path / "index")
        index.upsert(source)
        assert entries_of(index) == after
    for put in rows.add, rows.upsert:
        if "why" not in change:
            with pytest.raises(RE2Error, match=r"no (text|answer|'?question)"):
                put([{"id": "new"} | change])
    assert entries_of(rows) == before


def test_each_row_of_an_upsert_may_lack_other_columns(rows):
    rows.upsert([{"id": "v", "question": "Fees?", "variants": "Costs?|Prices?", "answer": "Free"}])
    before = entries_of(rows)
    rows.upsert([{"id": "a", "question": "New PIN?"}, {"id": "v", "answer": "1", "product": "tv"}])
    changed = {id: (before[id][0], "1", "tv") for id in ("v", "v#1", "v#2")}
    assert entries_of(rows) == before | changed | {"a": ("New PIN?", *before["a"][1:])}
    with pytest.raises(RE2Error, match="does not know"):
        rows.upsert([{"id": "a", "wording": "Another PIN?"}])


def test_a_field_or_half_of_a_text_is_never_the_text(small):
    row = {"sku": "A1", "title": "A card", "body": "It comes by post", "product": "shop"}
    index = Index.build([row], model=small, id="sku", text=["title", "body"], fields=["product"])
    [(text, _, _)] = entries_of(index).values()
    index.upsert([{"sku": "A1", "product": "web"}])
    with pytest.raises(RE2Error, match="a text is made of"):
        index.upsert([{"sku": "A1", "title": "A PIN"}])
    with pytest.raises(RE2Error, match="no text"):
        index.add([{"sku": "A2", "product": "web shop for schools"}])
    assert entries_of(index) == {"A1": (text, None, "web")}


def test_a_change_leaves_out_no_row_and_mixes_no_ids_with_answers(rows, small, tmp_path):
    (tmp_path / "manual.md").write_text("# Cards\n\nA card comes by post.\n")
    good = {"id": "n", "question": "Fees?", "answer": "None at all."}
    for source, message in (
        (["Any fees?"], "no answer"),
        ([good, good | {"id": "o", "answer": ""}], "no answer"),
        ([good, good | {"id": "o", "question": " "}], "no text"),
        (tmp_path / "manual.md", "no answers"),
    ):
        with pytest.raises(RE2Error, match=message):
            rows.add(source)
    assert len(rows) == 3
    with pytest.raises(RE2Error, match="pass for answers"):
        Index.build(["a card", "a PIN"], model=small).add([good])


@pytest.mark.parametrize("shape", [lambda hit: hit, asdict])
def test_a_hit_can_be_upserted_and_loses_nothing(rows, shape):
    row = {"id": "v", "question": "Fees?", "variants": "Costs?|Prices?", "answer": "Free"}
    rows.upsert([row | {"product": "tv"}])
    hit = next(hit for hit in rows.search("Fees?").hits if hit.id == "v")
    rows.upsert(shape(replace(hit, label="3.10", fields=hit.fields | {"url": "/fees"})))
    hits = rows.search("Fees?", where={"product": "tv", "url": "/fees"}).hits
    assert {hit.text: hit.label for hit in hits} == dict.fromkeys(
        ["Fees?", "Costs?", "Prices?"], "3.10"
    )


def test_an_upsert_keeps_a_field_that_it_has_no_column_for(rows):
    row = {"id": "b", "question": "Any fees?", "answer": "None at all."}
    for change, product in (row, "mobile"), (row | {"product": None}, None):
        rows.upsert([change])
        assert rows.search("Any fees?").hits[0].fields == {"product": product}


def test_a_removed_text_cannot_be_read_from_the_folder(index, tmp_path):
    index.add([("my password is xyzzy", "secret")])
    index.save(tmp_path / "index")
    assert "xyz" in (tmp_path / "index/entries.json").read_text()
    index.remove("10")
    index.save(tmp_path / "index")
    assert "xyz" not in (tmp_path / "index/entries.json").read_text()
    index = Index.load(tmp_path / "index")
    index.add([("xyzzy", "magic")])
    assert index.search("xyzzy").label == "magic"
