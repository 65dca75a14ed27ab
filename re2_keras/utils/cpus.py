"""How many CPUs this process can keep busy."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePosixPath


def usable_cpus(root: Path = Path("/")) -> int:
    """Those that it may run on, or a container's quota if that is lower. `root` holds `/proc`."""
    is_linux = hasattr(os, "sched_getaffinity")
    allowed = len(os.sched_getaffinity(0)) if is_linux else os.cpu_count() or 1
    return min([allowed, *_quotas(root)])


def _quotas(root: Path) -> list[int]:
    """Those of this process's control groups and all above them, in either version's files."""
    groups, quotas = {PurePosixPath()}, []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        old = [f"cpu/{group}/cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([f"{group}/cpu.max"], old):
            with suppress(OSError, ValueError):  # no quota is written as `max`, or as -1
                text = " ".join((root / "sys/fs/cgroup" / name).read_text() for name in files)
                quota, period = map(int, text.split())
                quotas += [ceil(quota / period)] if quota > 0 else []
    return quotas
