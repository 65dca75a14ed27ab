from tests.search.conftest import re2, small, small_dir  # noqa: F401
