"""The few things that are asked of Dask, the same on a cluster and on threads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from dask.delayed import Delayed
from dask.utils import format_bytes

from daskmlp.execution import sizes

# What Python, Dask, pandas and JAX take in a process before it holds any data.
BASELINE_BYTES = 450_000_000
# A task holds its input, its output and a working copy.
COPIES_IN_FLIGHT = 3

Hints = Mapping[Hashable, int]
T = TypeVar("T")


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
    """Runs graphs, and holds their results.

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
    def on_every_worker(self, function: Callable[[], T]) -> dict[str, T]:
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

    def check_memory(
        self, size: int, what: str, fix: str = "store the data in smaller chunks"
    ) -> None:
        """Refuse work whose tasks each handle `size` bytes, if no worker could run them."""
        needed, limit = BASELINE_BYTES + size * COPIES_IN_FLIGHT, self.resources.memory_limit
        if size > sizes.PARTITION_BYTES and needed > limit:
            raise PlanTooLargeError(
                f"{what} takes {format_bytes(size)}, so a worker needs {format_bytes(needed)}, but "
                f"the memory limit is {format_bytes(limit)}. Raise the limit, or {fix}."
            )
