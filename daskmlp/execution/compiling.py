"""Compiling each JAX program once in a process, however many tasks and threads ask for it."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from daskmlp.execution.devices import local_device

# XLA uses host memory in place, with no copy, if it starts on such a boundary.
_ALIGNMENT = 64

_lookup = threading.Lock()


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.compiled: Callable | None = None


@lru_cache(maxsize=64)
def _slot(key: Hashable) -> _Slot:
    return _Slot()


def compile_once(key: Hashable, compile: Callable[[], Callable]) -> Callable:
    """Return what ``compile()`` gave the first time that `key` was asked for."""
    with _lookup:
        slot = _slot(key)
    with slot.lock:
        slot.compiled = slot.compiled or compile()
    return slot.compiled


@contextmanager
def on_device(kind: str, dtype: DTypeLike) -> Iterator[None]:
    """Make JAX use this process's device and the given precision, in this thread only."""
    import jax

    with jax.default_device(local_device(kind)), jax.enable_x64(np.dtype(dtype) == np.float64):
        yield


def padded(values: np.ndarray, length: int, dtype: DTypeLike) -> np.ndarray:
    """Add rows of zeros up to `length`, the size that a program was compiled for."""
    shape = (length, *values.shape[1:])
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    result = memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
    result[: len(values)] = values
    return result
