"""What a command costs."""

import subprocess
import sys


def measure(*arguments):
    """Returns the output, the processor's seconds (which other work inflates least) and peak MB."""
    command = [sys.executable, "-m", "re2_keras", *arguments]
    # Through a small parent, since a child starts with its parent's memory on its account.
    parent = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    peak = "import atexit, resource; atexit.register(lambda: print(*resource.getrusage(-1)[:3])); "
    *output, usage = subprocess.check_output(
        [sys.executable, "-c", peak + parent, *command]
    ).splitlines()
    user, system, kilobytes = map(float, usage.split())
    print(f"re2 {arguments[0]}: {user + system:.1f} s, {kilobytes / 1024:.0f} MB")
    return b"".join(output), user + system, kilobytes / 1024
