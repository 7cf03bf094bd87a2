"""Running a kernel, which each process compiles once for each program."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax

from daskmlp.execution.compiling import compile_once, on_device
from daskmlp.training.program import Program

logger = logging.getLogger(__name__)

T = TypeVar("T")


def call(kernel: Callable[..., T], program: Program, *arguments: object, spends: bool = False) -> T:
    """Return ``kernel(program, *arguments)``, compiled for their shapes and run on its device.

    If it `spends` its first argument, the results may take that one's memory.
    """

    def compile() -> Callable:
        logger.debug("Compiling %s for %s", kernel.__name__, program.architecture)
        return (
            jax.jit(partial(kernel, program), donate_argnums=(0,) * spends)
            .lower(*arguments)
            .compile()
        )

    shapes = tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(arguments))
    with on_device(program.device, program.dtype):
        return compile_once((kernel, program, shapes), compile)(*arguments)
