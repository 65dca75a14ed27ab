import pytest

from re2_keras.pretrained import names
from tests.released.stored import FORMAT2


@pytest.fixture
def stored_archive(monkeypatch):
    """The tiny pretrained models that the stored ones started from."""
    monkeypatch.setattr(names, "ARCHIVES", FORMAT2 / "pretrained")
