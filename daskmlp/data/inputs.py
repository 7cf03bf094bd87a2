"""Features, targets and weights as a user gives them, and what their shapes alone can tell."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from daskmlp.execution.chunks import is_array
from daskmlp.model import tables
from daskmlp.model.tables import Data, is_frame, is_lazy

MAX_COLUMNS, MAX_SPARSE_COLUMNS = 200_000, 2**24
_UNORDERED = re.compile(r"JOIN|AGGREGATE|UNIQUE|SORT|\.(shuffle|sample)")


class NoRowsError(ValueError):
    """The data is empty."""


class Inputs(NamedTuple):
    """Rows of features, with their targets and weights if there are any.

    Attributes
    ----------
    X : array, sparse matrix, data frame or dictionaries of shape (n_rows, ...)
    y : array-like of shape (n_rows,) or (n_rows, n_targets), optional
    sample_weight : array-like of shape (n_rows,), optional
    """

    X: Data
    y: Data = None
    sample_weight: Data = None

    def unwrapped(self, merge: bool = True) -> Inputs:
        """Apply `unwrap` to each."""
        given = [values for values in self if values is not None]
        plans = [values.explain(optimized=False) for values in given if tables.is_query(values)]
        if len(given) > 1 and any(map(_UNORDERED.search, plans)):
            raise ValueError(
                "A lazy Polars frame may order its rows differently each time that it runs a join, "
                "sort, group_by, unique or shuffle, which would not keep each row with its label. "
                "collect() the frame once, and take X and y from the result."
            )
        return Inputs(*(unwrap(values, merge) for values in self))

    def with_targets(self, names: Sequence[str]) -> Inputs:
        """Match a frame of several targets to the names that they had in training."""
        if not (names and is_frame(self.y) and len(self.y.columns) > 1):
            return self
        if lacking := [name for name in names if name not in self.y.columns]:
            raise ValueError(f"y lacks the column(s) {lacking}, which the model was trained on.")
        return self._replace(y=self.y[list(names)])

    @property
    def target_names(self) -> list[str]:
        """The names of a series or frame of targets, if they are text."""
        if is_frame(self.y):
            names = list(self.y.columns)
        else:
            names = [self.y.name] if hasattr(self.y, "index") else []
        return names if all(isinstance(name, str) for name in names) else []

    def checked(self, stays_sparse: bool = False) -> dict[str, Data]:
        """Check all that shapes tell without computing anything; return what is given, by name."""
        if self.X.ndim < 2:
            raise ValueError(
                f"X must have shape (n_rows, n_features), but it has {self.X.ndim} dimension(s). "
                "Reshape your data with X.reshape(-1, 1) if it is a single feature."
            )
        width = tables.width_of(self.X)
        if not 0 < width <= (MAX_SPARSE_COLUMNS if stays_sparse else MAX_COLUMNS):
            raise ValueError(
                f"X has {width} columns; daskmlp takes from 1 to {MAX_COLUMNS:,}. MLPClassifier "
                f"and MLPRegressor take up to {MAX_SPARSE_COLUMNS:,} sparse ones."
            )
        if self.y is not None and self.y.ndim not in (1, 2):
            raise ValueError(
                "y must hold the targets themselves, in shape (n_rows,) or (n_rows, n_targets)."
            )
        if self.sample_weight is not None and self.sample_weight.ndim != 1:
            raise ValueError("sample_weight must have shape (n_rows,), one weight for each row.")
        given = {name: values for name, values in self._asdict().items() if values is not None}
        known = {name: v.shape[0] for name, v in given.items() if is_array(v) or not is_lazy(v)}
        agreed_rows({name: rows for name, rows in known.items() if not math.isnan(rows)})
        return given


def unwrap(values: Data, merge: bool = True) -> Data:
    """Reduce anything to a Dask collection, a pandas frame, or a sparse or NumPy array.

    Parameters
    ----------
    values : array-like
        Anything that a user may pass as data.
    merge : bool
        Whether the small chunks of a Zarr array may be read together.
    """
    values = tables.admit(values)
    if isinstance(values, tables.Columns):
        # Without their indexes, series pair by position.
        return pd.DataFrame({n: getattr(c, "array", c) for n, c in values.by_name.items()})
    if tables.is_zarr(values):
        from daskmlp.io.zarr_arrays import open_zarr_array

        return open_zarr_array(values, merge=merge)
    return values


def agreed_rows(totals: dict[str, int]) -> int:
    """Return the number of rows that the inputs agree on."""
    if len(set(totals.values())) > 1:
        found = ", ".join(f"{name} has {total:,}" for name, total in totals.items())
        raise ValueError(f"The inputs have different numbers of rows: {found}.")
    if totals.get("X") == 0:
        raise NoRowsError("X has no rows; at least one is needed.")
    return totals.get("X", 0)
