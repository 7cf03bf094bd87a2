"""Checks of the values in a partition, which name the first bad row."""

from dataclasses import replace

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from daskmlp.data.partitions import Origin, Partitions
from daskmlp.data.rows import Rows
from daskmlp.execution.graphs import add, task, tree
from daskmlp.model.cells import all_numbers
from daskmlp.model.reading import EXACT_FLOATS
from daskmlp.model.tables import Matrix, is_sparse


def refuse_rows(bad: np.ndarray, origin: Origin, problem: str, fix: str) -> None:
    """Raise for the first row where `bad`, of shape (n_rows, ...), holds anywhere."""
    if bad.any():
        row = int(bad.reshape(len(bad), -1).any(axis=1).argmax())
        raise ValueError(f"{problem} in {origin.of(row)}. {fix}")


def check_finite(values: Matrix, name: str, origin: Origin, allow_nan: bool = False) -> None:
    """Refuse infinity, and NaN unless allowed, in an array or sparse matrix."""
    sparse = is_sparse(values)
    numbers = values.data if sparse else values
    if numbers.dtype.kind != "f" or np.isfinite(numbers).all():
        return
    bad = np.isinf(numbers) if allow_nan else ~np.isfinite(numbers)
    if sparse:
        bad = np.isin(np.arange(values.shape[0]), values.tocoo().row[bad])
    what = "infinity" if allow_nan else "NaN or infinity"
    refuse_rows(bad, origin, f"{name} contains {what}", "Replace those values or drop the rows.")


def check_weights(weight: np.ndarray | None, origin: Origin) -> None:
    """Refuse sample weights that are negative or not finite."""
    if weight is not None:
        check_finite(weight, "sample_weight", origin)
        refuse_rows(weight < 0, origin, "sample_weight is negative", "Weights must be 0 or more.")


def mean_weight(total: float, rows: int) -> float:
    """Return the mean sample weight, which training divides by."""
    if total <= 0:
        raise ValueError("All sample weights are zero; at least one weight must be positive.")
    return total / rows


def total_weight(data: Partitions) -> Delayed:
    """Add up the sample weights that were given, checking them, without reading the features."""
    pairs = zip(data.weights, data.origins, strict=True)
    return tree("weigh", add, [task("weigh", _weigh, weights, origin=o) for weights, o in pairs])


def _weigh(weights: Matrix, origin: Origin) -> float:
    weights = np.asarray(weights, np.float64)
    check_weights(weights, origin)
    return float(weights.sum())


def check_labeled(rows: Rows, origin: Origin, has_labels: bool) -> Rows:
    """Refuse bad weights and targets. Labels in a single column become a vector."""
    check_weights(rows.weight, origin)
    y = rows.y
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported, but y holds some.")
    if y.dtype == object and isinstance(y.flat[0], list | np.ndarray):
        raise ValueError("y holds lists. Give each number a column, as np.stack(y) does.")
    what = "A label is missing (NaN)" if has_labels else "A target is missing (NaN)"
    fix = "Drop the rows that have none."
    if has_labels:
        fix = "If a label in a CSV file is spelled NA or the like, name its column in "
        fix += "CSVOptions.text. Only rows that truly have none should be dropped."
    refuse_rows(pd.isna(y), origin, what, fix)
    if has_labels and y.size == len(y):
        y = y.ravel()
    else:
        try:
            y = y if y.dtype.kind in "biuf" else all_numbers(y)
        except (TypeError, ValueError) as error:
            fix = (
                "Several label columns must hold 0 or 1."
                if has_labels
                else "Use MLPClassifier for labels."
            )
            raise ValueError(f"y must hold numbers ({error}). {fix}") from None
    check_finite(y, "y", origin)
    if has_labels and y.ndim == 2:
        refuse_rows((y != 0) & (y != 1), origin, "y is not 0 or 1", "Multi-label targets must be.")
    elif has_labels and y.dtype.kind == "f":
        problem = "Unknown label type: y is continuous, with a fraction"
        refuse_rows(y != np.round(y), origin, problem, "Use MLPRegressor to predict a quantity.")
        fix = "Read the labels as integers or text, as with CSVOptions.text."
        refuse_rows(abs(y) >= EXACT_FLOATS, origin, "A label has lost digits as a float", fix)
    return replace(rows, y=y)
