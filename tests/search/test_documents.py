"""From files to passages."""

import os
import random
import re
import textwrap

import pytest

from re2_keras.documents.blocks import html_blocks, markdown_blocks, text_blocks
from re2_keras.documents.folder import holds_documents, read_documents
from re2_keras.documents.passages import LEAST_BYTES, USUAL_BYTES, passages_of
from re2_keras.errors import DataError

MARKDOWN = """\
---
title: "Bank guide"
draft: true
---
# Cards {#cards}

Order a **new** [card](https://example.com/order)
in the `app`.

## Lost
- Freeze it.
- Call us &amp; wait.

```sh
# no heading
```
Fees
----
| Card | Fee |
|---|---|
| Gold | 5 |

<div><p>Fees are monthly.</p><!-- not shown --></div>

## Soon
"""
HTML = """\
<!DOCTYPE html><html><head><title>Bank</title><style>p { color: red }</style></head>
<body><nav><ul><li>Home</ul></nav><div role="navigation"><div>Up</div>Down</div>
<h1>Cards<a href="#cards">¶</a></h1>
<p>
  Order a <b>new</b>   card &amp; wait.<script>let a = "<p>";</script>
<h2><div>Fees</div></h2><![if !IE]><![ stray]>
<table><tr><th>Card<th>Fee<tr><td>Gold</td><td>5</td></table>
<pre>a
  b</pre>"""
TEXT = "Read me.\n\n=====\nCards\n=====\nOrder one.\n\n\nOr two.\n\nFees\n----\n\nNone.\n"


def test_markdown_is_cut_at_its_headings():
    top = ("Bank guide", "Cards")
    assert list(passages_of(markdown_blocks(MARKDOWN))) == [
        ("Order a new card\nin the app.", top, 7),
        ("Freeze it.\n\nCall us & wait.\n\n# no heading", (*top, "Lost"), 11),
        ("Card | Fee\n\nGold | 5\n\nFees are monthly.", (*top, "Fees"), 19),
        ("Soon", (*top, "Soon"), 25),
    ]


def test_a_page_gives_what_its_reader_sees():
    assert list(passages_of(html_blocks(HTML))) == [
        ("Order a new card & wait.", ("Bank", "Cards"), 5),
        ("Card | Fee\n\nGold | 5\n\na\n  b", ("Bank", "Cards", "Fees"), 7),
    ]


def test_text_has_underlined_headings():
    assert list(passages_of(text_blocks(TEXT))) == [
        ("Read me.", (), 1),
        ("Order one.\n\nOr two.", ("Cards",), 6),
        ("None.", ("Cards", "Fees"), 14),
    ]


@pytest.mark.parametrize("parse", [markdown_blocks, text_blocks, html_blocks])
@pytest.mark.parametrize("seed", range(4))
def test_no_word_is_lost_and_each_passage_starts_on_its_line(parse, seed):
    rng = random.Random(seed)
    joints = [" "] * 200 * seed + [" ", ". ", "。", "\n", "\n\n", "\n\n## ", "\n- ", "\n---\n"]
    if parse is html_blocks:
        joints += ["<p>", "</p>\n", "<h2>", "</h2>", "<li>", "<br>\n", " <b>\n"]
    source = "".join(f"w{number}x{rng.choice(joints)}" for number in range(1500))
    passages, lines = list(passages_of(parse(source))), source.split("\n")
    read = " ".join(" ".join([text, *headings]) for text, headings, _ in passages)
    assert len(set(re.findall(r"w\d+x", read))) == 1500
    for text, _, line in passages:
        assert len(text.encode()) <= USUAL_BYTES + 2 * LEAST_BYTES
        assert text.split()[0] in lines[line - 1]


def test_a_short_paragraph_is_no_passage_of_its_own():
    source = "\n\n".join(["First.", "word " * 239, "word " * 239, "Last."])
    assert [passage.line for passage in passages_of(text_blocks(source))] == [1, 5]


def test_a_long_paragraph_is_cut_after_a_sentence():
    passages = list(passages_of(text_blocks("我的卡丢了，请改密码。" * 200)))
    assert len(passages) == 6
    assert all(passage.text.endswith("。") for passage in passages)


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gb18030", "\r")]
)
def test_a_document_reads_the_same_however_it_was_saved(encoding, line_end, tmp_path):
    text = MARKDOWN + "\n如果银行卡丢了，请马上在手机上冻结它，然后给我们打电话。\n"
    (file := tmp_path / "guide.md").write_text(text, "utf-8")
    clean = read_documents(tmp_path)
    file.write_text(text, encoding, newline=line_end)
    assert read_documents(tmp_path) == clean


def test_characters_that_nobody_sees_change_nothing(tmp_path):
    (file := tmp_path / "guide.txt").write_text(TEXT)
    clean = read_documents(tmp_path)
    pasted = TEXT.replace(" ", "\xa0").replace("\n", "  \n").replace("Or", "\x1b[32mO\xad\0r")
    file.write_text(pasted, "utf-8")
    assert read_documents(tmp_path) == clean


def test_what_is_left_out_of_a_folder_is_named_unless_it_is_hidden(tmp_path, caplog):
    root = tmp_path / "manual"
    files = {"a/Guide.MD": "# Cards\nOrder one.", "reset-pin.txt": "Call us.", "empty.md": " "}
    files |= {".env.txt": "secret", ".git/a.md": "secret", "../outside/b.md": "secret"}
    files |= {
        "logo.png": "",
        "data.txt": "a\0\0\1\2" * 9,
        "index/index.json": "",
        "index/a.md": "a",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    links = {"out.md": "../outside/b.md", "out": "../outside", "env.md": ".env.txt"}
    for name, target in (
        links | {"loop": ".", "same.md": "a/Guide.MD", "gone.md": "no.md"}
    ).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.txt")

    assert read_documents(root) == [
        (
            "reset-pin.txt:1",
            "Call us.",
            "reset pin",
            {"path": "reset-pin.txt", "heading": "", "line": 1},
        ),
        (
            "a/Guide.MD:2",
            "Order one.",
            "Cards",
            {"path": "a/Guide.MD", "heading": "Cards", "line": 2},
        ),
    ]
    for said in (
        "1 file (not Markdown, text or HTML): logo.png",
        "2 files (a link that leaves the folder): out, out.md",
        "(a link to a hidden file): env.md",
        "(a broken link): gone.md",
        "(no text): empty.md",
        "pipe.txt is a pipe",
        "data.txt",
    ):
        assert said in caplog.text
    assert ".git" not in caplog.text


def test_a_folder_of_mostly_unreadable_documents_is_refused(tmp_path):
    for name in ("readme.md", "cards.pdf", "logo.png"):
        (tmp_path / name).write_text("Call us.")
    assert len(read_documents(tmp_path)) == 1
    (tmp_path / "fees.docx").write_text("")
    with pytest.raises(DataError, match=r"1 of the 3 documents.*'cards\.pdf', 'fees\.docx'"):
        read_documents(tmp_path)


PROSE = "A lost card is frozen in the app, at any hour. We then send a new one, for no fee. " * 4
ASKED = [f"where is the parcel that I ordered on the {n}th of last month" for n in range(4, 20)]


@pytest.mark.parametrize(
    ("lines", "is_document"),
    [
        (textwrap.wrap(PROSE), True),
        ([*textwrap.wrap(PROSE, 100), "", "- Call us", "", *textwrap.wrap(PROSE, 100)], True),
        (textwrap.wrap("卡丢了就在手机上冻结，我们会寄一张新的。" * 9, 33), True),
        ([TEXT], True),
        (ASKED, False),
        (["# Our questions", "", *(f"Hello. So {text}?" for text in ASKED)], False),
        ([f"Hello. So {text}\ttrack" for text in ASKED], False),
        ([PROSE, "", PROSE], False),
    ],
)
def test_a_text_file_is_a_document_if_its_lines_are_no_texts(tmp_path, lines, is_document):
    (tmp_path / "notes.txt").write_text("\n".join(lines), "utf-8")
    assert holds_documents(tmp_path / "notes.txt", None) == is_document


def test_a_folder_without_documents_is_refused(tmp_path):
    (tmp_path / "faq.csv").write_text("a,b")
    with pytest.raises(DataError, match="Found no text in"):
        read_documents(tmp_path)


@pytest.mark.parametrize(
    ("parse", "source", "texts"),
    [
        (markdown_blocks, "Pass <key> as a <b>List<Item></b>.", ["Pass <key> as a List<Item>."]),
        (html_blocks, "<nav><a>Home</a><h1>Fees</h1><p>None.", ["Fees", "None."]),
        (html_blocks, "<p hidden>Draft<p>Shown<img hidden>too", ["Showntoo"]),
        (html_blocks, "<ul><li hidden>Draft</ul><h2>Shown</h2>", ["Shown"]),
        (html_blocks, "<div style='display: none'><div>A</div>B</div><p>Shown", ["Shown"]),
        (html_blocks, "<nav><h1>Site</h1><a>Home</a></nav><h1>Fees</h1>", ["Fees"]),
        (html_blocks, "<p hidden>Draft<h2>Fees</h2><div>None.</div>", ["Fees", "None."]),
        (html_blocks, "<div>A<p hidden>Draft</div>B", ["A", "B"]),
        (html_blocks, "<p>A<span hidden>Draft</p><p>B", ["A", "B"]),
        (html_blocks, "<ul><li hidden>Draft<ul><li>More</ul>Still<li>Shown</ul>", ["Shown"]),
        (html_blocks, "<table><tr><td hidden>Draft<tr><td>A<td>B</table>", ["A | B"]),
        (html_blocks, "<dl><dt hidden>Draft<dd>Shown</dl>", ["Shown"]),
        (html_blocks, "<p>A <svg><title>Icon</title></svg>B<embed hidden> C", ["A B C"]),
        (html_blocks, "<h2 hidden>Draft</h3><div hidden=until-found>Shown</div>", ["Shown"]),
    ],
)
def test_the_text_is_what_a_reader_sees(parse, source, texts):
    assert [block.text for block in parse(source)] == texts
