"""Reading any table in memory by a schema, as numbers and the names of categories."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskmlp.model import cells, tables
from daskmlp.model.calendar import date_parts
from daskmlp.model.numbers import Style, UnclearNumberError
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER, Column, Schema
from daskmlp.model.tables import Coded, Data, Matrix, is_frame

#: From here on, a float64 no longer holds every whole number.
EXACT_FLOATS = 2.0**53


class Typed(NamedTuple):
    """Rows as a schema reads them.

    Attributes
    ----------
    numbers : array or sparse matrix of shape (n_rows, n_numbers)
        The number columns, then the parts of each date. Missing values are NaN.
    categories : list of Coded
        The names in each category column. Missing values are "".
    """

    numbers: Matrix
    categories: list[Coded]


def read_rows(schema: Schema, x: Matrix) -> Typed:
    """Read admitted rows in memory, by name where both sides have names."""
    if schema.is_numeric and not is_frame(x) and not schema.missing:
        return Typed(_numeric_array(x), [])
    given = dict(
        zip(schema.names or schema.number_names, tables.columns_of(x, schema.names), strict=True)
    )
    numbers = [
        np.full(x.shape[0], np.nan)
        if schema.kinds.get(name) == EMPTY
        else _numbers(schema, name, given[name])
        for name in (schema.named(NUMBER, EMPTY) if schema.names else given)
    ]
    for name in schema.named(DATE):
        numbers += date_parts(_seconds(schema, name, given[name]))
    matrix = np.array(numbers, np.float64).reshape(len(numbers), x.shape[0]).T
    if schema.missing_numbers:
        plain = matrix[:, : len(schema.named(NUMBER, EMPTY))]
        plain[np.isin(plain, schema.missing_numbers)] = np.nan
    return Typed(matrix, [_names(schema, name, given[name]) for name in schema.named(CATEGORY)])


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


def _names(schema: Schema, name: str, column: Data) -> Coded:
    positions, values = tables.coded(column)
    if any(isinstance(cell, float) and EXACT_FLOATS <= abs(cell) < math.inf for cell in values):
        raise ValueError(
            f"Column {name!r} holds codes that are too long for floats, so they have lost "
            f"digits. Read it as integers or text, as with CSVOptions(text={name!r})."
        )
    return Coded(positions, [schema.category_name(cell) for cell in values])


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
    if tables.is_sparse(x) and not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()  # Entries that repeat add up, and must do so before they are scaled.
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
