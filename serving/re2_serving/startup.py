"""What `re2 serve` needs before TensorFlow loads: checks, and the start of TF Serving."""

import errno
import ipaddress
import os
import shutil
import socket
import sys
from pathlib import Path
from typing import NoReturn

from re2_keras.errors import ModelError, ServerError, UsageError
from re2_keras.model_folder.files import (
    MANIFEST,
    PUSHED_INDEX,
    ROOT_STAMP,
    find_versions,
    is_index,
    is_version_name,
)
from re2_keras.pretrained.names import is_name
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike

# The export runs a request's chunks side by side. Splitting their small ops across threads as well
# costs more in waking those threads than it gains.
THREADS_PER_OP = 1

_PROGRAM = "tensorflow_model_server"
_EVERY_INTERFACE = "0.0.0.0"  # fixed in TF Serving's source; no flag changes it


def is_one_model(model: PathLike) -> bool:
    """As opposed to a folder of versions."""
    return is_name(model) or _suits_engine(Path(model))


def _suits_engine(folder: Path) -> bool:
    return os.path.exists(folder / MANIFEST) or is_index(folder)


def model_folder_of(version: Path) -> Path:
    """What the engine reads for a version. A pipeline keeps each export's model in `models/`."""
    root = version.absolute().parent.parent.parent
    is_pushed = version.absolute().parent.parent.name == "serving" and (root / ROOT_STAMP).is_file()
    if not is_pushed:
        return version
    model = root / "models" / version.name
    return model / PUSHED_INDEX if (model / PUSHED_INDEX).exists() else model


def versions_in_service(base_dir: Path) -> Path:
    """A pipeline's `models/` also keeps what was withdrawn, so it stands for what was pushed."""
    folder = Path(os.path.realpath(base_dir))
    is_pipelines = folder.name == "models" and os.path.isfile(folder.parent / ROOT_STAMP)
    return folder.parent / "serving" / "re2" if is_pipelines else base_dir


def check_base_dir(base_dir: Path, *, on_engine: bool = False) -> None:
    try:
        mistake = _find_mistake(versions_in_service(base_dir) if on_engine else base_dir, on_engine)
    except OSError as error:
        mistake = f"Cannot read {base_dir}: {error.strerror}. Name a folder that you can read."
    if mistake:
        raise ModelError(mistake)


def _find_mistake(base_dir: Path, on_engine: bool) -> str | None:
    for root in (base_dir, base_dir.parent.parent):
        if (root / ROOT_STAMP).is_file() and not (root / "serving").exists():
            return f"The pipeline in {root} has pushed no model yet. Its runs' verdicts say why."
    if not base_dir.is_dir():
        return (
            f"{base_dir} {'is a file' if base_dir.exists() else 'does not exist'}. "
            "Name a model folder, an index, a pretrained model, or a folder of numbered versions, "
            "such as ROOT/serving/re2 after `re2 pipeline run`, or BASE_DIR after "
            "`re2 export MODEL BASE_DIR/1`."
        )
    if _is_saved_model(base_dir):
        version = base_dir if is_version_name(base_dir.name) else base_dir.resolve()
        way_out = (
            f"Serve the folder above it: `re2 serve {version.parent}`."
            if is_version_name(version.name)
            else "Move it to serving/re2/1, say, and run `re2 serve serving/re2`."
        )
        return f"{base_dir} is one SavedModel, not a folder of numbered versions. {way_out}"
    versions = find_versions(base_dir)
    has_exports = any(map(_is_saved_model, versions.values()))
    has_models = any(_suits_engine(model_folder_of(one)) for one in versions.values())
    if has_models if on_engine else has_exports:
        return None
    if has_exports:
        return (
            f"The versions in {base_dir} are SavedModels, and the engine reads model folders. "
            "Serve the folder that one was exported from, or leave out --backend."
        )
    if (pushed := base_dir / "serving" / "re2").is_dir():
        return f"{base_dir} is a pipeline root. Serve what it pushed: `re2 serve {pushed}`."
    if (base_dir.parent / ROOT_STAMP).is_file():
        pushed = base_dir.parent / "serving" / "re2"
        return f"{base_dir} is in a pipeline root. Serve what that pushed: `re2 serve {pushed}`."
    if has_models:
        return f"The versions in {base_dir} are model folders. Serve them with --backend engine."
    if (pushed := base_dir / "re2").is_dir():
        return f"{base_dir} holds no numbered versions. Try `re2 serve {pushed}`."
    needed = MANIFEST if on_engine else "saved_model.pb"
    fault = f"no version with a {needed}" if versions else "no numbered versions"
    free_version = base_dir / str(max(versions, default=0) + 1)
    writer = "re2 train FILE -o" if on_engine else "re2 export MODEL"
    return f"{base_dir} holds {fault}. Add one with `{writer} {free_version}`."


def _is_saved_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("saved_model.pb", "saved_model.pbtxt"))


def _has_entries(export: Path) -> bool:
    """By the name of an index's signature, which spares loading it."""
    graph = export / "saved_model.pb"
    return graph.is_file() and b"search_top_k" in graph.read_bytes()


def join_host_port(host: str, port: int) -> str:
    bare = host.strip("[]")
    return f"[{bare}]:{port}" if ":" in bare else f"{bare}:{port}"


def is_loopback(host: str) -> bool:
    return all(ipaddress.ip_address(found[4][0]).is_loopback for found in _resolve(host, 0))


def find_free_port(host: str, port: int, flag: str = "--port") -> int:
    """Returns `port` if it is free on `host`, or any free port for 0."""
    free_port = None
    # Each of a name's addresses is tried, or `localhost` could be shared with another server.
    for family, kind, _, _, address in _resolve(host, port):
        try:
            with socket.socket(family, kind) as probe:
                # Connections that an earlier server left closing are no obstacle.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(address)
                free_port = probe.getsockname()[1]
        except OSError as error:
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                reason = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
                raise cannot_listen(host, port, reason, flag) from None
    if free_port is None:
        raise _wrong_host(host)
    return free_port


def cannot_listen(host: str, port: int, reason: str | None, flag: str = "--port") -> ServerError:
    return ServerError(
        f"Cannot listen on {join_host_port(host, port)}: {reason}. "
        f"Choose another port with {flag}, or let {flag} 0 pick a free one."
    )


def _resolve(host: str, port: int) -> list[tuple]:
    try:
        return socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise _wrong_host(host) from None


def _wrong_host(host: str) -> UsageError:
    return UsageError(
        f"--host {host!r} is not an address of this machine. "
        "Use 127.0.0.1 for this machine only, or 0.0.0.0 for every interface."
    )


def exec_model_server(
    base_dir: Path, *, name: str, host: str, port: int, rest_port: int | None, is_open: bool
) -> NoReturn:
    program = shutil.which(_PROGRAM)
    if program is None:
        raise UsageError(
            f"{_PROGRAM} is not on the PATH. Install TF Serving "
            "(https://www.tensorflow.org/tfx/serving/setup), or leave out --backend."
        )
    if host != _EVERY_INTERFACE:
        raise UsageError(
            f"{_PROGRAM} always listens on every interface, so it cannot keep to {host}. "
            f"Pass --host {_EVERY_INTERFACE} to let other machines reach it, "
            "or leave out --backend to use the embedded server."
        )
    if not is_open and any(map(_has_entries, find_versions(base_dir).values())):
        raise UsageError(
            f"Anyone who can reach {host} could read this index's entries, and TF Serving has no "
            "key. Leave out --backend and pass --api-key, or pass --no-api-key if something else "
            "keeps strangers out."
        )
    # TF Serving would share a port that another TF Serving holds, and reads 0 as "no port".
    port = find_free_port(host, port)
    flags = [f"--port={port}", f"--model_name={name}", f"--model_base_path={base_dir.absolute()}"]
    flags.append(f"--tensorflow_intra_op_parallelism={THREADS_PER_OP}")
    if rest_port is not None:
        flags.append(f"--rest_api_port={find_free_port(host, rest_port, '--rest-port')}")
    say(f"Starting {_PROGRAM} for {name} at {host}:{port}")
    sys.stdout.flush()
    try:
        os.execv(program, [program, *flags])
    except OSError as error:
        raise ServerError(
            f"Cannot run {program}: {error.strerror}. Reinstall it, or leave out --backend."
        ) from None
