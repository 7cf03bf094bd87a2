"""Settings of the whole process, each held only while some call of ours needs it."""

import ctypes
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

import dask
from threadpoolctl import ThreadpoolController


class Shared:
    """A setting for calls that overlap: the first one in makes it, and the last one out lifts it.

    If each thread restored what it had found, the last to leave could restore another's setting.
    """

    def __init__(self, make: Callable[[], AbstractContextManager]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._held = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._held.enter_context(self._make())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._held.close()


def dask_setting(name: str, value: object) -> Shared:
    """Return a context in which one of Dask's settings has a value."""
    return Shared(lambda: dask.config.set({name: value}))


_libraries = cache(ThreadpoolController)
_single_threaded_blas = Shared(lambda: _libraries().limit(limits=1, user_api="blas"))


@contextmanager
def as_dask_task() -> Iterator[None]:
    """Run NumPy code as one task among several, whose BLAS must not claim every core."""
    keep_small_blocks_in_the_heap()
    with _single_threaded_blas:
        yield


@cache
def keep_small_blocks_in_the_heap() -> None:
    """Relax the trim threshold that Dask's nanny gives glibc in a worker.

    Under it every product gets its scratch space fresh from the kernel, at the cost of page faults.
    Blocks of a partition's size still go straight back, so Dask's memory figures stay true.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and _is_glibc():
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 16 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 32 << 20)


def return_freed_memory() -> None:
    """Give the system back what Arrow and glibc keep of freed blocks, for each thread apart."""
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()
    if _is_glibc():
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
