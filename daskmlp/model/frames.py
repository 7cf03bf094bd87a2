"""The side of the door that needs pandas and Arrow: frames and files to typed columns."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from daskmlp.model.cells import to_name
from daskmlp.model.frame_vectors import holds_vectors, is_vector_column

TEXT, MOMENT = pa.large_string(), pa.timestamp("us")

_NUMBERS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float", "timedelta")
_DATES = ("date", "datetime", "datetime64")


def kind_of(column: pd.Series) -> str:
    """Return whether a pandas or Dask column is a number, a category, a date or a vector."""
    dtype = column.dtype
    if is_vector_column(column):
        return "vector"
    if types.is_complex_dtype(dtype):
        raise ValueError(f"Complex data not supported, but column {column.name!r} holds some.")
    if types.is_object_dtype(dtype) and isinstance(column, pd.Series):
        found = types.infer_dtype(column)
        return "number" if found in _NUMBERS else "date" if found in _DATES else "category"
    if dtype.kind == "M":
        return "date"
    return "number" if dtype.kind in "biufm" or types.is_numeric_dtype(dtype) else "category"


def native(column: pd.Series) -> np.ndarray | None:
    """Return a column as float64, datetime64 in UTC or timedelta64, if its type allows."""
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy() if column.dtype.kind in "biufmM" else None
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind in "mM":
        return plain(pa.array(column)).to_numpy(zero_copy_only=False)
    return None


def distinct(column: pd.Series | np.ndarray) -> tuple[np.ndarray, list]:
    """Return each row's position among a column's different values, and those values."""
    factorize = (
        partial(pd.factorize, column) if isinstance(column, np.ndarray) else column.array.factorize
    )
    try:
        positions, values = factorize(use_na_sentinel=False)
    except TypeError as error:
        raise TypeError(
            f"Column {getattr(column, 'name', 'y')!r} holds nested values ({error}). Convert "
            "them to numbers, text or dates, or drop the column."
        ) from None
    return positions, list(values) if isinstance(values, np.ndarray) else values.tolist()


def plain_type(stored: pa.DataType) -> pa.DataType | None:
    """Return the type that values of a stored type are read as, if a model can take them."""
    if pa.types.is_dictionary(stored):
        return plain_type(stored.value_type)
    if pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_boolean(stored):
        return stored
    if pa.types.is_decimal(stored) or pa.types.is_duration(stored) or pa.types.is_null(stored):
        return pa.float64()
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return MOMENT
    if stored in (pa.string(), TEXT, pa.string_view()) or pa.types.is_time(stored):
        return TEXT
    return None


def plain(values: pa.Array, wanted: pa.DataType | None = None) -> pa.Array:
    """Return values as the `wanted` type, or as their `plain_type` if they have one."""
    wanted = wanted or plain_type(values.type) or values.type
    if values.type == wanted:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), wanted)
    if pa.types.is_dictionary(values.type):
        return plain(values.dictionary, wanted).take(values.indices)
    if pa.types.is_decimal(values.type) and wanted == pa.float64():
        return values.cast(TEXT).cast(wanted)  # Directly, 0.3 would not become the nearest float.
    if pa.types.is_duration(values.type):
        return pc.divide(values, pa.scalar(1, pa.duration("s"))).cast(wanted)
    # Nanoseconds may be dropped, but an integer never loses digits.
    return values.cast(wanted, safe=pa.types.is_integer(values.type))


def to_frame(table: pa.Table, nullable: Collection[str]) -> pd.DataFrame:
    """Return a pandas frame, with types that can be missing for the `nullable` columns."""
    lists = {kind: pd.ArrowDtype(kind) for kind in table.schema.types if holds_vectors(kind)}
    frame = table.to_pandas(use_threads=False, ignore_metadata=True, types_mapper=lists.get)
    for index, field in enumerate(table.schema):
        is_whole = pa.types.is_integer(field.type) or pa.types.is_boolean(field.type)
        if is_whole and field.name in nullable:
            masked = pd.array(np.empty(0, field.type.to_pandas_dtype())).dtype
            frame.isetitem(index, table[index].to_pandas(types_mapper={field.type: masked}.get))
        elif field.type in (pa.string(), TEXT) and frame.iloc[:, index].dtype == object:
            frame.isetitem(index, pd.arrays.ArrowStringArray(table[index]))  # As Dask keeps text.
    return frame


def from_arrow(values: object) -> pd.DataFrame | pd.Series:
    """Return a table or a column that has Arrow's interface as one of pandas."""
    is_stream = hasattr(values, "__arrow_c_stream__")
    array = pa.chunked_array(values if is_stream else [pa.array(values)])
    is_table = pa.types.is_struct(array.type)
    names = [field.name for field in array.type] if is_table else [""]
    columns = [plain(part.combine_chunks()) for part in array.flatten()]
    gappy = [name for name, column in zip(names, columns, strict=True) if column.null_count]
    frame = to_frame(pa.table(columns, names), gappy)
    return frame if is_table else frame[""].rename(getattr(values, "name", None) or None)


def names(values: pa.Array) -> pa.Array:
    """Return values as the names of categories, by the rule of `to_name`. Gaps stay gaps."""
    is_text = values.type in (pa.string(), TEXT)
    if pa.types.is_integer(values.type) or (is_text and not pc.string_is_ascii(values).false_count):
        return values.cast(TEXT)
    coded = values.dictionary_encode()
    spelled = [to_name(cell) or None for cell in coded.dictionary.to_pylist()]
    return pa.array(spelled, TEXT).take(coded.indices)
