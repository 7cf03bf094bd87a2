"""The labeled rows of one partition, and the two things done to them: take and join."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse
from dask.sizeof import sizeof

from daskmlp.model import tables
from daskmlp.model.sparse import SparseFrame
from daskmlp.model.tables import Matrix

OTHER_ORDERS = (
    "The inputs' indexes show the same rows in different orders, but rows pair by position. Take "
    "X and y from one frame, or line them up with y.loc[X.index]. If the positions are right, "
    "pass y.to_numpy()."
)


@dataclass(frozen=True)
class Rows:
    """The rows of one partition, in memory. All but the features may be None.

    Attributes
    ----------
    x : ndarray, sparse matrix or DataFrame of shape (n_rows, n_columns)
        Features.
    y : ndarray of shape (n_rows,) or (n_rows, n_targets)
        Targets.
    weight : ndarray of shape (n_rows,)
        Sample weights.
    ids : DataFrame of shape (n_rows, n_ids)
        What the rows are known by, where they are to be stored.
    """

    x: Matrix
    y: Matrix = None
    weight: Matrix = None
    ids: Matrix = None

    @classmethod
    def of(cls, x: Matrix, y: Matrix = None, weight: Matrix = None) -> Rows:
        """Join raw chunks: image-like rows are flattened, and targets become arrays."""
        for other in (y, weight):
            check_indexes(x, other)
        x = tables.flattened(x)
        return cls(
            scipy.sparse.csr_array(x) if tables.is_sparse(x) else x,
            None if y is None else tables.dense(y),
            None if weight is None else np.asarray(weight, dtype=np.float64),
        )

    @property
    def parts(self) -> tuple[Matrix, ...]:
        """The features, targets, weights and ids."""
        return self.x, self.y, self.weight, self.ids

    def __len__(self) -> int:
        return count_rows(self.x)

    def __sizeof__(self) -> int:
        # Dask decides what to spill and what to move by this figure.
        return int(sum(map(sizeof, self.parts)))

    def take(self, positions: np.ndarray | slice) -> Rows:
        """Select rows by position."""
        return Rows(
            *(None if part is None else tables.take(part, positions) for part in self.parts)
        )


def without_weightless(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return encoded targets with 0 for rows of weight 0, whose loss might overflow otherwise."""
    return y if weight.all() else np.where((weight > 0).reshape(-1, *[1] * (y.ndim - 1)), y, 0)


def count_rows(values: Matrix) -> int:
    """Return the length of the first axis; sparse matrices have no ``len``."""
    return int(values.shape[0])


def join_rows(*some: Rows) -> Rows:
    """Concatenate labeled rows."""
    return Rows(*(join(*parts) for parts in zip(*(rows.parts for rows in some), strict=True)))


def join(*parts: Matrix) -> Matrix:
    """Concatenate the rows of frames, arrays or sparse matrices."""
    first = parts[0]
    if first is None or len(parts) == 1:
        return first
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat(parts)
    if isinstance(first, SparseFrame):
        dense, matrix = (join(*(getattr(part, n) for part in parts)) for n in ("dense", "matrix"))
        return replace(first, dense=dense, matrix=matrix)
    if tables.is_sparse(first):
        return scipy.sparse.vstack([part.tocsr() for part in parts], format="csr")
    return np.concatenate(parts)


def check_indexes(first: Matrix, second: Matrix) -> None:
    """Refuse two frames whose indexes show the same rows in two orders."""
    are_frames = all(isinstance(part, pd.DataFrame | pd.Series) for part in (first, second))
    if not are_frames or first.index.equals(second.index):
        return
    left, right = (np.sort(pd.util.hash_pandas_object(part.index)) for part in (first, second))
    if np.array_equal(left, right):
        raise ValueError(OTHER_ORDERS)
