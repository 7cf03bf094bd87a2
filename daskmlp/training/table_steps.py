"""Reading and updating tables inside the local steps, at the cost of the rows that are touched.

The optimizer is Adagrad with one sum for each row of the table. It needs no pass over the other
rows, and no sorting of a batch's codes.
"""

from __future__ import annotations

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from daskmlp.model.activations import Array
from daskmlp.model.blocks import Bag, Ids
from daskmlp.training.chance import chance, mixed
from daskmlp.training.segments import Segments
from daskmlp.training.tables import TableState

# A batch's sparse values are worked through so many at a time, which stay in the CPU's cache.
CHUNK_VALUES = {"cpu": 1024, "gpu": 65_536}
# The share of the running moments that each step replaces.
MOMENT_PULL = 0.1
# Dropout is halved in rows of so few values, and falls away where labels have less noise than this.
HALF_DROPOUT_ENTRIES, FULL_DROPOUT_NOISE = 40, 0.25
_TINY = 1e-20
_UNCHECKED = "promise_in_bounds"


@dataclass(frozen=True)
class IdReads:
    """The look-ups of one batch of encoded rows, `x`, in a table of ids."""

    block: Ids
    x: Array

    def read(self, table: TableState) -> Array:
        """Return the batch's vectors, of shape (batch_size, outputs * units)."""
        return self.block.look_up(table.vectors, self.x)

    def update(self, table: TableState, slope: Array, rate: Array) -> TableState:
        """Take a step, given the gradient for what `read` returned."""
        table, slope = _normalised(table, slope.reshape(len(slope), -1, self.block.units))
        rows = self.block.rows(self.x)
        return _stepped(table, rows, jnp.ones(rows.shape, slope.dtype), slope[:, None], rate)


class BagReads:
    """The look-ups of one `batch` of a piece's sparse rows.

    Their number differs from batch to batch, so a loop of any length takes them in chunks.
    """

    def __init__(
        self, block: Bag, segments: Segments, batch: Array, dropout: Array, seed: Array, device: str
    ) -> None:
        self.block, self.segments, self.batch = block, segments, batch
        self.dropout = dropout * block.entries / (block.entries + HALF_DROPOUT_ENTRIES)
        self.seed = seed
        counts = jnp.where(batch >= 0, segments.starts[batch + 1] - segments.starts[batch], 0)
        self._ends = jnp.cumsum(counts)
        self._size = CHUNK_VALUES[device] // segments.values.shape[1]
        self._chunks = -(-self._ends[-1] // self._size)

    def read(self, table: TableState) -> Array:
        """Return the batch's vectors, of shape (batch_size, units)."""

        def add(index: Array, sums: Array) -> Array:
            rows, columns, values = self._chunk(index, table.noise)
            found = table.vectors.at[columns].get(mode=_UNCHECKED)
            return sums.at[rows].add((values[..., None] * found).sum(axis=1), mode=_UNCHECKED)

        nothing = jnp.zeros((len(self.batch), self.block.units), table.vectors.dtype)
        return jax.lax.fori_loop(0, self._chunks, add, nothing)

    def update(self, table: TableState, slope: Array, rate: Array) -> TableState:
        """Take a step, given the gradient for what `read` returned."""
        table, slope = _normalised(table, slope[:, None])

        def step(index: Array, table: TableState) -> TableState:
            rows, columns, values = self._chunk(index, table.noise)
            # All of a row's entries move its sum, so each takes a share of the step.
            return _stepped(table, columns, values, slope[rows], rate / self.block.entries)

        return jax.lax.fori_loop(0, self._chunks, step, table)

    def _chunk(self, index: Array, noise: Array) -> tuple[Array, Array, Array]:
        """Return some segments: their rows in the batch, their columns, and their values."""
        starts, all_columns, all_values = self.segments
        places = index * self._size + jnp.arange(self._size)
        is_real = places < self._ends[-1]
        rows = jnp.where(is_real, jnp.searchsorted(self._ends, places, "right"), 0)
        segments = jnp.where(is_real, starts[self.batch[rows] + 1] - self._ends[rows] + places, 0)
        columns, values = all_columns[segments], all_values[segments] * is_real[:, None]
        # Rare entries are dropped at random, or the network would learn its rows by heart.
        dropout = self.dropout * jnp.minimum(1, noise / FULL_DROPOUT_NOISE)
        dropout = jnp.where(columns < self.block.common, 0, dropout)
        is_dropped = chance(mixed(self.seed) + index.astype("uint32"), values.shape, dropout)
        return rows, columns, jnp.where(is_dropped, 0, values / (1 - dropout))


def _normalised(table: TableState, slope: Array) -> tuple[TableState, Array]:
    """Scale a gradient of shape (batch_size, outputs, units), so that a telling row has size 1."""
    squares = (slope**2).sum(axis=2)
    now = jnp.stack([squares.mean(axis=0), (squares**2).mean(axis=0)])
    moments = table.moments + MOMENT_PULL * (now - table.moments)
    # With rare positives, the plain mean would be that of the many rows that tell nothing.
    usual = moments[1] / (moments[0] + _TINY)
    # Half-way to one scale for all columns, so that those which matter little learn little.
    scale = jnp.sqrt(usual * usual.mean()) + _TINY
    return table._replace(moments=moments), slope * jax.lax.rsqrt(scale)[:, None]


def _stepped(
    table: TableState, rows: Array, values: Array, slope: Array, rate: Array
) -> TableState:
    """Move `rows`, which were read times `values` into outputs that have the gradient `slope`."""
    evidence = table.evidence.at[rows].add(values**2 * (slope**2).sum(axis=-1), mode=_UNCHECKED)
    step = rate * values * jax.lax.rsqrt(1 + evidence.at[rows].get(mode=_UNCHECKED))
    vectors = table.vectors.at[rows].add(-step[..., None] * slope, mode=_UNCHECKED)
    return table._replace(vectors=vectors, evidence=evidence)
