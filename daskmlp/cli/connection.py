"""Where a command's work runs: in this process, on local workers, or on a cluster."""

from __future__ import annotations

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

CONNECT_SECONDS = 120
CLOSE_SECONDS = 5


@contextmanager
def connected(
    workers: int | None = None, scheduler: str | None = None, **settings: Any
) -> Iterator[None]:
    """Make the chosen place Dask's default; `settings` go to Dask's ``daskmlp`` section."""
    import dask

    if workers and scheduler:
        raise click.UsageError("Give --workers or --scheduler, not both.")
    scheduler = scheduler or (None if workers else os.environ.get("DASK_SCHEDULER_ADDRESS"))
    if "memory_limit" in settings:
        settings["memory_limit"] = dask.utils.parse_bytes(settings["memory_limit"])
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({f"daskmlp.{k}": v for k, v in settings.items()}))
        if workers or scheduler:
            from distributed import Client

            if workers:
                cluster = _local_cluster(workers, settings.get("memory_limit", "auto"))
                client = Client(stack.enter_context(cluster))
                # A terminal sends Ctrl-C to the workers too, but it is ours to handle.
                client.run(_ignore_ctrl_c)
            else:
                # In a batch job the scheduler may start after we do.
                client = Client(scheduler, timeout=settings.get("worker_timeout", CONNECT_SECONDS))
            stack.callback(_close, client)
        yield


def _local_cluster(workers: int, memory_limit: int | str) -> LocalCluster:
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    # Whoever reaches a scheduler can run code on it, so everything stays on loopback.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=max(1, CPU_COUNT // workers),
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,  # Errors that matter reach us; the rest is shutdown noise.
    )


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _close(client: Client) -> None:
    # A client whose scheduler is gone would otherwise hold the process for minutes.
    with suppress(OSError):
        client.close(timeout=CLOSE_SECONDS)
