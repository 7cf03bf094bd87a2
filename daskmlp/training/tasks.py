"""What workers do. Each task is pure, so Dask may run it twice, or anywhere.

JAX is imported inside the tasks: a driver or scheduler that only handles the graph stays light.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskmlp.data.blocks import Block, dense, take
from daskmlp.network.perceptron import MultilayerPerceptron
from daskmlp.training.learner import Learner
from daskmlp.training.optimizers import SGD
from daskmlp.training.plan import Piece, Visit, round_up
from daskmlp.training.updates import State

EVALUATION_BATCH = 256
# XLA uses host memory in place, with no copy, if it starts on such a boundary.
_ALIGNMENT = 64


@dataclass
class Loaded:
    """A piece's padded rows, which stay on the device for as long as Dask holds this object.

    They get there only inside a task. Dask unpickles elsewhere, and JAX started from there would
    not know the worker's threads, which decide the last bits of every result.
    """

    arrays: tuple[Any, ...]
    count: int
    device: str

    def rows(self) -> Any:
        """Return the rows on the device, moving them there if they have just arrived."""
        import jax

        from daskmlp.training.compiled import on_device
        from daskmlp.training.kernels import Rows

        if isinstance(self.arrays[0], np.ndarray):
            with on_device(self.device, self.arrays[0].dtype):
                self.arrays = jax.device_put(self.arrays)
        return Rows(*self.arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaded, (tuple(map(np.asarray, self.arrays)), self.count, self.device)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays)


@dataclass(frozen=True)
class Assignment:
    """One replica's work in one task.

    Attributes
    ----------
    visits : tuple of Visit
        The steps, piece by piece.
    rates : ndarray of shape (n_steps,)
        The share of the learning rate at each step.
    batch_size, local_steps, seed : int
        From the plan.
    mean_batch : float
        From the lane.
    share : int
        The lane's rows.
    continues : bool
        Whether the task carries on from another in the same global iteration.
    """

    visits: tuple[Visit, ...]
    rates: np.ndarray
    batch_size: int
    local_steps: int
    seed: int
    mean_batch: float
    share: int
    continues: bool


def load(block: Block, piece: Piece, capacity: int, seed: int, dtype: str, device: str) -> Loaded:
    """Cut a piece from its block, pad it to `capacity` rows, and put it on the device."""
    block = take(block, piece.select(len(block), seed))
    weight = np.ones(len(block)) if block.weight is None else block.weight
    x = _padded(dense(block.x), capacity, dtype)
    y = _padded(block.y, capacity, "int32" if block.y.ndim == 1 else dtype)
    loaded = Loaded((x, y, _padded(weight, capacity, dtype)), len(block), device)
    loaded.rows()  # Now, so that the transfer overlaps the training on the piece before.
    return loaded


def local_steps(learner: Learner, state: State, *pieces: Loaded, work: Assignment) -> State:
    """Take one replica's steps from `state`, on one piece for each of the work's visits."""
    from daskmlp.training import kernels
    from daskmlp.training.compiled import call
    from daskmlp.training.packing import pack, unpack

    carry = unpack(learner, state)
    totals = state.totals if work.continues else np.zeros(2)
    length, done = round_up(work.local_steps), 0
    mean_batch = np.asarray(work.mean_batch, learner.dtype)
    for visit, piece in zip(work.visits, pieces, strict=True):
        steps = kernels.Steps(
            _padded(visit.batches(work.batch_size, work.seed), length, "int32"),
            _padded(work.rates[done : done + visit.steps], length, learner.dtype),
            _padded(visit.dropout_seeds(work.seed), length, "uint32"),
            np.int32(visit.steps),
        )
        carry, sums = call(kernels.descend, learner, carry, piece.rows(), steps, mean_batch)
        totals = totals + np.asarray(sums)
        done += visit.steps
    return replace(pack(learner, carry), totals=totals, share=work.share)


def loss_totals(learner: Learner, state: State, piece: Loaded) -> np.ndarray:
    """Return a piece's total weighted loss and total weight, of shape (2,)."""
    from daskmlp.training import kernels
    from daskmlp.training.compiled import call

    length = math.ceil(len(piece.arrays[0]) / EVALUATION_BATCH)
    positions = np.arange(length * EVALUATION_BATCH, dtype="int32").reshape(length, -1)
    batches = np.where(positions < piece.count, positions, -1)
    count = np.int32(math.ceil(piece.count / EVALUATION_BATCH))
    parameters = learner.architecture.unflatten(state.parameters)
    totals = call(kernels.evaluate, learner, parameters, piece.rows(), batches, count)
    return np.asarray(totals, np.float64)


def compiled_apply(
    network: MultilayerPerceptron, rows: int, device: str
) -> Callable[[Any], np.ndarray]:
    """Return what ``network.apply`` does for up to `rows` rows, compiled for a device."""
    import jax

    from daskmlp.training import kernels
    from daskmlp.training.compiled import call, on_device

    dtype = network.dtype.name
    learner = Learner(network.architecture, "mse", SGD(), dtype=dtype, device=device).identified()
    with on_device(device, dtype):
        parameters = jax.device_put(network.architecture.unflatten(network.parameters))

    def apply(x: Any) -> np.ndarray:
        outputs = call(kernels.predict, learner, parameters, _padded(dense(x), rows, dtype))
        return np.asarray(outputs)[: x.shape[0]]

    return apply


def _padded(values: np.ndarray, length: int, dtype: str) -> np.ndarray:
    shape = (length, *values.shape[1:])
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    padded = memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
    padded[: len(values)] = values
    return padded
