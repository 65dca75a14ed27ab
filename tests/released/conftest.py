import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.released.stored import FORMAT1, MOUNT

PATH_COLUMNS = {
    "Artifact": "uri",
    "ArtifactProperty": "string_value",
    "ExecutionProperty": "string_value",
}


@pytest.fixture
def volume(tmp_path):
    """A copy of the folder that the stored pipeline ran in, with `root` and `spans`."""
    copy = tmp_path / "volume"
    with tarfile.open(FORMAT1 / "pipeline" / "volume.tar.xz") as archive:
        archive.extractall(copy, filter="data")
    # ML Metadata holds absolute paths, and a user's root is still where it was made.
    with closing(sqlite3.connect(copy / "root" / "metadata.sqlite")) as metadata, metadata:
        for table, column in PATH_COLUMNS.items():
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            metadata.execute(update, (MOUNT, str(copy)))
    return copy
