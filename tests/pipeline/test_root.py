import pytest

from re2_keras.errors import RE2Error
from re2_pipeline.root.folder import Root


def test_a_second_run_is_kept_out_until_the_first_ends(tmp_path):
    root = Root(tmp_path)
    with root.claimed(), pytest.raises(RE2Error, match="Another run"), root.claimed():
        pass
    with root.claimed():
        assert root.served_version() is None


def test_a_root_of_a_newer_release_is_left_alone(tmp_path):
    (tmp_path / "root.json").write_text('{"format_version": 99}')
    with pytest.raises(RE2Error, match="Upgrade"), Root(tmp_path).claimed():
        pass
