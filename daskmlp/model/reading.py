"""Reading any table in memory by a schema, as numbers and the names of categories."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskmlp.model import cells, sparse, tables, vectors
from daskmlp.model.calendar import date_parts
from daskmlp.model.numbers import Style, UnclearNumberError
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER, SPARSE, Column, Schema
from daskmlp.model.tables import Coded, Data, Matrix, is_frame
from daskmlp.model.texts import Texts

#: From here on, a float64 no longer holds every whole number.
EXACT_FLOATS = 2.0**53


# In fewer rows, Python names the categories sooner than Arrow does.
_MANY_ROWS = 200


class Named(NamedTuple):
    """A category column as some `names`, and each row's position among them. Missing is ""."""

    positions: np.ndarray
    names: Texts


class Typed(NamedTuple):
    """Rows as a schema reads them.

    Attributes
    ----------
    numbers : array or sparse matrix of shape (n_rows, n_numbers)
        The number columns, then the vectors, then the parts of each date. Missing values are NaN.
    categories : list of Named
        One for each category column.
    sparse : CSR of shape (n_rows, n_sparse), optional
        The columns that stay sparse.
    """

    numbers: Matrix
    categories: list[Named]
    sparse: Matrix = None


def read_rows(schema: Schema, x: Matrix) -> Typed:
    """Read admitted rows in memory, by name where both sides have names."""
    if schema.n_sparse:
        x, matrix = _set_apart(schema, x)
        return _read_dense(schema, x)._replace(sparse=matrix)
    if schema.is_numeric and not is_frame(x) and not schema.missing:
        return Typed(_numeric_array(x), [])
    return _read_dense(schema, x)


def _read_dense(schema: Schema, x: Matrix) -> Typed:
    if schema.n_sparse == schema.width:
        return Typed(np.empty((x.shape[0], 0)), [])
    names = schema.dense_names
    given = dict(zip(names or schema.number_names, tables.columns_of(x, names), strict=True))
    numbers = [
        np.full(x.shape[0], np.nan)
        if schema.kinds.get(name) == EMPTY
        else _numbers(schema, name, given[name])
        for name in (schema.named(NUMBER, EMPTY) if names else given)
    ]
    plain = len(numbers)
    for name in schema.named(DATE):
        numbers += date_parts(_seconds(schema, name, given[name]))
    matrix = np.array(numbers, np.float64).reshape(len(numbers), x.shape[0]).T
    if schema.missing_numbers:
        marked = matrix[:, : len(schema.named(NUMBER, EMPTY))]
        marked[np.isin(marked, schema.missing_numbers)] = np.nan
    if schema.vectors:
        parts = [_vectors(schema.by_name[name], given[name], x) for name in schema.vectors]
        parts = [part for part in (matrix[:, :plain], *parts, matrix[:, plain:]) if part.shape[1]]
        matrix = np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]
    return Typed(matrix, [_names(schema, name, given[name]) for name in schema.named(CATEGORY)])


def _set_apart(schema: Schema, x: Matrix) -> tuple[Matrix, Matrix]:
    """Return rows that hold the dense columns by name, and the sparse ones as a matrix."""
    names = schema.named(SPARSE)
    if not is_frame(x):
        matrix = sparse.as_csr(_numeric_array(x))
        if schema.n_sparse == schema.width:
            return x, matrix
        is_sparse = np.array([kind == SPARSE for kind in schema.kinds.values()])
        columns = dict(zip(schema.dense_names, matrix[:, ~is_sparse].toarray().T, strict=True))
        return tables.Columns(columns), matrix[:, is_sparse]
    names = names or tuple(map(str, x.columns))
    if isinstance(x, sparse.SparseFrame) and (names == x.names or set(names) <= set(x.names)):
        return x, x.sparse(names)
    given = zip(names, tables.columns_of(x, names), strict=True)
    return x, sparse.from_columns((_numbers(schema, *column) for column in given), x.shape[0])


def _vectors(column: Column, given: Data, x: Matrix) -> np.ndarray:
    is_series = hasattr(given, "iloc")
    try:
        if is_series:
            from daskmlp.model.frame_vectors import vector_rows

            return vector_rows(given, column.length)
        return vectors.stacked(given, len(given), column.length)
    except vectors.BadVectorError as error:
        first = x.first_row if isinstance(x, tables.Columns) else 0
        row = given.index[error.row] if is_series else first + error.row
        raise ValueError(f"Row {row} of column {column.name!r} {error.problem}") from None


def _numbers(schema: Schema, name: str, column: Data) -> np.ndarray:
    values = tables.native(column)
    if values is None or values.dtype.kind == "M":
        problem = f"Column {name!r} must hold numbers, as it did in training"
        coded = tables.coded(column)
        style = Style.of(cell.strip() for cell in coded.cells if isinstance(cell, str))
        schema.by_name.get(name, Column(name, NUMBER)).check_unit(style.unit)
        return _cell_by_cell(schema, coded, partial(cells.to_number, style=style), problem)
    if values.dtype.kind != "m":
        return values
    if schema.names and schema.by_name[name].unit:
        schema.by_name[name].check_unit("seconds")
    return values / np.timedelta64(1, "s")


def _seconds(schema: Schema, name: str, column: Data) -> np.ndarray:
    values = tables.native(column)
    if values is None or values.dtype.kind != "M":
        problem = f"Column {name!r} must hold dates, as it did in training, such as 2024-01-31"
        return _cell_by_cell(schema, tables.coded(column), cells.to_seconds, problem)
    return cells.all_seconds(values)


def _names(schema: Schema, name: str, column: Data) -> Named:
    if hasattr(column, "iloc") and len(column) >= _MANY_ROWS:
        from daskmlp.model.frame_texts import named

        if found := named(column, schema.missing_names):
            return Named(*found)
    positions, values = tables.coded(column)
    if any(isinstance(cell, float) and EXACT_FLOATS <= abs(cell) < math.inf for cell in values):
        raise ValueError(
            f"Column {name!r} holds codes that are too long for floats, so they have lost "
            f"digits. Read it as integers or text, as with CSVOptions(text={name!r})."
        )
    return Named(positions, Texts.of(map(schema.category_name, values)))


def _cell_by_cell(
    schema: Schema, column: Coded, rule: Callable[[object], float], problem: str
) -> np.ndarray:
    positions, values = column
    numbers = np.full(len(values), np.nan)
    for index, cell in enumerate(values):
        try:
            if not schema.missing or schema.category_name(cell):
                numbers[index] = rule(cell)
        except UnclearNumberError as error:
            raise ValueError(f"{problem}, but {cell!r} {error}. Give plain numbers.") from None
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{problem}, but it holds {cell!r:.80}.") from None
    return numbers[positions]


def _numeric_array(x: Matrix) -> Matrix:
    x = sparse.as_csr(x) if tables.is_sparse(x) else x
    if x.dtype.kind in "biuf":
        return x
    if x.dtype.kind == "c":
        raise ValueError(
            "Complex data not supported. Give the real and imaginary parts as columns."
        )
    try:
        return x.astype(np.float64)
    except ValueError as error:
        raise ValueError(
            f"An array must hold numbers ({error}). Give text in a data frame."
        ) from None
