"""Choosing between CPU and GPU, and starting JAX only in the processes that train."""

from __future__ import annotations

import importlib.util
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dask.system import CPU_COUNT
from distributed import Worker, get_worker

from daskmlp.execution.process import keep_small_blocks_in_the_heap
from daskmlp.execution.scheduler import Scheduler

if TYPE_CHECKING:
    import jax

_starting = threading.Lock()
_devices: dict[str, jax.Device] = {}


@dataclass(frozen=True)
class Device:
    """The kind of device that a fit uses, and the memory of the smallest card, if any."""

    kind: str = "cpu"
    memory: int | None = None


def choose_device(requested: str, scheduler: Scheduler) -> Device:
    """Resolve ``"auto"``, ``"cpu"`` or ``"gpu"`` by asking the workers."""
    if requested == "cpu":
        return Device()
    return device_for(requested, scheduler.on_every_worker(_card_memory))


def device_for(requested: str, cards: Mapping[str, int | None]) -> Device:
    """Take the GPU if every worker has one; `cards` gives each worker's GPU memory or None."""
    without = sorted(address for address, memory in cards.items() if memory is None)
    if cards and not without:
        return Device("gpu", min(memory or 0 for memory in cards.values()))
    if requested == "gpu":
        raise ValueError(
            f"device='gpu' was asked for, but JAX finds no GPU in {', '.join(without)}. "
            "Install daskmlp[cuda] on a machine with a card, or use device='cpu'."
        )
    return Device()


def card_index(cards: int, worker_name: object, visible: str | None) -> int:
    """Return which of the visible cards is a worker's own.

    dask-cuda and Kubernetes put each worker's card first. The numbered workers of a plain
    ``LocalCluster`` all see the same list, and take its cards in turn.
    """
    return worker_name % cards if visible is None and isinstance(worker_name, int) else 0


def local_device(kind: str, worker: Worker | None = None) -> jax.Device:
    """Return this process's JAX device of a kind. Outside a task, a worker must be passed in."""
    with _starting:
        if kind not in _devices:
            with suppress(ValueError):
                worker = worker or get_worker()
            _devices[kind] = _start(kind, worker)
        return _devices[kind]


def prediction_device(requested: str) -> str:
    """Resolve a device for this process alone; each task of a prediction chooses for itself."""
    cards = {} if requested == "cpu" else {"the process that predicts": _card_memory()}
    return device_for(requested, cards).kind


def _start(kind: str, worker: Worker | None) -> jax.Device:
    import jax

    threads, name = (worker.state.nthreads, worker.name) if worker else (CPU_COUNT, None)
    keep_small_blocks_in_the_heap()
    # XLA reads these once, as it starts. Left alone it would size its pool by the host's cores,
    # whatever a container or worker is allowed, and take most of a card that others may share.
    # They are taken back so that workers started from here do not inherit them.
    wanted = {"PJRT_NPROC": str(threads), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    added = {variable: value for variable, value in wanted.items() if variable not in os.environ}
    os.environ.update(added)
    try:
        devices = jax.devices(kind)
    finally:
        for variable in added:
            del os.environ[variable]
    return devices[card_index(len(devices), name, os.environ.get("CUDA_VISIBLE_DEVICES"))]


def _card_memory(dask_worker: Worker | None = None) -> int | None:
    if importlib.util.find_spec("jax_plugins") is None:  # Spares a CPU install the start-up.
        return None
    try:
        return int(local_device("gpu", dask_worker).memory_stats()["bytes_limit"])
    except RuntimeError:
        return None
