"""Runs a command as the workers of a cluster on this machine."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager


def loopback_cluster(size=2):
    """Each worker's environment variables."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(size)]
        cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in sockets]}
    tasks = ({"type": "worker", "index": index} for index in range(size))
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]


@contextmanager
def started(arguments, env=None, python=sys.executable, **options):
    process = subprocess.Popen(
        [python, *map(str, arguments)], env=os.environ | (env or {}), text=True, **options
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
