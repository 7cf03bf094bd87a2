"""Choosing where graphs run: on the active Dask cluster, or on threads in this process."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

import dask
from distributed import Client, worker_client
from distributed.worker import thread_state

from daskmlp.execution.cluster import Cluster
from daskmlp.execution.scheduler import Scheduler
from daskmlp.execution.threads import Threads


@contextmanager
def active_scheduler(
    inputs: Iterable[object] = (), announce: Callable[[str | None], None] = lambda phase: None
) -> Iterator[Scheduler]:
    """Open the scheduler that Dask would use here, and leave it clean afterwards.

    Parameters
    ----------
    inputs : iterable
        The data to be worked on. Inside a worker's task, data that is already in memory is
        handled there, as ``GridSearchCV`` on a cluster expects.
    announce : callable
        Told what the work waits for when it has no worker, and None once it has one.
    """
    with ExitStack() as stack:
        scheduler: Scheduler
        if not hasattr(thread_state, "execution_state"):
            get = dask.base.get_scheduler()
            client = getattr(get, "__self__", None)
            if isinstance(client, Client):
                scheduler = Cluster(client, announce)
            else:
                scheduler = Threads(threads=1 if get is dask.get else None)
        elif any(dask.is_dask_collection(value) for value in inputs):
            # This gives up the task's slot, so the tasks that we wait for can run.
            scheduler = Cluster(stack.enter_context(worker_client()), announce)
        else:
            scheduler = Threads(threads=1)
        yield stack.enter_context(closing(scheduler))
