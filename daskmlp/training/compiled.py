"""Compiling each kernel once in a process, however many tasks and threads ask for it."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from daskmlp.training import kernels
from daskmlp.training.devices import local_device
from daskmlp.training.learner import Learner

logger = logging.getLogger(__name__)

_lookup = threading.Lock()


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.program: Any = None


@lru_cache(maxsize=64)
def _slot(*key: Any) -> _Slot:
    return _Slot()


@contextmanager
def on_device(kind: str, dtype: Any) -> Iterator[None]:
    """Make JAX use this process's device and the given precision, in this thread only."""
    with jax.default_device(local_device(kind)), jax.enable_x64(np.dtype(dtype) == np.float64):
        yield


def compiled(kernel: Callable[..., Any], learner: Learner, *arguments: Any) -> Callable[..., Any]:
    """Return ``kernel(learner, ...)`` compiled for arguments of these shapes."""
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(arguments))
    with _lookup:
        slot = _slot(kernel, learner, shapes)
    with slot.lock:
        if slot.program is None:
            logger.debug("Compiling %s for %s", kernel.__name__, learner.architecture)
            slot.program = jax.jit(partial(kernel, learner)).lower(*arguments).compile()
    return slot.program


def call(kernel: Callable[..., Any], learner: Learner, *arguments: Any) -> Any:
    """Run a kernel on the learner's device."""
    with on_device(learner.device, learner.dtype):
        return compiled(kernel, learner, *arguments)(*arguments)


def traced_digest(learner: Learner) -> str:
    """Hash the program of a learner's steps, or say why a user's function cannot be compiled."""
    architecture, dtype = learner.architecture, learner.dtype
    rows = kernels.Rows(
        np.zeros((2, architecture.n_inputs), dtype),
        np.zeros((2, architecture.n_outputs), dtype),
        np.zeros(2, dtype),
    )
    steps = kernels.Steps(np.zeros((1, 2), "int32"), np.ones(1, dtype), np.zeros(1, "uint32"), 1)

    def program(flat: Any, rows: Any, steps: Any) -> Any:
        parameters = architecture.unflatten(flat)
        carry = kernels.Carry(parameters, kernels.begin(learner, parameters))
        return kernels.descend(learner, carry, rows, steps, 1.0)

    with on_device("cpu", dtype):
        try:
            flat = jax.ShapeDtypeStruct((architecture.n_parameters,), dtype)
            text = jax.jit(program).lower(flat, rows, steps).as_text()
        except Exception as error:
            raise TypeError(
                "Your own activation, loss or optimizer cannot be compiled. Write it with "
                "jax.numpy, not NumPy or math; use jnp.where in place of `if`; and keep an "
                f"activation's shape. JAX said: {str(error).splitlines()[0]}"
            ) from error
    return hashlib.sha256(text.encode()).hexdigest()
