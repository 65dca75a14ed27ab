"""Finds the devices and processes that train one model together."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlsplit

import numpy as np
import tensorflow as tf

from re2_keras.config import Cluster, Devices, Training
from re2_keras.errors import RE2Error, UsageError
from re2_keras.utils import cuda
from re2_keras.utils.console import say, warn

_BYTES_PER_MESSAGE = 2**22
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Distribution:
    """By default, this process on its first GPU or else its CPU.

    Every worker must make the same calls of `sum` and `from_chief`, in the same order.
    """

    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)
    cluster: Cluster = field(default_factory=Cluster)
    on_tpu: bool = False

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    def adapted(self, settings: Training) -> Training:
        """A TPU runs only compiled, static shapes, and its matrix units take bfloat16."""
        if not self.on_tpu:
            return settings
        return settings.model_copy(update={"xla": True, "precision": "bfloat16"})

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Adds up the workers' `float32` arrays."""
        if self.cluster.size == 1:
            return values
        shares: list[tf.Tensor] = []
        for device in self.strategy.extended.worker_devices:
            with tf.device(device):
                shares.append(tf.identity(np.zeros_like(values) if shares else values))
        spread = self.strategy.experimental_distribute_values_from_function(lambda _: shares.pop(0))
        return self.strategy.reduce("SUM", spread, axis=None).numpy()

    def from_chief(self, data: bytes) -> bytes:
        """Gives every worker the chief's `data`, so that they need share no disk."""
        if self.cluster.size == 1:
            return data
        size = int.from_bytes(self._spread(len(data).to_bytes(8)))
        data = data if self.cluster.is_chief else bytes(size)
        starts = range(0, size, _BYTES_PER_MESSAGE)
        return b"".join(self._spread(data[start : start + _BYTES_PER_MESSAGE]) for start in starts)

    def agrees_on(self, data: bytes) -> bool:
        return not self.sum(np.array([self.from_chief(data) != data], np.float32))[0]

    @contextmanager
    def reporting_lost_workers(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            if self.cluster.size == 1:
                raise
            raise RE2Error(
                f"Another worker has stopped ({' '.join(error.message.split()):.200}). Start the "
                "same command on every worker again; it carries on from the last checkpoint."
            ) from None

    def _spread(self, data: bytes) -> bytes:
        # As floats, which every device can add.
        values = np.frombuffer(data, np.uint8).astype(np.float32) * self.cluster.is_chief
        return self.sum(values).astype(np.uint8).tobytes()


def distribution_for(devices: Devices) -> Distribution:
    """Call this before anything else runs on TensorFlow, which fixes its devices as it starts."""
    if devices.tpu is not None:
        return _on_tpu(devices.tpu)
    if (cluster := devices.cluster()).size > 1:
        return _in_cluster(cluster)
    gpus = gpu_names()
    if devices.strategy == "mirrored" or (len(gpus) > 1 and devices.strategy != "one-device"):
        return _mirrored()
    _say_device(gpus[:1])
    return Distribution()


def gpu_names() -> list[str]:
    """Those that TensorFlow will use."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return [one.get("device_name", "GPU") for one in details]


def why_no_gpu() -> str:
    if tf.config.list_physical_devices("GPU"):
        return "this program has hidden the GPUs from TensorFlow"
    return cuda.why_no_gpu(tf.test.is_built_with_cuda())


def _say_device(gpus: list[str]) -> None:
    if gpus:
        say(f"Training on {', '.join(gpus)}.")
        return
    is_chosen = cuda.are_gpus_hidden() or tf.config.list_physical_devices("GPU")
    tell = warn if cuda.has_driver() and not is_chosen else say
    tell(f"Training on the CPU, since {why_no_gpu()}.")


def _mirrored() -> Distribution:
    _split_cpu()
    gpus, cpus = (tf.config.list_logical_devices(kind) for kind in ("GPU", "CPU"))
    if not gpus and len(cpus) < 2:
        raise UsageError(
            f"--strategy mirrored found no GPU, since {why_no_gpu()}. Leave out --strategy, or "
            "to try it on a CPU, set RE2_CPU_DEVICES=2."
        )
    say(f"Training on {len(gpus or cpus)} {'GPU' if gpus else 'CPU'} devices (--strategy).")
    # The default, NCCL, is for GPUs only.
    reduction = None if gpus else tf.distribute.ReductionToOneDevice()
    return Distribution(
        tf.distribute.MirroredStrategy([one.name for one in gpus or cpus], reduction)
    )


def _split_cpu() -> None:
    if not (count := os.environ.get("RE2_CPU_DEVICES")):
        return
    try:
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0],
            [tf.config.LogicalDeviceConfiguration()] * int(count),
        )
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"Cannot apply RE2_CPU_DEVICES={count}: {error}.") from None


@cache
def _in_cluster(cluster: Cluster) -> Distribution:
    say(f"Worker {cluster.rank + 1} of {cluster.size} (TF_CONFIG). Waiting for the others.")
    _say_device(gpu_names())
    try:
        return Distribution(tf.distribute.MultiWorkerMirroredStrategy(), cluster)
    except RuntimeError as error:
        raise UsageError(
            f"Cannot join the cluster: {error} Train before anything else uses TensorFlow."
        ) from None
    except tf.errors.OpError as error:
        raise UsageError(
            f"Cannot join the cluster in TF_CONFIG: {error.message:.300}. Check that this "
            "worker's port is free, and that every worker is running."
        ) from None


@cache
def _on_tpu(address: str) -> Distribution:
    try:
        if address.startswith("grpc://"):
            # TensorFlow would keep trying for many minutes.
            remote = urlsplit(address)
            socket.create_connection((remote.hostname, remote.port or 0), _CONNECT_SECONDS).close()
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(address)
        # Text stays on this machine: a TPU's host may lack the tokenizer's ops.
        tf.config.experimental_connect_to_cluster(resolver, make_master_device_default=False)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        strategy = tf.distribute.TPUStrategy(resolver)
    except (OSError, ImportError, RuntimeError, ValueError, tf.errors.OpError) as error:
        raise UsageError(
            f"There is no TPU at {address!r} ({' '.join(str(error).split()):.120}). On a TPU VM, "
            "install TensorFlow's TPU build and pass `--tpu local`; see docs/devices.md."
        ) from None
    say(f"Training on {strategy.num_replicas_in_sync} TPU cores, in bfloat16 (--strategy).")
    return Distribution(strategy, on_tpu=True)
