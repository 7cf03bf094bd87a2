"""What kind each column is, and how a table becomes numbers and category names."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from daskmlp.data.chunks import is_frame

NUMBER, CATEGORY, DATE = "number", "category", "date"
DATE_PARTS = ("time", "day of year", "weekday", "hour")

_INFERRED = dict.fromkeys(
    ("boolean", "decimal", "floating", "integer", "mixed-integer-float", "timedelta"), NUMBER
) | dict.fromkeys(("date", "datetime", "datetime64"), DATE)


@dataclass(frozen=True)
class Schema:
    """The columns that a model takes.

    Attributes
    ----------
    width : int
        How many.
    names : tuple of str
        Their names, for a data frame; empty for an array, whose columns are all numbers.
    kinds : tuple of str
        ``"number"``, ``"category"`` or ``"date"`` for each name.
    declared : tuple of str
        The columns that were typed as categories, not just found to be text. Not saved.
    """

    width: int
    names: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()

    @classmethod
    def of(cls, X: Any) -> Schema:
        """Describe an array or data frame, lazy or not."""
        if not is_frame(X):
            return cls(math.prod(X.shape[1:]))
        names = tuple(map(str, X.columns))
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop one.")
        declared = tuple(str(label) for label, dtype in X.dtypes.items() if dtype == "category")
        return cls(len(names), names, tuple(_kind(X[label]) for label in X.columns), declared)

    @property
    def kinds_by_name(self) -> dict[str, str]:
        """Each column's kind; empty for an array."""
        return dict(zip(self.names, self.kinds, strict=True))

    def named(self, kind: str) -> list[str]:
        """Return the names of the columns of one kind."""
        return [name for name, found in zip(self.names, self.kinds, strict=True) if found == kind]

    @cached_property
    def number_names(self) -> list[str]:
        """A name for each column of `numbers`."""
        if not self.names:
            return [f"x{index}" for index in range(self.width)]
        dates = [f"{name} ({part})" for name in self.named(DATE) for part in DATE_PARTS]
        return self.named(NUMBER) + dates

    def check(self, X: Any, model: str) -> None:
        """Refuse an array of another width, or a frame that lacks a column."""
        if self.names and is_frame(X):
            present = set(map(str, X.columns))
            if missing := [name for name in self.names if name not in present]:
                raise ValueError(
                    f"X lacks the column(s) {', '.join(map(repr, missing))}, which {model} was "
                    f"trained on. It has {', '.join(map(repr, sorted(present)[:30]))}."
                )
        elif X.ndim < 2:
            raise ValueError(
                "X must have shape (n_rows, n_features). Reshape your data with X.reshape(1, -1) "
                "if it is one row, or X.reshape(-1, 1) if it is one feature."
            )
        elif (width := len(X.columns) if is_frame(X) else math.prod(X.shape[1:])) != self.width:
            raise ValueError(
                f"X has {width} features, but {model} is expecting {self.width} features as input."
            )

    def split(self, x: Any) -> tuple[Any, list[pd.Series]]:
        """Return a block's numbers, of shape (n_rows, n), and its category columns.

        Columns are matched by name where both sides have names. Missing numbers are NaN.
        """
        if not self.names or (not isinstance(x, pd.DataFrame) and set(self.kinds) == {NUMBER}):
            return _numeric_array(x), []
        if not isinstance(x, pd.DataFrame):
            x = pd.DataFrame(x, columns=self.names)
        labels = {str(label): label for label in x.columns}
        columns = [_numbers(x[labels[name]]) for name in self.named(NUMBER)]
        columns += [part for name in self.named(DATE) for part in _date_parts(x[labels[name]])]
        numbers = np.array(columns, np.float64).reshape(len(columns), len(x)).T
        return numbers, [x[labels[name]] for name in self.named(CATEGORY)]


def factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's position in a list of category names. Missing values are named ""."""
    codes, values = pd.factorize(column.array, use_na_sentinel=False)
    return codes, [value_name(value) for value in values.tolist()]


def value_name(value: Any) -> str:
    """Spell a category or label the same way, whatever type it was read as."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip()  # As the CSV reader has it.
    if pd.isna(value):
        return ""
    # One missing value turns a column of integers into floats; 3.0 must stay the category 3.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def loose_name(name: str) -> str:
    """Return what is left of a category's name without letter case or leading zeros."""
    return str(int(name)) if name.isdecimal() and len(name) < 20 else name.casefold()


def _kind(column: Any) -> str:
    dtype = column.dtype
    if types.is_complex_dtype(dtype):
        raise ValueError(f"Complex data not supported, but column {column.name!r} holds some.")
    if types.is_object_dtype(dtype) and isinstance(column, pd.Series):
        return _INFERRED.get(types.infer_dtype(column), CATEGORY)
    if dtype.kind == "M":
        return DATE
    return NUMBER if dtype.kind in "biufm" or types.is_numeric_dtype(dtype) else CATEGORY


def _numeric_array(x: Any) -> Any:
    if isinstance(x, pd.DataFrame):
        return np.array([_numbers(x.iloc[:, i]) for i in range(x.shape[1])]).T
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


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m" or (
        column.dtype == object and types.infer_dtype(column) == "timedelta"
    ):
        column = pd.to_timedelta(column).dt.total_seconds()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column.name!r} must hold numbers, as it did in training: {error}."
        ) from None


def _date_parts(column: pd.Series) -> list[np.ndarray]:
    if column.dtype.kind in "biuf" and column.notna().any():
        raise ValueError(f"Column {column.name!r} must hold dates, as it did in training.")
    try:
        # Only ISO text is taken, since 01/02/2024 could be either of two days. Zones
        # become UTC, as in the file readers, so that one moment is always the same row.
        dates = pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None)
    except ValueError:
        raise ValueError(
            f"Column {column.name!r} must hold dates, as it did in training. "
            "Convert it with pandas.to_datetime."
        ) from None
    moments = dates.to_numpy().astype("datetime64[s]")
    days = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    day_of_year = (moments - moments.astype("datetime64[Y]")) / np.timedelta64(1, "D")
    return [days, np.floor(day_of_year), (np.floor(days) + 3) % 7, days % 1 * 24]
