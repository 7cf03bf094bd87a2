"""The one door for rows in memory: whatever a user holds becomes one of four forms.

They are a NumPy array, a SciPy CSR matrix, a pandas frame, and `Columns` for dictionaries. A frame
of many sparse columns goes on as a `SparseFrame`. pandas and Arrow are imported only when a frame
arrives.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from daskmlp.model.sparse import MOST_MADE_DENSE, SparseFrame, holds_gaps
from daskmlp.model.vectors import is_vector

#: Whatever a user may pass as features, targets or weights.
Data = Any
#: Rows in memory, in one of the four forms.
Matrix = Any


class Coded(NamedTuple):
    """A column as a list of `cells`, and each row's position in that list."""

    positions: np.ndarray
    cells: list


@dataclass(frozen=True)
class Columns:
    """Named columns of equal length, each a list or an array: as much of a frame as we use."""

    by_name: Mapping[str, Sequence | np.ndarray]
    first_row: int = 0
    ndim = 2

    @property
    def columns(self) -> list[str]:
        """The names."""
        return list(self.by_name)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return max(map(len, self.by_name.values()), default=0), len(self.by_name)

    def __getitem__(self, rows: slice) -> Columns:
        some = {name: cells[rows] for name, cells in self.by_name.items()}
        return Columns(some, self.first_row + rows.start)


def is_lazy(values: Data) -> bool:
    """Tell whether values are computed chunk by chunk: Dask's, or Zarr's."""
    if _library(values) == "xarray":
        values = values.data
    return hasattr(type(values), "__dask_graph__") or is_zarr(values)


def is_zarr(values: Data) -> bool:
    """Tell whether values are a Zarr array."""
    return _library(values) == "zarr"


def is_query(values: Data) -> bool:
    """Tell whether values are a lazy Polars frame, which is collected as it comes in."""
    return _library(values) == "polars" and hasattr(type(values), "explain")


def is_frame(values: Data) -> bool:
    """Tell whether values that have come through the door have named columns."""
    return hasattr(values, "columns") and values.ndim == 2


def is_sparse(values: Data) -> bool:
    """Tell whether values are a sparse matrix."""
    return hasattr(type(values), "tocsr")


def has_many_sparse_columns(frame: Data) -> bool:
    """Tell whether a pandas or Dask frame has too many sparse columns to make them dense."""
    is_wide = frame.ndim == 2 and len(frame.columns) > MOST_MADE_DENSE
    return is_wide and sum(map(holds_gaps, frame.dtypes)) > MOST_MADE_DENSE


def admit(
    values: Data, names: Sequence[str] | None = None, vectors: Collection[str] = ()
) -> Matrix:
    """Bring values to one of the four forms. Lazy ones, and None, stay as they are.

    Parameters
    ----------
    values : array, sparse matrix, frame, dictionary or list of dictionaries
        A frame may be of any library that has Arrow's interface.
    names : sequence of str, optional
        The only keys that matter in dictionaries.
    vectors : collection of str
        The keys under which a flat list is one value.
    """
    if type(values) is np.ndarray or values is None or isinstance(values, Columns | SparseFrame):
        return values
    if _library(values) == "xarray":
        return values.data
    if is_lazy(values) or hasattr(values, "iloc"):
        return values
    if is_sparse(values):
        return values.tocsr()
    if isinstance(values, Iterator):
        values = list(values)
    if isinstance(values, Mapping):
        return _from_dictionary(values, names, vectors)
    if isinstance(values, list | tuple) and all(isinstance(row, Mapping) for row in values[:1]):
        return _from_records(values, names) if values or names else dense(values)
    if is_query(values):
        values = values.collect()
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        from daskmlp.model import frames

        return frames.from_arrow(values)
    return dense(values)


def width_of(x: Matrix) -> int:
    """Return the values in a row. An image counts flattened."""
    return len(x.columns) if is_frame(x) else math.prod(x.shape[1:])


def flattened(x: Matrix) -> Matrix:
    """Return rows of shape (n_rows, ...) with two axes."""
    if is_frame(x):
        return SparseFrame.of(x) if hasattr(x, "iloc") and has_many_sparse_columns(x) else x
    if is_sparse(x):
        return x.tocsr()
    x = dense(x)
    return x.reshape(len(x), width_of(x))


def dense(values: Data) -> np.ndarray:
    """Return an array, a frame or a sparse matrix as a NumPy array. Masked values are NaN."""
    if hasattr(type(values), "filled") and values.mask.any():
        return values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)
    if isinstance(values, SparseFrame):
        return np.column_stack(columns_of(values, ()))
    return np.asarray(values.toarray() if is_sparse(values) else values)


def take(values: Matrix, rows: np.ndarray | slice) -> Matrix:
    """Select rows by position."""
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    return (values.tocsr() if is_sparse(values) else values)[rows]


def columns_of(x: Matrix, names: Sequence[str]) -> list:
    """Return the named columns of a frame. An array's, or with no names all, go by position."""
    if isinstance(x, Columns):
        return [x.by_name[name] for name in names]
    if isinstance(x, SparseFrame):
        return x.select(names or x.columns)
    if not is_frame(x):
        return list(dense(x).T)
    if not names:
        return [column for _, column in x.items()]
    labels = {str(label): label for label in x.columns}
    return [x[labels[name]] for name in names]


def native(column: Data) -> np.ndarray | None:
    """Return a column as numbers, datetime64 or timedelta64, if its type is one of those."""
    if hasattr(column, "iloc"):
        from daskmlp.model import frames

        return frames.native(column)
    return column if isinstance(column, np.ndarray) and column.dtype.kind in "biufmM" else None


def coded(column: Data) -> Coded:
    """Return a column's cells as Python values; of a frame's column, each value only once."""
    if hasattr(column, "iloc"):
        from daskmlp.model import frames

        return Coded(*frames.distinct(column))
    return Coded(np.arange(len(column)), list(column))


def _library(values: Data) -> str:
    return type(values).__module__.partition(".")[0]


def _from_dictionary(
    given: Mapping, names: Sequence[str] | None, vectors: Collection[str]
) -> Columns:
    """Read one row, or whole columns."""
    given = {str(key): value for key, value in given.items()}
    if names and given.keys() >= set(names):
        given = {name: given[name] for name in names}
    # A flat list is one vector if the other keys hold one value, or there are none to ask.
    others = [_is_column(value) for name, value in given.items() if name not in vectors]
    for name in (
        name
        for name in vectors
        if is_vector(given.get(name)) or getattr(given.get(name), "ndim", 0) == 2
    ):
        is_column = any(others) or any(map(is_vector, given[name]))
        given[name] = list(given[name]) if is_column else _OneVector(given[name])
    for name, value in given.items():
        if isinstance(value, Mapping | Set) or getattr(value, "ndim", 1) > 1:
            raise TypeError(
                f"{name!r} must be one value or a flat list of them, not a {type(value).__name__} "
                "like this one. From a data frame, use to_dict('records')."
            )
    lengths = {name: len(value) if _is_column(value) else None for name, value in given.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(
            f"{name!r} has " + ("one value" if length is None else f"a list of {length}")
            for name, length in lengths.items()
        )
        raise ValueError(
            f"A dictionary must hold one value for each key, or lists of one length, but {found}."
        )
    return Columns({name: value if _is_column(value) else [value] for name, value in given.items()})


class _OneVector(list):
    """A list that is one cell, and not a column."""


def _is_column(value: object) -> bool:
    is_single = isinstance(value, str | bytes | _OneVector) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Sized) and not is_single


def _from_records(records: Sequence[Mapping], names: Sequence[str] | None) -> Columns:
    if not all(isinstance(record, Mapping) for record in records):
        raise TypeError("The first row is a dictionary, so every row must be one.")
    keys = {str(key): key for record in records for key in record}
    columns = {}
    for name in names or keys:
        key = keys.get(name, name)
        try:
            columns[name] = [record[key] for record in records]
        except KeyError:
            row = next(index for index, record in enumerate(records) if key not in record)
            # Taking it for a missing value would hide a misspelled key.
            raise ValueError(
                f"Row {row} lacks the column {name!r}. It has {list(records[row])[:30]}. "
                "Give None for a missing value."
            ) from None
    return Columns(columns)
