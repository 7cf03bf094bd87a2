"""Two process-wide settings without which a network runs at half speed inside Dask's tasks."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0
_libraries = cache(ThreadpoolController)


@contextmanager
def as_dask_task() -> Iterator[None]:
    """Run NumPy code as one task among several, whose BLAS must not claim every core.

    The limit is the whole process's, so the first task in sets it and the last one out lifts it.
    """
    global _users
    keep_small_blocks_in_the_heap()
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def keep_small_blocks_in_the_heap() -> None:
    """Relax the trim threshold that Dask's nanny gives glibc.

    Under it every product gets its scratch space fresh from the kernel, at the cost of page faults.
    Blocks of a partition's size still go straight back, so Dask's memory figures stay true.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 16 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 32 << 20)
