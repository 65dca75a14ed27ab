"""The heat map in the terminal, and the command around it."""

import io
import json

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from re2_keras.cli import explain as command
from re2_keras.cli.explain import print_heat_map
from re2_keras.errors import ModelError, UsageError
from re2_keras.report.page import is_our_page
from re2_keras.results import Explanation, Match


def explanation(tokens_a, tokens_b, alignment):
    texts = " ".join(tokens_a), " ".join(tokens_b)
    return Explanation(
        *texts, Match(0.75), tokens_a, tokens_b, alignment, np.transpose(alignment).tolist()
    )


MIXED = explanation(["密", "reset"], ["码", "forgot", "pin"], [[1, 0, 0], [0.04, 0.7, 0.26]])


def drawn(explained, width=80, colour=False):
    file = io.StringIO()
    print_heat_map(
        explained,
        Console(
            file=file,
            width=width,
            force_terminal=colour,
            color_system="256" if colour else None,
            no_color=False,
        ),
    )
    return file.getvalue()


def test_without_colour_the_numbers_line_up_under_wide_characters():
    assert drawn(MIXED).splitlines()[1:4] == [
        "        码 forgot  pin",
        "   密 *100      .    .",
        "reset    .    *70   26",
    ]


def test_colour_changes_no_character():
    coloured = drawn(MIXED, colour=True)
    assert "48;5;" in coloured
    assert Text.from_ansi(coloured).plain.rstrip() == drawn(MIXED).rstrip()


@pytest.mark.parametrize("width", [12, 40, 80])
def test_long_texts_are_shown_in_parts_that_fit(width):
    tokens = ["字", "word", "x" * 100, "##ing"] * 64
    lines = drawn(explanation(tokens, tokens, np.eye(256).tolist()), width).splitlines()
    assert max(map(cell_len, lines)) <= width
    assert sum("*100" in line for line in lines) == 256
    assert len(lines) < 4 * 256


def test_tokens_cannot_drive_the_terminal():
    text = drawn(explanation(["\x1b[2J", "\ud83d"], ["[red]a[/]"], [[1], [1]]))
    assert all(token in text for token in (r"\x1b[2J", r"\ud83d", "[red]a[/]"))
    assert "\x1b" not in text


def test_an_empty_text_is_said_to_be_so():
    assert "nothing to align" in drawn(explanation(["a"], [], [[]]))


@pytest.fixture
def model(tmp_path, monkeypatch):
    (tmp_path / "matcher.json").write_text('{"format_version": 1}')
    monkeypatch.setattr(command, "_explanation", lambda *_: MIXED)
    return tmp_path


def test_the_command_prints_the_match_and_the_map(model, capsys):
    command.explain(model, "a", "b")
    printed = capsys.readouterr().out
    assert printed.startswith("score 0.750")
    assert "*70" in printed


def test_the_command_writes_a_page_and_one_json_object(model, capsys):
    command.explain(model, MIXED.text_a, MIXED.text_b, model / "page.html", as_json=True)
    record = json.loads(capsys.readouterr().out)
    assert list(record)[:3] == ["text_a", "text_b", "score"]
    assert (record["tokens_a"], record["alignment_a"]) == (MIXED.tokens_a, MIXED.alignment_a)
    assert is_our_page(model / "page.html")


def test_wrong_paths_are_refused_before_the_model_is_loaded(model, monkeypatch):
    monkeypatch.setattr(command, "_explanation", lambda *_: pytest.fail("loaded the model"))
    with pytest.raises(ModelError, match="no such folder"):
        command.explain(model / "gone", "a", "b")
    with pytest.raises(UsageError, match="is a folder"):
        command.explain(model, "a", "b", model)
