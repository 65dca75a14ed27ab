"""Finds the devices that the user asked for, or says that they are not there."""

import os
import socket
from functools import cache
from urllib.parse import urlsplit

import tensorflow as tf

from re2_core.console import say
from re2_core.devices import Cluster, Devices
from re2_core.errors import UsageError
from re2_keras.training.team import Team

_CONNECT_SECONDS = 5


def team_for(devices: Devices) -> Team:
    """Call this before anything else runs on TensorFlow, which fixes its devices as it starts."""
    if devices.tpu is not None:
        return _on_tpu(devices.tpu)
    if (cluster := devices.cluster()).size > 1:
        return _in_cluster(cluster)
    several_gpus = len(tf.config.get_visible_devices("GPU")) > 1
    if devices.strategy == "mirrored" or (several_gpus and devices.strategy != "one-device"):
        return _mirrored()
    return Team()


def _mirrored() -> Team:
    _split_cpu()
    gpus, cpus = (tf.config.list_logical_devices(kind) for kind in ("GPU", "CPU"))
    if not gpus and len(cpus) < 2:
        raise UsageError(
            "--strategy mirrored found no GPU. Install the `gpu` extra and check `nvidia-smi`, "
            "or leave out --strategy. To try it on a CPU, set RE2_CPU_DEVICES=2."
        )
    say(f"Training on {len(gpus or cpus)} {'GPU' if gpus else 'CPU'} devices (--strategy).")
    # The default, NCCL, is for GPUs only.
    reduction = None if gpus else tf.distribute.ReductionToOneDevice()
    return Team(tf.distribute.MirroredStrategy([one.name for one in gpus or cpus], reduction))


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
def _in_cluster(cluster: Cluster) -> Team:
    say(f"Worker {cluster.rank + 1} of {cluster.size} (TF_CONFIG). Waiting for the others.")
    try:
        return Team(tf.distribute.MultiWorkerMirroredStrategy(), cluster)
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
def _on_tpu(address: str) -> Team:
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
    return Team(strategy, on_tpu=True)
