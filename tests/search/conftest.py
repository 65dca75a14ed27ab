from contextlib import nullcontext

import pytest

from re2_keras import Index, Matcher, RE2Error
from re2_keras.__main__ import app
from re2_keras.utils.console import shown
from tests.search.models import FAQ, small_model


@pytest.fixture(scope="session")
def small():
    return Matcher(small_model())


@pytest.fixture
def index(small):
    return Index.build(FAQ, model=small)


@pytest.fixture(scope="session")
def small_dir(small, tmp_path_factory):
    small.save(folder := tmp_path_factory.mktemp("small") / "model")
    return folder


@pytest.fixture
def re2(capsys):
    """Runs a command in this process. Returns what it printed and said, or else its error."""

    def run(*arguments, fails=False):
        with shown(), pytest.raises(RE2Error) if fails else nullcontext() as raised:
            app(list(map(str, arguments)), standalone_mode=False)
        output = capsys.readouterr()
        return str(raised.value) if fails else output

    return run
