"""What workers do. Each task is pure, so Dask may run it twice, or anywhere.

JAX is imported inside the tasks: a driver or scheduler that only handles the graph stays light.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from daskmlp.data.rows import Rows
from daskmlp.execution.compiling import on_device, padded
from daskmlp.model.activations import Array
from daskmlp.model.blocks import Bag
from daskmlp.model.tables import dense
from daskmlp.training.plan import Piece, Visit, round_up
from daskmlp.training.program import Program, Rates
from daskmlp.training.segments import Segments
from daskmlp.training.updates import State

if TYPE_CHECKING:
    from daskmlp.training.kernels import Padded


@dataclass
class Loaded:
    """A piece's padded rows, which stay on the device for as long as Dask holds this object.

    They get there only inside a task. Dask unpickles elsewhere, and JAX started from there would
    not know the worker's threads, which decide the last bits of every result.
    """

    arrays: tuple[Array, ...]
    count: int
    device: str

    def rows(self) -> Padded:
        """Return the rows on the device, moving them there if they have just arrived."""
        import jax

        from daskmlp.training.kernels import Padded

        if isinstance(self.arrays[0], np.ndarray):
            with on_device(self.device, self.arrays[0].dtype):
                self.arrays = jax.device_put(self.arrays)
        x, y, weight, *sparse = self.arrays
        return Padded(x, y, weight, Segments(*sparse) if sparse else None)

    def __reduce__(self) -> tuple[type, tuple]:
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
    factors, pulls : ndarray of shape (n_steps,)
        At each step, the share of the learning rate, and how far the running mean moves.
    rates : Rates
        The member's.
    batch_size, local_steps, seed : int
        From the plan; each member has a seed of its own.
    mean_batch : float
        From the lane.
    share : int
        The lane's rows.
    continues : bool
        Whether the task carries on from another in the same global iteration.
    """

    visits: tuple[Visit, ...]
    factors: np.ndarray
    pulls: np.ndarray
    rates: Rates
    batch_size: int
    local_steps: int
    seed: int
    mean_batch: float
    share: int
    continues: bool


def load(
    rows: Rows, piece: Piece, capacity: int, seed: int, dtype: str, device: str, bag: Bag | None
) -> Loaded:
    """Cut a piece from its partition, pad it to `capacity` rows, and put it on the device."""
    rows = rows.take(piece.select(len(rows), seed))
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    x = rows.x
    sparse: tuple[np.ndarray, ...] = ()
    if bag:
        first = x.shape[1] - bag.columns
        x, sparse = x[:, :first], Segments.of(x[:, first:] if first else x, bag, capacity)
    x = padded(dense(x), capacity, dtype)
    y = padded(rows.y, capacity, "int32" if rows.y.ndim == 1 else dtype)
    loaded = Loaded((x, y, padded(weight, capacity, dtype), *sparse), len(rows), device)
    loaded.rows()  # Now, so that the transfer overlaps the training on the piece before.
    return loaded


def local_steps(program: Program, state: State, *pieces: Loaded, work: Assignment) -> State:
    """Take one replica's steps from `state`, on one piece for each of the work's visits."""
    from daskmlp.training import kernels
    from daskmlp.training.compiled import call
    from daskmlp.training.packing import own_tables, pack, unpack

    tables, carry = own_tables(program, state), unpack(program, state, work.rates)
    totals = state.totals if work.continues else np.zeros(2)
    length, done = round_up(work.local_steps), 0
    mean_batch = np.asarray(work.mean_batch, program.dtype)
    for visit, piece in zip(work.visits, pieces, strict=True):
        steps = kernels.Steps(
            padded(visit.batches(work.batch_size, work.seed), length, "int32"),
            padded(work.factors[done : done + visit.steps], length, program.dtype),
            padded(work.pulls[done : done + visit.steps], length, program.dtype),
            padded(visit.dropout_seeds(work.seed), length, "uint32"),
            np.int32(visit.steps),
            mean_batch,
        )
        arguments = (tables, carry, piece.rows(), steps, work.rates)
        tables, carry, sums = call(kernels.descend, program, *arguments, spends=True)
        totals = totals + np.asarray(sums)
        done += visit.steps
    return replace(pack(program, carry, tables), totals=totals, share=work.share)
