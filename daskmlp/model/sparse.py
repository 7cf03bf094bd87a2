"""Sparse features, in time and memory that follow their non-zeros.

SciPy is imported only when there are some.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from daskmlp.model.scaling import compress_tails

#: Sparse columns stay sparse if there are more than this. Fewer train better as dense ones.
MOST_MADE_DENSE = 1024

#: A SciPy matrix in CSR form.
CSR = Any


@dataclass(frozen=True, eq=False)
class SparseFrame:
    """A data frame whose sparse columns are one matrix, since pandas cuts each of them apart.

    Attributes
    ----------
    dense : DataFrame
        The other columns.
    matrix : CSR of shape (n_rows, n_sparse)
        The sparse ones.
    names : tuple of str
        Their names.
    columns : tuple of str
        All names, in the frame's order.
    """

    dense: Any
    matrix: CSR
    names: tuple[str, ...]
    columns: tuple[str, ...]
    ndim = 2

    @classmethod
    def of(cls, frame: Any) -> SparseFrame:
        """Gather a pandas frame's sparse columns."""
        is_sparse = np.array([holds_gaps(dtype) for dtype in frame.dtypes], bool)
        columns = {str(n): c.array for (n, c), s in zip(frame.items(), is_sparse, strict=True) if s}
        matrix = from_columns(columns.values(), len(frame))
        return cls(
            frame.iloc[:, ~is_sparse], matrix, tuple(columns), tuple(map(str, frame.columns))
        )

    def select(self, names: Sequence[str]) -> list:
        """Return some columns, and make the sparse ones among them dense."""
        found = {str(label): column for label, column in self.dense.items()}
        if others := [name for name in names if name not in found]:
            found |= zip(others, self.sparse(others).toarray().T, strict=True)
        return [found[name] for name in names]

    def sparse(self, names: Sequence[str]) -> CSR:
        """Return some of the sparse columns."""
        if names == self.names:
            return self.matrix
        places = {name: place for place, name in enumerate(self.names)}
        return self.matrix[:, [places[name] for name in names]]

    @property
    def dtypes(self) -> list[np.dtype]:
        """The types of the dense columns, and that of the matrix."""
        return [*self.dense.dtypes, self.matrix.dtype]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.dense), len(self.columns)

    def __getitem__(self, rows: np.ndarray | slice) -> SparseFrame:
        return replace(self, dense=self.dense.iloc[rows], matrix=self.matrix[rows])

    def __sizeof__(self) -> int:
        return int(self.dense.memory_usage(deep=True).sum()) + nbytes(self.matrix)


@dataclass(frozen=True, eq=False)
class SparseEncoding:
    """Which sparse columns a network takes, and how they are scaled. A missing value is 0.

    Attributes
    ----------
    columns, factor : ndarray of shape (n_kept,)
        Their positions among the sparse columns, and what their values are multiplied by.
    entries : float
        The mean number of values that a training row had in them.
    common : int
        How many of the first occurred in very many rows.
    coverage : float
        The share of the training rows' values that were in them.
    """

    columns: np.ndarray
    factor: np.ndarray
    entries: float
    common: int
    coverage: float

    def encode(self, matrix: CSR, dense: np.ndarray) -> CSR:
        """Return encoded `dense` rows, followed by the kept columns of `matrix`."""
        if np.isinf(matrix.data).any():
            raise ValueError("X contains infinity. Replace it with a number or NaN.")
        places = self._places.take(matrix.indices, mode="clip") - 1
        kept = np.flatnonzero((places >= 0) & ~np.isnan(matrix.data))
        values = matrix.data[kept] * self.factor[places[kept]]
        compress_tails(values)
        starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
        parts = (values.astype(dense.dtype), places[kept], starts)
        encoded = _scipy().csr_array(parts, shape=(len(dense), len(self.columns)))
        return side_by_side(dense, encoded)

    @cached_property
    def _places(self) -> np.ndarray:
        """For each column, its place among the kept ones from 1, or 0. The last entry is 0."""
        places = np.zeros(self.columns.max() + 2, np.int32)
        places[self.columns] = np.arange(1, len(self.columns) + 1)
        return places

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.columns, self.factor, self.entries, self.common, self.coverage)


def holds_gaps(dtype: Any) -> bool:
    """Tell whether a pandas type is sparse numbers, whose gaps are 0 or missing."""
    fill = getattr(dtype, "fill_value", 1)
    return dtype.kind in "biuf" and bool(fill == 0 or fill != fill)


def as_csr(matrix: Any) -> CSR:
    """Return a matrix, sparse or not, in CSR form with no entry twice."""
    matrix = _scipy().csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()  # Entries that repeat add up, and must do so before scaling.
    return matrix


def side_by_side(dense: np.ndarray, matrix: CSR) -> CSR:
    """Return dense columns and then sparse ones."""
    return _scipy().hstack([as_csr(dense), matrix], "csr") if dense.shape[1] else matrix


def from_columns(columns: Iterable[Any], n_rows: int) -> CSR:
    """Join columns, each one of pandas' sparse arrays or an array of numbers."""
    rows: list[np.ndarray] = [np.zeros(0, np.int32)]
    values = [np.zeros(0, np.float32)]
    for column in columns:
        is_sparse = hasattr(column, "sp_values")
        rows.append(column.sp_index.indices if is_sparse else np.flatnonzero(column))
        values.append(column.sp_values if is_sparse else column[rows[-1]])
    parts = (np.concatenate(values), np.concatenate(rows), np.cumsum([len(r) for r in rows]))
    return _scipy().csc_array(parts, shape=(n_rows, len(rows) - 1)).tocsr()


def nbytes(matrix: CSR) -> int:
    """Return the memory that a matrix takes."""
    return matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes


def _scipy() -> Any:
    import scipy.sparse

    return scipy.sparse
