import subprocess
import sys

import pytest

from tests.toy import toy_rows, write_tsv

HEAVY = {"keras", "pandas", "scipy", "sklearn", "tensorflow", "tfx"}


@pytest.mark.parametrize("command", ["--help", "check pairs.tsv", "query --help"])
def test_a_quick_command_imports_nothing_heavy(command, tmp_path):
    write_tsv(tmp_path / "pairs.tsv", toy_rows(100))
    arguments = [sys.executable, "-X", "importtime", "-m", "re2_keras", *command.split()]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY
