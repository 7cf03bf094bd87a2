"""A block of labeled rows, and the two things done to rows of any type: take and join."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from dask.sizeof import sizeof


@dataclass(frozen=True)
class Block:
    """The rows of one partition, in memory.

    Attributes
    ----------
    x : ndarray, sparse matrix or DataFrame of shape (n_rows, n_columns)
        Features.
    y : ndarray of shape (n_rows,) or (n_rows, n_targets), optional
        Targets.
    weight : ndarray of shape (n_rows,), optional
        Sample weights.
    """

    x: Any
    y: Any = None
    weight: Any = None

    def __len__(self) -> int:
        return int(self.x.shape[0])

    def __sizeof__(self) -> int:
        # Dask decides what to spill and what to move by this figure.
        return int(sizeof(self.x) + sizeof(self.y) + sizeof(self.weight))


def as_block(x: Any, y: Any = None, weight: Any = None) -> Block:
    """Make a block of raw chunks: image-like rows are flattened, targets become arrays."""
    return Block(
        as_matrix(x),
        None if y is None else dense(y),
        None if weight is None else np.asarray(weight, dtype=np.float64),
    )


def as_matrix(x: Any) -> Any:
    """Return features of shape (n_rows, ...) as a frame, CSR matrix or array with two axes."""
    if isinstance(x, pd.DataFrame):
        return x
    if hasattr(x, "tocsr"):
        return scipy.sparse.csr_array(x.tocsr())
    x = dense(x)
    return x.reshape(len(x), int(np.prod(x.shape[1:])))


def dense(values: Any) -> np.ndarray:
    """Return an array, a frame or a sparse matrix as a NumPy array. Masked values are NaN."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    return np.asarray(values.toarray() if scipy.sparse.issparse(values) else values)


def count_rows(values: Any) -> int:
    """Return the length of the first axis; sparse matrices have no ``len``."""
    return int(values.shape[0])


def take(values: Any, rows: np.ndarray | slice) -> Any:
    """Select rows, by position, from a block, frame, array or sparse matrix."""
    if values is None:
        return None
    if isinstance(values, Block):
        return Block(take(values.x, rows), take(values.y, rows), take(values.weight, rows))
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.iloc[rows]
    return (values.tocsr() if hasattr(values, "tocsr") else values)[rows]


def join(*parts: Any) -> Any:
    """Concatenate the rows of blocks, frames, arrays or sparse matrices."""
    first = parts[0]
    if first is None or len(parts) == 1:
        return first
    if isinstance(first, Block):
        return Block(*(join(*(getattr(p, name) for p in parts)) for name in ("x", "y", "weight")))
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    if hasattr(first, "tocsr"):
        return scipy.sparse.vstack([part.tocsr() for part in parts], format="csr")
    return np.concatenate(parts)
