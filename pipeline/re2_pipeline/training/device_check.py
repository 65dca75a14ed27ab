"""Tries the devices that a run asks for, before its first step.

In another process, since a strategy must be made before TensorFlow starts, and a TPU belongs to
the process that first opens it.
"""

import subprocess
import sys

from re2_keras.config import Devices
from re2_keras.errors import RE2Error, UsageError
from re2_keras.utils.imports import import_tensorflow
from re2_keras.utils.processes import same_imports


def check_devices(devices: Devices) -> None:
    devices.cluster()  # raises for a wrong TF_CONFIG
    if devices.strategy not in ("mirrored", "tpu"):
        return
    command = [sys.executable, "-P", "-m", __name__, devices.model_dump_json()]
    child = subprocess.run(command, env=same_imports(), capture_output=True, encoding="utf-8")
    if child.returncode == UsageError.exit_status:
        raise UsageError(child.stdout.strip())
    if child.returncode:
        raise RE2Error(
            f"Trying --strategy {devices.strategy} ended with status {child.returncode}: "
            f"{child.stderr.strip()[-300:]}"
        )


def _main(devices: str) -> int:
    import_tensorflow()
    from re2_keras.training.distribution import distribution_for

    try:
        distribution_for(Devices.model_validate_json(devices))
    except UsageError as error:
        sys.stdout.buffer.write(str(error).encode())
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1]))
