import pytest

from re2_keras.data.reader import PairReader


@pytest.fixture
def reader_of(tmp_path):
    def reader_of(content, *args, **kwargs):
        path = tmp_path / "pairs.dat"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return PairReader(path, *args, **kwargs)

    return reader_of
