import pytest

from re2_keras import Index, Matcher
from tests.search.models import FAQ, small_model


@pytest.fixture(scope="session")
def matcher():
    return Matcher(small_model())


@pytest.fixture
def index(matcher):
    return Index.build(FAQ, model=matcher)
