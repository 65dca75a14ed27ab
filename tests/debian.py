"""A minimal Debian system in a folder, and a Dockerfile's steps replayed in copies of it."""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from string import Template

from tests.programs import install_into

RELEASE = "trixie"
PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"

_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
# How this machine reaches its registries is no part of an image.
_NETWORK = re.compile(
    r"(?i)(https?|no)_proxy|PIP_INDEX_URL|UV_DEFAULT_INDEX|HF_ENDPOINT|HF_HUB_\w+"
)
_TRUST = dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE"), _AUTHORITIES)
_ONLY_DESCRIBE = ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "STOPSIGNAL", "VOLUME")


@dataclass
class System:
    root: Path
    env: dict = field(default_factory=lambda: {"PATH": PATH})
    folder: str = "/"
    user: str = "0"

    def path(self, inside):
        return self.root / PurePosixPath(self.folder, inside).relative_to("/")

    def clone(self, root):
        subprocess.run(["cp", "--archive", self.root, root], check=True)
        return System(root, dict(self.env), self.folder, self.user)

    def run(self, command, *, network=True, check=True, **options):
        """Its mounts and its processes end with it."""
        user, _, group = self.user.partition(":")
        accounts = [line.split(":") for line in self.path("/etc/passwd").read_text().splitlines()]
        known = next((one for one in accounts if user in (one[0], one[2])), None)
        user, home = (known[2], known[5]) if known else (user, "/")
        enter = [shutil.which("unshare"), "--pid", "--kill-child", "--mount-proc"]
        enter += [f"--root={self.root}", f"--wd={self.folder}"]
        enter += [f"--setuid={user}", f"--setgid={group if group.isdigit() else user}"]
        outside = {name: value for name, value in os.environ.items() if _NETWORK.fullmatch(name)}
        # A mount can be put only inside another. A container has terminals of its own.
        terminals = 'mount -t devpts -o newinstance,ptmxmode=666 devpts "$0/dev/pts"'
        apart, prepare = ["unshare", "--mount"], f'mount --bind "$0" "$0"; {terminals}; exec "$@"'
        if not network:
            apart, prepare = [*apart, "--net"], f"ip link set lo up; {prepare}"
        bind = [*apart, "sh", "-ec", prepare, self.root]
        env = outside | _TRUST | {"HOME": home} | self.env
        variables = ["env", "-i", *(f"{name}={value}" for name, value in env.items())]
        return subprocess.run(
            [*bind, *variables, *enter, "/bin/sh", "-c", command], check=check, text=True, **options
        )


def bootstrap(root):
    """What `python:3.11-slim` has: Debian's essential packages, and a Python in /usr/local."""
    include = "--include=ca-certificates,netbase,tzdata"
    command = ["debootstrap", "--variant=minbase", include, RELEASE, root]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    system = System(root)
    install_into(system.path("/opt/python"), "python 3.11.*", "pip", seen_as="/opt/python")
    for name in ("python", "python3", "python3.11", "pip"):
        system.path(f"/usr/local/bin/{name}").symlink_to(f"/opt/python/bin/{name}")
    for unused in system.path("/opt/python/lib").glob("libgomp*"):  # the real image has none
        unused.unlink()
    for file in ("/etc/hosts", "/etc/resolv.conf"):
        shutil.copyfile(file, system.path(file))
    shutil.copyfile(
        ssl.get_default_verify_paths().cafile or _AUTHORITIES, system.path(_AUTHORITIES)
    )
    system.path("/dev/shm").chmod(0o1777)
    return system


def build(dockerfile, context, base, scratch):
    """Returns the last stage. Whatever image a stage names, it starts as a copy of `base`."""
    stages, arguments = {}, {}
    for keyword, rest in _instructions(dockerfile):
        if keyword == "FROM":
            image, *named = (word for word in rest.split() if not word.startswith("--"))
            stage = stages.get(image, base).clone(scratch / f"stage-{len(stages)}")
            stages[named[-1] if named else len(stages)] = stage
        elif keyword == "RUN":
            System(stage.root, arguments | stage.env, stage.folder, stage.user).run(rest)
        elif keyword == "ARG":
            arguments |= _assignments(rest, arguments)
        elif keyword == "ENV":
            stage.env |= _assignments(rest, arguments | stage.env)
        elif keyword == "WORKDIR":
            stage.path(rest).mkdir(parents=True, exist_ok=True)
            stage.folder = str(PurePosixPath(stage.folder, rest))
        elif keyword == "USER":
            stage.user = rest
        elif keyword == "COPY":
            _copy(rest, stage, stages, context)
        else:
            assert keyword in _ONLY_DESCRIBE, f"{keyword} is not replayed"
    for earlier in stages.values():
        if earlier is not stage:
            shutil.rmtree(earlier.root)
    return stage


def default_command(dockerfile):
    last = dict(_instructions(dockerfile))
    return [
        word for keyword in ("ENTRYPOINT", "CMD") for word in json.loads(last.get(keyword, "[]"))
    ]


def apply_dockerignore(context):
    """The last pattern that matches a file, or a folder above it, decides."""
    file = context / ".dockerignore"
    patterns = _lines(file) if file.exists() else []
    ignored = set()
    for pattern in patterns:
        matches = list(context.glob(pattern.removeprefix("!")))
        files = {one for match in matches for one in (match, *match.rglob("*")) if one.is_file()}
        ignored = ignored - files if pattern.startswith("!") else ignored | files
    for one in ignored:
        one.unlink()


def _lines(file):
    return [line for line in file.read_text().splitlines() if line.strip()[:1] not in ("", "#")]


def _instructions(dockerfile):
    joined = "\n".join(_lines(dockerfile)).replace("\\\n", " ")
    return [line.split(maxsplit=1) for line in joined.splitlines()]


def _assignments(text, known):
    pairs = (word.partition("=") for word in shlex.split(text))
    return {name: Template(value).substitute(known) for name, _, value in pairs}


def _copy(text, stage, stages, context):
    words = text.split()
    options = dict(word.split("=") for word in words if word.startswith("--"))
    *patterns, target = (word for word in words if not word.startswith("--"))
    origin = stages[options.pop("--from")].root if "--from" in options else context
    assert not options, f"{options} is not replayed"
    for pattern in patterns:
        sources = [origin] if pattern == "." else list(origin.glob(pattern.strip("/")))
        assert sources, f"There is no {pattern} to copy"
        for source in sources:
            is_folder = source.is_dir() or target.endswith(("/", "."))
            destination = stage.path(target)
            (destination if is_folder else destination.parent).mkdir(parents=True, exist_ok=True)
            contents = f"{source}/." if source.is_dir() else source
            subprocess.run(["cp", "--archive", contents, destination], check=True)
