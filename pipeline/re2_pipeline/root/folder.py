"""The folder in which a pipeline keeps everything, and where ML Metadata keeps its records."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from re2_keras.errors import RE2Error, ServerError, UsageError
from re2_keras.model_folder.files import ROOT_STAMP, find_versions
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike, atomic_file, check_local
from re2_pipeline.settings import MODEL_NAME

FORMAT_VERSION = 1
PASSWORD_VARIABLE = "RE2_METADATA_PASSWORD"

# TFX and Beam read their own paths as patterns, and SQLite its path as a URI.
_PATTERN_CHARACTERS = "*?[]\\%#"


class Root:
    """The folder in which a pipeline keeps its versions, records and artifacts.

    Args:
        path: A local or mounted folder. The first run makes it.

    Example:
        >>> Root("/srv/support").serving.as_posix()  # the folder to give to a server
        '/srv/support/serving/re2'
    """

    def __init__(self, path: PathLike) -> None:
        check_local(path)
        self.path = Path(path).absolute()

    @property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @property
    def metadata(self) -> Path:
        return self.path / "metadata.sqlite"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def serving(self) -> Path:
        return self.path / "serving" / MODEL_NAME

    @property
    def withdrawn(self) -> Path:
        """The exports that were rolled back, where no server can fall back on them."""
        return self.path / "withdrawn"

    @property
    def reports(self) -> Path:
        return self.path / "reports"

    @property
    def releases(self) -> Path:
        return self.path / "releases"

    @property
    def history(self) -> Path:
        return self.path / "history"

    @property
    def checksums(self) -> Path:
        return self.path / "checksums"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def export_of(self, version: int) -> Path:
        """In the served folder, unless the version was withdrawn."""
        served, withdrawn = self.serving / str(version), self.withdrawn / str(version)
        return withdrawn if withdrawn.is_dir() and not served.is_dir() else served

    def served_version(self) -> int | None:
        """The highest in the served folder, which a server loads unless it is damaged."""
        return max(versions_in(self.serving), default=None)

    def check_exists(self) -> None:
        if not (self.path / ROOT_STAMP).is_file():
            raise UsageError(f"No pipeline has run in {self.path}. Check --root.")
        self._check_format()

    @contextmanager
    def claimed(self, *, wait: bool = False) -> Iterator[None]:
        """Makes the root if it is new, and keeps other runs out of it meanwhile."""
        if found := [character for character in _PATTERN_CHARACTERS if character in str(self.path)]:
            raise UsageError(f"TFX cannot work in {self.path}: pick a --root without {found[0]!r}.")
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot use {self.path} as --root: {error.strerror}.") from None
        with self._locked(".lock", wait=wait):
            self._check_format()
            yield

    def publishing(self) -> AbstractContextManager[None]:
        """A lock of its own, so that a rollback does not wait for a run's training."""
        return self._locked(".publish.lock", wait=True)

    @contextmanager
    def _locked(self, name: str, *, wait: bool) -> Iterator[None]:
        with (self.path / name).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                busy = f"Another run is using {self.path}."
                if not wait:
                    raise RE2Error(f"{busy} Wait for it to end.") from None
                say(f"{busy} Waiting.")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _check_format(self) -> None:
        stamp, ours = self.path / ROOT_STAMP, json.dumps({"format_version": FORMAT_VERSION})
        if not stamp.exists():
            with atomic_file(stamp) as draft:
                draft.write_text(ours + "\n")
        try:
            is_newer = json.loads(stamp.read_bytes())["format_version"] > FORMAT_VERSION
        except (OSError, KeyError, TypeError, ValueError, RecursionError):
            raise UsageError(f"{stamp} is damaged. Restore it, or write {ours} in it.") from None
        if is_newer:
            raise UsageError(f"A newer release wrote {self.path}. Upgrade re2-keras.")


def versions_in(folder: Path) -> list[int]:
    """The newest first."""
    return list(find_versions(folder)) if folder.is_dir() else []


class MySQL(NamedTuple):
    host: str
    port: int
    database: str
    user: str


def parse_address(address: str) -> MySQL:
    """The errors never repeat the address, which may hold a password."""
    with suppress(ValueError):
        url = urlsplit(address)
        database = url.path.removeprefix("/")
        # ML Metadata puts the name into SQL unquoted.
        is_plain = re.fullmatch(r"\w+", database, re.ASCII) and not (url.query or url.fragment)
        has_server = url.scheme == "mysql" and url.password is None and url.port != 0
        if has_server and is_plain and url.username and url.hostname:
            # To MySQL's client `localhost` means a Unix socket, whatever the port.
            host = "127.0.0.1" if url.hostname == "localhost" else url.hostname
            return MySQL(host, url.port or 3306, database, unquote(url.username))
    raise UsageError(
        "--metadata takes mysql://USER@HOST:PORT/DATABASE, with only letters, digits and `_` in "
        f"DATABASE. The password goes in the environment, as {PASSWORD_VARIABLE}."
    )


def connection_config(address: str | None, root: Root) -> Any:
    if address is not None:
        return _mysql_config(parse_address(address))
    # Not TFX's helper, which makes the folder: a pipeline is compiled far from its root.
    from ml_metadata.proto.metadata_store_pb2 import ConnectionConfig, SqliteMetadataSourceConfig

    sqlite = SqliteMetadataSourceConfig(
        filename_uri=str(root.metadata), connection_mode="READWRITE_OPENCREATE"
    )
    return ConnectionConfig(sqlite=sqlite)


def check_connection(address: str | None) -> None:
    """TFX would try ten times, and then give an error with no cause in it."""
    if address is None:
        return
    server = parse_address(address)
    from ml_metadata import MetadataStore

    try:
        MetadataStore(_mysql_config(server))
    except RuntimeError as error:
        cause = str(error).rpartition("error: ")[2].strip() or (
            f"check that it is running, that {PASSWORD_VARIABLE} has the password, and that the "
            "user logs in with mysql_native_password"
        )
        raise ServerError(
            f"Cannot use MySQL at {server.host}:{server.port} as {server.user}: {cause}."
        ) from None


def _mysql_config(server: MySQL) -> Any:
    from ml_metadata.proto.metadata_store_pb2 import ConnectionConfig, MySQLDatabaseConfig

    mysql = MySQLDatabaseConfig(**server._asdict(), password=os.getenv(PASSWORD_VARIABLE, ""))
    return ConnectionConfig(mysql=mysql)
