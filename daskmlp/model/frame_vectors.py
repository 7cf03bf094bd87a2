"""Vector columns in pandas and Arrow."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.model import vectors

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def holds_vectors(stored: pa.DataType | None) -> bool:
    """Tell whether one of Arrow's types is lists of numbers."""
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    return isinstance(stored, _LISTS) and any(is_kind(stored.value_type) for is_kind in kinds)


def is_vector_column(column: pd.Series) -> bool:
    """Tell whether a column holds vectors: by its type, or in pandas by its first filled cell."""
    if not (column.dtype == object and isinstance(column, pd.Series)):
        return holds_vectors(_arrow_type(column))
    for cell in column.dropna():
        # Tuples are left out: they can be categories, as pairs of keys are.
        if not isinstance(cell, list | np.ndarray):
            return False
        if len(cell):
            return not isinstance(cell[0], str)
    return False


def vector_length(column: pd.Series | pa.Array) -> int:
    """Return the usual length of a column's vectors; 0 if it has none, or only rows would tell."""
    stored = _arrow_type(column)
    if isinstance(stored, pa.FixedSizeListType):
        return stored.list_size
    if not isinstance(column, pd.Series | pa.Array):
        return 0
    return (
        vectors.usual_length(_lengths(whole(column)))
        if stored is not None
        else vectors.length_of(column)
    )


def vector_rows(column: pd.Series | pa.Array, length: int) -> np.ndarray:
    """Return vectors in shape (n_rows, length). A missing or empty one is all NaN."""
    if not holds_vectors(_arrow_type(column)):
        return vectors.stacked(column, len(column), length)
    lists = whole(column)
    lengths = _lengths(lists)
    if len(bad := np.flatnonzero((lengths != length) & (lengths > 0))):
        raise vectors.BadVectorError.of_length(int(bad[0]), lengths[bad[0]], length)
    values = _values(lists)
    if lengths.all():
        return values.reshape(len(lists), length)
    rows = np.full((len(lists), length), np.nan, values.dtype)
    rows[lengths > 0] = values.reshape(-1, length)
    return rows


def as_vectors(rows: np.ndarray) -> pa.Array:
    """Undo `vector_rows`."""
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def lengths_and_values(column: pd.Series) -> list[np.ndarray]:
    """Return all that a column holds, to be hashed, even if its vectors differ in length."""
    if _arrow_type(column) is not None:
        return [_lengths(lists := whole(column)), _values(lists)]
    cells = [np.ravel(cell) if vectors.is_vector(cell) else () for cell in column]
    return [np.array(list(map(len, cells))), pd.util.hash_array(np.concatenate(cells))]


def whole(values: pa.Array | pd.Index | pd.Series) -> pa.Array:
    """Return a column as one array of Arrow's."""
    array = values if isinstance(values, pa.Array) else pa.array(values)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _arrow_type(column: pd.Series | pa.Array) -> pa.DataType | None:
    if isinstance(column, pa.Array):
        return column.type
    return getattr(column.dtype, "pyarrow_dtype", None)


def _lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _values(lists: pa.Array) -> np.ndarray:
    is_single = lists.type.value_type in (pa.float16(), pa.float32())
    values = pc.list_flatten(lists).to_numpy(zero_copy_only=False)
    return values.astype(np.float32 if is_single else np.float64, copy=False)
