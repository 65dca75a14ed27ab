"""Tables, FAQs and markup as people save them, and cells that come back as they were."""

import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from re2_keras import Index
from re2_keras.config import Config
from re2_keras.data.collection import Collection
from re2_keras.data.formats import open as formats
from re2_keras.data.layouts.splits import open_layout
from re2_keras.data.pair import DEV, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.data.table import Table
from re2_keras.data.training_data import read_training_data
from re2_keras.data.writer import with_columns, write_records
from re2_keras.errors import DataError
from tests.forms import saved
from tests.toy import intent_rows, toy_rows


@pytest.fixture
def file_of(tmp_path):
    def file_of(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return file_of


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book)


def entries(source, **options):
    collection = Collection(source, ReadOptions(**options))
    return list(zip(collection.texts, collection.labels, strict=True))


def written_back(source, output):
    rows = Collection(source, layout="records").values()
    write_records((with_columns({}, row) for row in rows), output, as_json=False)
    return output


@pytest.mark.parametrize("title", ["", "# Saved: Monday, by Li\n# Rows: 3\n", "Our members\n\n"])
@pytest.mark.parametrize("comma", [",", ", "])
def test_a_small_table_has_its_columns(file_of, title, comma):
    rows = [
        ["member_no", "given", "surname", "road"],
        ["m1", "ida", "berg", "3 elm row"],
        ["m2", "tom", "oke", "18 fen way"],
        ["m3", "ida", "berg", "3 elm row"],
    ]
    table = Collection(file_of(title + "\n".join(map(comma.join, rows))), layout="records")
    assert list(table.values()) == [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    assert (table.texts[0], table.ids[0]) == ("ida berg 3 elm row", "m1")


def test_a_space_after_each_comma_is_no_part_of_a_text(file_of):
    content = 'id, question, answer\n1, Dogs?,"Yes, on a lead."\n2, Cats?, "No, sorry."\n'
    assert entries(file_of(content)) == [("Dogs?", "Yes, on a lead."), ("Cats?", "No, sorry.")]


def test_one_column_has_a_header_or_a_question(file_of):
    roads = ["3 Elm Row", "18 Fen Way", "7 Ash Close"]
    for save in ("\n".join, lambda cells: workbook([cell] for cell in cells)):
        assert Collection(file_of(save(["Address", *roads]))).texts == roads
        assert Collection(file_of(save(roads))).texts == roads
        with pytest.raises(DataError, match="--has-header or --no-header"):
            Collection(file_of(save(["Anschrift", *roads])))
    assert len(Collection(file_of("\n".join(["hello", *roads]), "queries.txt"))) == 4


def test_a_header_alone_is_said_to_have_no_rows(file_of):
    with pytest.raises(DataError, match="no row in"):
        Collection(file_of("id,name,address\n"), layout="records")


def test_a_table_may_be_as_wide_as_a_spreadsheet(file_of):
    lines = ["Title" + ",Watcher" * 5000, "The fan is loud" + "," * 5000, "No sound" + "," * 5000]
    assert Collection(file_of("\n".join(lines)), layout="records").texts[1] == "No sound"


RASA = """# Our bot
version: "3.1"
nlu:
- intent: no
  examples: |
    - no thanks, not [today](when)
    - not in [Oslo]{"entity": "city"} [sic]
- synonym: savings
  examples: |
    - pink pig
- intent: greet
  examples:
  - text: |
      good morning
    metadata: {mood: calm}
"""


def test_rasas_yaml_gives_texts_and_intents(file_of):
    expected = [
        ("no thanks, not today", "no"),
        ("not in Oslo [sic]", "no"),
        ("good morning", "greet"),
    ]
    for content in (RASA, RASA.replace("\n", "\r\n")):
        assert entries(file_of(content)) == expected
    assert open_layout(file_of(RASA), ReadOptions()).layout == "intents"
    with pytest.raises(DataError, match="not valid as Rasa's YAML"):
        entries(file_of("nlu:\n- intent: [a\n"))


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("TY  - JOUR\nAU  - Berg, I.\nER  - \n", "RIS"),
        ("% Mine\n@article{berg,\n  title = {Tides},\n}\n", "BibTeX"),
        ('version: "3.1"\nstories:\n- story: hello\n', "YAML"),
        ("- question: Why?\n  answer: Because.\n", "YAML"),
        ("## intent:greet\n- hello\n", "Markdown"),
    ],
)
def test_other_markup_is_refused_by_name(file_of, content, kind):
    with pytest.raises(DataError, match=kind):
        Collection(file_of(content))


WHEN, OPEN, DOG = "When do you open?", "From nine, daily.", "On a lead."
FAQ = [(WHEN, OPEN), ("opening hours", OPEN), ("open now?", OPEN), ("Dogs?", DOG)]


@pytest.mark.parametrize(
    "content",
    [
        f'标准问,相似问,标准答,意图\n{WHEN},opening hours|open now?,"{OPEN}",a\nDogs?,,{DOG},a',
        f'question,variants,answer\n{WHEN},"opening hours\nopen now?","{OPEN}"\nDogs?,,{DOG}',
        f"question\tvariant 1\tvariant 2\tanswer\n{WHEN}\topening hours\topen now?\t{OPEN}\n"
        f"Dogs?\t\t\t{DOG}",
        f"question\tparaphrase\tanswer\nWhen do you open?\topening hours\t{OPEN}\n"
        f"When do you open?\topen now?\t{OPEN}\nDogs?\t\t{DOG}",
        json.dumps(
            [
                {"question": FAQ[0][0], "variants": [FAQ[1][0], FAQ[2][0]], "answer": OPEN},
                {"question": "Dogs?", "variants": [], "answer": DOG},
            ]
        ),
        json.dumps(
            [
                {"questions": [text for text, _ in FAQ[:3]], "answer": OPEN},
                {"questions": ["Dogs?"], "answer": DOG},
            ]
        ),
    ],
    ids=["bars", "lines", "columns", "rows", "a list", "only a list"],
)
def test_each_variant_is_an_entry_with_the_answer(file_of, content):
    assert entries(file_of(content)) == FAQ
    rows = open_layout(file_of(content), ReadOptions()).rows
    assert [(row.text, row.intent) for row in rows] == FAQ


def test_a_products_variants_and_a_pairs_paraphrase_are_no_faq():
    product = {"title": "A red mug", "variants": "small|large", "category": "mugs"}
    assert Collection([product]).texts == ["A red mug small|large"]
    assert entries([product | {"answer": DOG}]) == [
        (t, DOG) for t in ("A red mug", "small", "large")
    ]
    rows = [{"sentence": f"{a} {n}", "paraphrase": b} for n, (a, b, _) in enumerate(toy_rows(20))]
    assert open_layout(rows, ReadOptions()).layout == "positives"
    judged = [row | {"is_duplicate": n % 2} for n, row in enumerate(rows)]
    assert isinstance(open_layout(judged, ReadOptions()), PairReader)


def test_variants_have_ids_of_their_own_and_stay_whole_in_queries():
    rows = [{"id": "k", "question": "Dogs?", "variants": "pets | my dog", "answer": DOG}]
    assert Collection(rows).ids == ["k", "k#1", "k#2"]
    assert Collection(rows, layout="queries").texts == ["Dogs?"]


def test_an_answer_is_as_it_was_written_and_only_a_class_is_merged():
    cells = ["2.5", "2.50", "4,000", "2E3", "-", "None", "Yes", "yes", "yes"]
    questions = [f"What about item {n}?" for n in range(len(cells))]
    assert Collection({"question": questions, "answer": cells}).labels == cells
    merged = Collection({"question": questions, "intent": cells}).labels
    assert (merged[:2], merged[6:]) == (["2.5"] * 2, ["yes"] * 3)


def test_an_index_leaves_out_rows_with_no_answer_and_never_gives_their_number(file_of, caplog):
    lines = ["question,answer", "Which bus goes there?,7.10", "Is there a lift?,", "Any wifi?,#N/A"]
    index = Index.build(file_of("\n".join(lines)))
    assert "left out 2 rows" in caplog.text
    assert "line 3, line 4" in caplog.text
    index.add([{"question": "When does the train leave?", "answer": "7.1"}])
    index.threshold = 0
    asked = ["Which bus goes there?", "When does the train leave?", "Is there a lift?"]
    bus, train, lift = (result.label for result in index.search_many(asked))
    assert (bus, train, lift in (bus, train)) == ("7.10", "7.1", True)


@pytest.mark.parametrize(("name", "every"), [("", 9), ("checked by", 9), ("comment", 1)])
def test_a_column_of_notes_is_no_second_text(name, every):
    rows = [
        {"sentence": text, "label": intent, name: "" if n % every else f"ask Li about row {n}"}
        for n, (text, intent) in enumerate(intent_rows(8))
    ]
    queries = open_layout(rows, ReadOptions())
    assert [(row.text, row.intent) for row in queries.rows] == intent_rows(8)


def test_json_comes_back_as_it_was(file_of, tmp_path):
    lines = [
        '{"id": 1, "text": "a cat", "tags": [1.10, "x"], "by": {"ok": true}, "n": null}'
    ] * 1001
    lines += ['{"id": 12345678901234567890123, "text": "a dog", "late": 1e5}']
    source = file_of("\n".join(lines) + "\n")
    assert written_back(source, tmp_path / "out.jsonl").read_text() == source.read_text()
    with written_back(source, tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        first, *_, last = csv.DictReader(file)
    assert (first["tags"], first["late"], last["late"]) == ('[1.10, "x"]', "", "1e5")


def test_parquet_comes_back_with_its_types(tmp_path, monkeypatch):
    monkeypatch.setattr("re2_keras.data.writer._ROWS_PER_GROUP", 1)
    columns = {
        "text": ["a cat", "a dog"],
        "small": pa.array([None, 3], "int8"),
        "share": pa.array([3.8, None], "float32"),
        "price": [Decimal("1.50"), None],
        "seen": [None, datetime(2024, 3, 1, 9, tzinfo=UTC)],
        "tags": [[], ["x"]],
        "by": [{"name": "Li"}, None],
    }
    parquet.write_table(table := pa.table(columns), source := tmp_path / "in.parquet")
    assert parquet.read_table(written_back(source, tmp_path / "out.parquet")).equals(table)
    first, second = json.loads(written_back(source, tmp_path / "out.json").read_text())
    assert (first["share"], first["by"], second["small"]) == (3.8, {"name": "Li"}, 3)


def test_a_type_that_shows_late_is_still_the_columns(file_of, tmp_path, monkeypatch):
    monkeypatch.setattr("re2_keras.data.writer._ROWS_PER_GROUP", 1)
    rows = [
        {"text": "a cat", "n": n, "tags": tags} for n, tags in [(None, []), (2, None), (2.5, ["x"])]
    ]
    output = written_back(file_of(json.dumps(rows)), tmp_path / "out.parquet")
    assert parquet.read_table(output).to_pylist() == rows


def test_a_workbook_comes_back_with_its_types(file_of, tmp_path):
    rows = [
        ("text", "n", "day", "ok", "code"),
        ("a cat", 1234567.891, date(2024, 3, 1), True, "007"),
    ]
    source = file_of(workbook(rows), "in.xlsx")
    _, row = openpyxl.load_workbook(written_back(source, tmp_path / "out.xlsx")).active.values
    assert row == ("a cat", 1234567.891, datetime(2024, 3, 1), True, "007")
    assert "1234567.891,2024-03-01" in written_back(source, tmp_path / "out.csv").read_text()


def test_kept_columns_keep_their_values():
    rows = [{"text_a": "a cat", "text_b": "a dog", "tags": ["x"], "n": 3}]
    [(_, kept)] = PairReader(rows, labelled=False).with_other_columns()
    assert kept == {"tags": ["x"], "n": 3}


@pytest.mark.parametrize(
    ("spoilt", "is_refused"),
    [
        ({"text_a": "a cat", "label": 1}, True),
        ({"text_a": "a", "text_b": "", "label": 1}, True),
        ({"text_a": "a", "text_b": "b"}, False),
    ],
)
def test_more_than_a_fifth_of_rows_without_a_text_is_an_error(spoilt, is_refused):
    rows = [{"text_a": a, "text_b": b, "label": n % 2} for n, (a, b, _) in enumerate(toy_rows(80))]
    read_training_data(Config(), rows + [spoilt] * 20, ReadOptions(), {DEV: None})
    if is_refused:
        with pytest.raises(DataError, match=r"21 of the 101 rows.*more than a fifth"):
            PairReader(rows + [spoilt] * 21).read()
    else:
        assert len(PairReader(rows + [spoilt] * 200).read()) == 80


def test_other_layouts_have_the_same_limit():
    rows = [{"text": text, "intent": intent} for text, intent in intent_rows(4)]
    with pytest.raises(DataError, match="more than a fifth"):
        open_layout(rows + [{"intent": "card"}] * len(rows), ReadOptions()).account()
    assert "no intent" in open_layout(rows + [{"text": "a b"}] * 99, ReadOptions()).account()


def test_a_source_is_opened_once_whatever_its_layout(file_of, monkeypatch):
    opened, real = [], formats.DataFile
    monkeypatch.setattr(formats, "DataFile", lambda path: opened.append(path) or real(path))
    file = file_of("\n".join(map("\t".join, intent_rows(8))))
    assert open_layout(file, ReadOptions()).layout == "intents"
    assert len(opened) == 1


def test_an_faq_whose_answers_are_unclear_never_answers_with_row_numbers():
    questions = {"question": ["How do I pay?", "Where is my parcel?"]}
    said = ["You can pay by card at the checkout", "See the tracking link in your mail"]
    links = ["https://example.com/a", "https://example.com/b"]
    assert Collection(questions | {"bot_says": said, "url": links}).labels == said
    for answers in ({"answer 1": said, "answer 2": said[::-1]}, {"answer": ["", ""]}):
        with pytest.raises(DataError, match="--label"):
            Collection(questions | answers)


def test_a_sheets_number_reads_as_it_is_shown_and_stays_a_number(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    cells = [(3.1, "0.00"), (501, "00000"), (3.75, "0.0"), (1, "0.00")]
    for row, (value, form) in enumerate(cells, 2):
        book.active.append([f"What about item {row}?", value])
        book.active.cell(row, 2).number_format = form
    book.save(tmp_path / "faq.xlsx")
    assert Collection(tmp_path / "faq.xlsx").labels == ["3.10", "00501", "3.75", "1"]
    table = Table(tmp_path / "faq.xlsx")
    for name in ("again.json", "again.xlsx", "again.parquet"):
        write_records(map(table.values, table), tmp_path / name, False)
        assert [float(row.cell(1)) for row in Table(tmp_path / name)] == [3.1, 501, 3.75, 1]
