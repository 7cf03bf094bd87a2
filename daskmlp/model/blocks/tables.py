"""Tables of learned vectors, of which a row of data touches only a few.

A table may be far larger than all other weights. So it is read before the rest of the network
runs, and training updates only the rows that were read.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskmlp.model.activations import Array, namespace
from daskmlp.model.blocks.base import Block, Parameter, Product, Weights


@dataclass(frozen=True)
class Table(Block):
    """Appends what `look_up` found to its input.

    Attributes
    ----------
    units : int
        The values in a row of the table.
    """

    units: int

    @property
    @abstractmethod
    def length(self) -> int:
        """The rows of the table."""

    @property
    @abstractmethod
    def values_read(self) -> float:
        """How many of the table's values a row of data usually reads."""

    @property
    def outputs(self) -> int:
        """How many vectors it gives for a row of data."""
        return 1

    @abstractmethod
    def look_up(self, table: Array, x: Array) -> Array:
        """Return the vectors of encoded rows, of shape (n_rows, outputs * units)."""

    def width(self, inputs: int) -> int:
        return inputs + self.outputs * self.units

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        return {"table": Parameter((self.length, self.units), "rows")}

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        # `MLPArchitecture.looked_up` has put the vectors in the table's place.
        found = weights["table"].astype(x.dtype)
        return namespace(x).concatenate([x, found], axis=1) if x.shape[1] else found


@dataclass(frozen=True)
class Ids(Table):
    """A vector for each value of some category columns, all in one table.

    Attributes
    ----------
    inputs, counts : tuple of int
        For each vector that is read, the input that holds its code, and the highest code. A
        column that is listed twice has vectors of twice the width.
    depth : int
        So many vectors are added up into each output, which keeps hundreds of columns narrow.
    """

    inputs: tuple[int, ...]
    counts: tuple[int, ...]
    depth: int = 1

    prefix = "ids"

    @property
    def length(self) -> int:
        return sum(self.counts) + len(self.counts) + 1

    @property
    def values_read(self) -> float:
        return len(self.inputs) * self.units

    @property
    def outputs(self) -> int:
        return math.ceil(len(self.inputs) / self.depth)

    def rows(self, x: Array) -> Array:
        """Return the rows of the table that are read, of shape (n_rows, depth, outputs)."""
        inputs, is_real, firsts = self._places
        rows = x[:, inputs].astype("int32") * is_real + firsts
        return rows.reshape(len(x), self.depth, self.outputs)

    def look_up(self, table: Array, x: Array) -> Array:
        found = table[self.rows(x)].sum(axis=1, keepdims=False)
        return found.reshape(len(x), self.outputs * self.units)

    @cached_property
    def _places(self) -> np.ndarray:
        """For each look-up, its input, whether it is real, and its first row; spare ones last."""
        firsts = np.cumsum([0, *(count + 1 for count in self.counts)])
        real = [(column, 1, first) for column, first in zip(self.inputs, firsts, strict=False)]
        spare = [(self.inputs[0], 0, firsts[-1])] * (self.depth * self.outputs - len(real))
        return np.array(real + spare, np.int32).T


@dataclass(frozen=True)
class Bag(Table):
    """A vector for each sparse column, which a row of data adds up by its values there.

    Attributes
    ----------
    columns : int
        The last inputs, which are sparse.
    entries : float
        How many of them a row usually has a value in.
    common : int
        The first of them, which occur too often to be learned by heart.
    """

    columns: int
    entries: float
    common: int

    prefix = "bag"

    @property
    def length(self) -> int:
        return self.columns

    @property
    def values_read(self) -> float:
        return self.entries * self.units

    def look_up(self, table: Array, x: Array) -> Array:
        # In the table's type, or SciPy would convert all of the table.
        return x[:, x.shape[1] - self.columns :].astype(table.dtype) @ table
