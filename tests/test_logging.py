import ast
import logging
import subprocess
import sys
from pathlib import Path

import pytest

import re2_keras
from re2_keras.utils.console import logger, say, shown, without_repeats
from tests.toy import TINY, toy_rows, until_the_first_step


@pytest.mark.parametrize("verbose", [True, False])
def test_training_is_shown_or_else_left_to_the_programs_handlers(verbose, caplog, capsys):
    caplog.set_level(logging.INFO)
    with until_the_first_step() as callbacks:
        re2_keras.Matcher.train(toy_rows(40), config=TINY, callbacks=callbacks, verbose=verbose)
    logged = "\n".join(one.getMessage() for one in caplog.records if one.name == "re2_keras")
    printed = capsys.readouterr()
    assert ("Training on" in printed.err, "Training on" in logged) == (verbose, not verbose)
    assert not printed.out


def test_messages_have_levels_and_cannot_drive_a_terminal(caplog):
    caplog.set_level(logging.INFO, "re2_keras")
    for message in ("100% of %s\x1b[2J", "Warning: few pairs.", "Error: no file."):
        say(message)
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING", "ERROR"]
    assert caplog.messages[0] == r"100% of %s\x1b[2J"


def test_blocks_that_overlap_show_each_line_once_and_leave_the_logger_as_it_was(capsys):
    before = logger.level, logger.propagate, list(logger.handlers)
    first, second = shown(), shown()
    first.__enter__(), second.__enter__()
    say("both")
    first.__exit__(None, None, None)
    say("one")
    second.__exit__(None, None, None)
    say("none")
    assert capsys.readouterr().err == "both\none\n"
    assert (logger.level, logger.propagate, logger.handlers) == before


def test_a_program_that_sets_up_no_logging_is_told_only_of_lost_rows():
    program = """
from re2_keras.data.reader import PairReader
from re2_keras.utils.console import muted
rows = [("a b", "c d", "yes"), ("e f", "g h", "no")] * 9
PairReader(rows).read()
PairReader([*rows, ("i j", "k l", "")]).read()
with muted():
    PairReader([*rows, ("i j", "k l", "")]).read()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.count("Read 18 pairs") == result.stderr.count("Skipped 1 row") == 1


def test_only_the_commands_print():
    package = Path(re2_keras.__file__).parent
    printing = {
        file.relative_to(package).parts[0]
        for file in package.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Name) and node.id == "print"
    }
    assert printing == {"cli", "__main__.py"}


def test_a_repeated_warning_can_be_held_back_while_progress_repeats(caplog):
    with caplog.at_level(logging.INFO), without_repeats(logging.WARNING):
        for message in ["Warning: odd", "Reading"] * 2:
            say(message)
    assert caplog.messages == ["Warning: odd", "Reading", "Reading"]
