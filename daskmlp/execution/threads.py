"""Dask's threaded scheduler, with the background work and spilling that a cluster has."""

from __future__ import annotations

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Generator, MutableMapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
import dask.threaded
import psutil
import zict
from dask.delayed import Delayed
from dask.sizeof import sizeof
from dask.system import CPU_COUNT
from dask.typing import Key
from dask.utils import parse_bytes
from distributed.system import memory_limit

from daskmlp.execution.graphs import merged_graph, task
from daskmlp.execution.process import return_freed_memory
from daskmlp.execution.scheduler import Hints, Resources, Scheduler, T


class Threads(Scheduler):
    """Runs graphs on threads of this process."""

    def __init__(self, threads: int | None = None) -> None:
        threads = threads or dask.config.get("num_workers", None) or CPU_COUNT
        limit = parse_bytes(dask.config.get("daskmlp.memory-limit", None) or memory_limit())
        self.resources = Resources(1, threads, limit, remote=False)
        self._scratch = tempfile.TemporaryDirectory(
            prefix="daskmlp-", dir=dask.config.get("temporary-directory", None)
        )
        # Half of what the training cache leaves is for kept values, half for those in between.
        self._budget = self.resources.cache_bytes // 2
        self._held_bytes = 0
        # Re-entrant, since the garbage collector may release a value while it is held.
        self._counting = threading.RLock()
        self._promises: weakref.WeakValueDictionary[Key, Future] = weakref.WeakValueDictionary()
        self._foreground = _Pool(threads, "daskmlp", limit)
        self._loaders = _Pool(threads, "daskmlp-load", limit)
        # One graph at a time, in order, so none waits for a value that is queued behind it.
        self._background = ThreadPoolExecutor(1, "daskmlp-keep")

    def stream(self, values: Sequence[Delayed], hints: Hints | None = None) -> Generator[Any]:
        keys = [value.key for value in values]
        yield from dask.threaded.get(merged_graph(values), keys, pool=self._foreground)

    def keep(
        self, values: Sequence[Delayed], hints: Hints | None = None, *, hot: bool = False
    ) -> list[Delayed]:
        promises: list[Future] = [Future() for _ in values]
        stores = [
            task("store", self._store, value, promise=promise, hot=hot)
            for value, promise in zip(values, promises, strict=True)
        ]
        job = self._background.submit(self._run_spilling, stores)
        job.add_done_callback(partial(_break_promises, promises))
        handles = [task("fetch", _fetch, promise=promise) for promise in promises]
        self._promises.update(zip((handle.key for handle in handles), promises, strict=True))
        return handles

    def wait(self, kept: Sequence[Delayed]) -> None:
        for handle in kept:
            self._promises[handle.key].result()

    def on_every_worker(self, function: Callable[[], T]) -> dict[str, T]:
        return {"this process": function()}

    def free_scratch_bytes(self) -> int:
        return shutil.disk_usage(self._scratch.name).free

    def close(self) -> None:
        for pool in (self._loaders, self._background, self._foreground):
            pool.shutdown(cancel_futures=True)
        self._scratch.cleanup()

    def _run_spilling(self, values: list[Delayed]) -> None:
        # A graph such as ``x - x.mean()`` holds every chunk until the mean is known.
        on_disk: MutableMapping = zict.Func(
            partial(_OnDisk, folder=self._scratch.name), _OnDisk.load, {}
        )
        cache = zict.Buffer({}, on_disk, self._budget, weight=lambda key, value: sizeof(value))
        # Dask's ordering notes every end that each task leads to, so there is only one.
        graph = merged_graph(values) | {"stored": (len, [value.key for value in values])}
        dask.threaded.get(graph, "stored", pool=self._loaders, cache=cache, callbacks=[])

    def _store(self, value: object, promise: Future, hot: bool) -> None:
        held = _InMemory(value)
        if hot or self._reserve(held):
            promise.set_result(held)
        else:
            promise.set_result(_OnDisk(value, self._scratch.name))

    def _reserve(self, held: _InMemory) -> bool:
        """Count a value against the budget for as long as it lives, if there is room."""
        with self._counting:
            if self._held_bytes + held.size > self._budget:
                return False
            self._held_bytes += held.size
        weakref.finalize(held, self._release, held.size)
        return True

    def _release(self, size: int) -> None:
        with self._counting:
            self._held_bytes -= size


class _Pool(ThreadPoolExecutor):
    """Threads that return freed memory after a task, once the process is past half its limit."""

    def __init__(self, threads: int, name: str, limit: int) -> None:
        super().__init__(threads, name)
        self._limit, self._process, self._last = limit, psutil.Process(), threading.local()

    def submit(self, function: Callable, /, *args: Any, **kwargs: Any) -> Future:
        return super().submit(self._run, partial(function, *args, **kwargs))

    def _run(self, function: Callable[[], T]) -> T:
        result = function()
        size, least = self._process.memory_info().rss, getattr(self._last, "size", 0)
        # It takes milliseconds, so it waits until there is something to gain.
        if size > max(self._limit / 2, least + self._limit / 50):
            return_freed_memory()
            least = size = self._process.memory_info().rss
        self._last.size = min(size, least)
        return result


class _InMemory:
    def __init__(self, value: object) -> None:
        self.value = value
        self.size = sizeof(value)

    def load(self) -> object:
        return self.value


class _OnDisk:
    """A value in a private scratch file that lasts as long as this object."""

    def __init__(self, value: object, folder: str) -> None:
        self.path = Path(folder, uuid4().hex)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with self.path.open("wb") as file:
            pickle.dump(value, file, protocol=5)

    def load(self) -> object:
        with self.path.open("rb") as file:
            return pickle.load(file)


def _fetch(promise: Future) -> object:
    return promise.result().load()


def _break_promises(promises: list[Future], job: Future) -> None:
    for promise in promises:
        if job.cancelled():
            promise.cancel()
        elif not promise.done():
            promise.set_exception(job.exception())
