import pandas as pd
import pytest

from re2_keras.data.collection import Collection
from re2_keras.data.pair import ReadOptions
from re2_keras.errors import DataError

TEXTS = ["Hello, where is my card?", "My card has not come", "I want a refund", "Pay me back"]
LABELS = ["card", "card", "refund", "refund"]
ROWS = list(zip(TEXTS, LABELS, strict=True))


def written(tmp_path, content, name="faq.csv"):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize("header", ["", "text\tintent\n", "Utterance\tCategory\n", "问题\t意图\n"])
def test_finds_the_text_and_the_label(tmp_path, header):
    rows = "".join(f"{text}\t{label}\n" for text, label in ROWS)
    collection = Collection(written(tmp_path, header + rows))
    assert (collection.texts, collection.labels, collection.ids) == (TEXTS, LABELS, None)


@pytest.mark.parametrize(
    "day",
    ["2024-01-0{}", "2024-01-0{} 09:00", "{}/1/24", "0{}.01.2024", "2024年1月{}日", "{} Jan 2024"],
)
def test_a_date_that_repeats_is_no_label(day):
    days = [day.format(1 + row % 2) for row in range(12)]
    table = {"subject": [f"The printer on floor {row} is jammed" for row in range(12)]}
    assert Collection(table | {"created": days}).roles.label is None
    assert Collection(table | {"created": days}, ReadOptions(label="created")).labels == days
    assert Collection(table | {"team": LABELS * 3}).labels == LABELS * 3


@pytest.mark.parametrize("header", ["", "text\n"])
@pytest.mark.parametrize("texts", [TEXTS, ["One, two", "Three, four", "Five, six"], ["a b", "c"]])
def test_commas_in_a_text_a_line_are_punctuation(tmp_path, header, texts):
    collection = Collection(written(tmp_path, header + "\n".join(texts), "texts.txt"))
    assert collection.texts == texts
    assert list(collection.values()) == [{"text": text} for text in texts]


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        iter(ROWS),
        [(label, text) for text, label in ROWS],
        [{"intent": label, "text": text} for text, label in ROWS],
        {"question": TEXTS, "answer": LABELS},
        pd.DataFrame({"label": [0, 0, 1, 1], "label_text": LABELS, "text": TEXTS}),
    ],
)
def test_reads_what_is_in_memory(source):
    collection = Collection(source)
    assert (collection.texts, collection.labels) == (TEXTS, LABELS)


@pytest.mark.parametrize("kind", [list, iter, pd.Series])
def test_reads_bare_texts(kind):
    collection = Collection(kind(TEXTS))
    assert (collection.texts, collection.labels) == (TEXTS, [None] * 4)


def test_a_record_makes_one_text_and_keeps_its_cells(tmp_path):
    path = written(
        tmp_path,
        "sku_id,title,maker,price,added\n"
        "7,Photo editor 9,Acme,19.99,2024-01-02\n8,Tax helper,,5,2024-01-03\n",
    )
    collection = Collection(path, layout="records")
    assert collection.texts == ["Photo editor 9 Acme", "Tax helper"]
    assert collection.ids == ["7", "8"]
    assert next(collection.values())["price"] == "19.99"
    assert "text = 'title' + 'maker', id = 'sku_id'" in collection.account()
    assert Collection(path, fields=["title", "price"]).texts[1] == "Tax helper 5"
    assert Collection(path, ReadOptions(text_a=[2, "added"])).texts[1].endswith("01-03")


def test_a_label_has_one_spelling_and_may_be_missing():
    rows = [("a b", "Card"), ("c d", "card"), ("e f", "card"), ("g h", ""), ("i j", "Yes.\nDo so.")]
    assert Collection(rows).labels == ["card", "card", "card", None, "Yes.\nDo so."]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("text,intent\n", {}, "no row"),
        ("text,intent\na b,c\nd, e f,g\n", {}, "line 3: cannot read a row with too many fields"),
        ("text,intent\na b,c\n", {"text_a": "body"}, "no column 'body'.*--text"),
        ("id,price,weight,width\n1,2,3,4\n", {}, "no text.*--text"),
    ],
)
def test_says_what_is_wrong(tmp_path, content, options, message):
    with pytest.raises(DataError, match=message):
        Collection(written(tmp_path, content), ReadOptions(**options))
