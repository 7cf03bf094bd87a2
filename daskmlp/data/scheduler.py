"""Where graphs run: on the active Dask cluster, or on threads in this process."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import dask
from dask.delayed import Delayed

# What Python, Dask, pandas and JAX take in a process before it holds any data.
BASELINE_BYTES = 450_000_000

Hints = Mapping[Hashable, int]


class PlanTooLargeError(ValueError):
    """The work cannot fit in the memory or the scratch space at hand."""


@dataclass(frozen=True)
class Resources:
    """What a scheduler has to work with.

    Attributes
    ----------
    workers, threads : int
        Processes that run tasks, and their threads in total.
    memory_limit : int
        Bytes that the smallest of those processes may use.
    remote : bool
        Whether tasks run outside this process.
    """

    workers: int
    threads: int
    memory_limit: int
    remote: bool

    @property
    def data_bytes(self) -> int:
        """Bytes of data that one worker can hold before it has to spill."""
        return int(max(0.6 * self.memory_limit - BASELINE_BYTES, 0.1 * self.memory_limit))

    @property
    def cache_bytes(self) -> int:
        """The part of `data_bytes` for partitions in training; the rest is for staged data."""
        return self.data_bytes // 2


class Scheduler(ABC):
    """The few things that we ask of Dask, the same on a cluster and in this process.

    Hints map task keys to a replica's number. A cluster prefers, and only prefers, the same
    worker for the same number, so that a replica's rows stay put.
    """

    resources: Resources

    @abstractmethod
    def stream(self, values: Sequence[Delayed], hints: Hints | None = None) -> Generator[Any]:
        """Compute values in one graph and yield them in order; closing cancels the rest."""

    @abstractmethod
    def keep(
        self, values: Sequence[Delayed], hints: Hints | None = None, *, hot: bool = False
    ) -> list[Delayed]:
        """Start computing values, and hold each for as long as its returned handle lives.

        They spill to disk when memory is short. `hot` values are those that the caller has
        counted against ``resources.cache_bytes``.
        """

    @abstractmethod
    def wait(self, kept: Sequence[Delayed]) -> None:
        """Block until values from `keep` are ready, and raise their errors."""

    @abstractmethod
    def on_every_worker(self, function: Callable[[], Any]) -> dict[str, Any]:
        """Call a function in each process that runs tasks; return the answers by address."""

    @abstractmethod
    def free_scratch_bytes(self) -> int:
        """Return the free disk space where kept values spill."""

    @abstractmethod
    def close(self) -> None:
        """Cancel what still runs, and release all that was kept."""

    def compute(self, value: Delayed) -> Any:
        """Compute one value."""
        (result,) = self.stream([value])
        return result

    def map_in_order(self, values: Iterable[Delayed]) -> Iterator[Any]:
        """Yield many large results in order, with only a few computed ahead."""
        ahead: deque[Delayed] = deque()
        remaining = iter(values)
        while some := list(islice(remaining, self.resources.threads)):
            ahead.extend(self.keep(some))
            while len(ahead) > len(some):
                yield self.compute(ahead.popleft())
        while ahead:
            yield self.compute(ahead.popleft())

    def has_room(self, size: float) -> bool:
        """Tell whether `size` bytes can be kept, in memory or in scratch space."""
        in_memory = self.resources.workers * self.resources.cache_bytes
        return size <= in_memory or size <= 0.9 * self.free_scratch_bytes()


@contextmanager
def active_scheduler(
    inputs: Iterable[Any] = (), announce: Callable[[str | None], None] = lambda phase: None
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
    from distributed import Client, worker_client
    from distributed.worker import thread_state

    from daskmlp.data.cluster import Cluster
    from daskmlp.data.embedded import Embedded

    with ExitStack() as stack:
        scheduler: Scheduler
        if not hasattr(thread_state, "execution_state"):
            get = dask.base.get_scheduler()
            client = getattr(get, "__self__", None)
            if isinstance(client, Client):
                scheduler = Cluster(client, announce)
            else:
                scheduler = Embedded(threads=1 if get is dask.get else None)
        elif any(dask.is_dask_collection(value) for value in inputs):
            # This gives up the task's slot, so the tasks that we wait for can run.
            scheduler = Cluster(stack.enter_context(worker_client()), announce)
        else:
            scheduler = Embedded(threads=1)
        yield stack.enter_context(closing(scheduler))
