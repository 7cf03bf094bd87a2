"""Sparse rows in arrays of a fixed shape, as compiled code needs them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse

from daskmlp.execution.compiling import padded
from daskmlp.model.activations import Array
from daskmlp.model.blocks import Bag
from daskmlp.model.sparse import CSR
from daskmlp.training.plan import round_up


class Segments(NamedTuple):
    """Each row's values, cut into segments of one length. Zeros fill up its last one.

    Attributes
    ----------
    starts : array of shape (n_rows + 1,)
        Each row's first segment.
    columns, values : array of shape (n_segments, length)
        The entries.
    """

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: CSR, bag: Bag, rows: int) -> Segments:
        """Lay out a piece, with room for `rows` usual rows, or more if it needs that."""
        length, entries = _length(bag), np.diff(matrix.indptr)
        starts = np.r_[0, np.cumsum(-(-entries // length))]
        count = _usual_count(bag, rows)
        while count < starts[-1]:  # Each size is another program to compile.
            count *= 2
        columns, values = (padded(np.zeros((0, length)), count, t) for t in ("int32", "float32"))
        places = np.arange(matrix.nnz) + np.repeat(
            length * starts[:-1] - matrix.indptr[:-1], entries
        )
        columns.reshape(-1)[places], values.reshape(-1)[places] = matrix.indices, matrix.data
        return cls(padded(starts, rows + 1, "int32"), columns, values)

    def matrix(self, bag: Bag, rows: int) -> CSR:
        """Undo `of`, for the first `rows` rows."""
        starts, columns, values = map(np.asarray, self)
        starts = starts[: rows + 1] * _length(bag)
        parts = (values.reshape(-1)[: starts[-1]], columns.reshape(-1)[: starts[-1]], starts)
        return scipy.sparse.csr_array(parts, shape=(rows, bag.columns))


def usual_bytes(bag: Bag, rows: int) -> int:
    """Return the memory that the segments of so many rows take."""
    return 8 * _length(bag) * _usual_count(bag, rows)


def _length(bag: Bag) -> int:
    """Longer segments are found sooner, and waste more."""
    return int(np.clip(2 ** round(math.log2(bag.entries / 8)), 2, 16))


def _usual_count(bag: Bag, rows: int) -> int:
    return round_up(math.ceil(1.1 * rows * (bag.entries / _length(bag) + 1)))
