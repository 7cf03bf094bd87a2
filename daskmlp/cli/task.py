"""Telling classification from regression by the target."""

import numpy as np
import pandas as pd

from daskmlp.execution.active import active_scheduler
from daskmlp.execution.chunks import is_array, lazy_chunks
from daskmlp.execution.graphs import task, tree
from daskmlp.model.numbers import looks_like_number
from daskmlp.model.tables import Data, Matrix, dense, is_frame

FEW_VALUES, MANY_VALUES = 20, 1000


def infer_task(y: Data) -> str:
    """Return ``"classification"`` or ``"regression"`` for a Dask target.

    Text, booleans, a few whole numbers, or several columns of 0 and 1 are labels.
    """
    dtypes = list(y.dtypes) if is_frame(y) else [y.dtype]
    if not all(dtype.kind in "iuf" for dtype in dtypes):
        return "regression" if _is_written_quantity(y) else "classification"
    with active_scheduler([y]) as scheduler:
        parts = [task("distinct", _distinct, chunk) for chunk in lazy_chunks({"y": y})["y"].values]
        values = scheduler.compute(parts[0])
        if len(parts) > 1 and not _is_quantity(values):  # Sorted rows show few labels at first.
            values = scheduler.compute(tree("distinct", _distinct, parts))
    if len(dtypes) > 1 or (is_array(y) and y.shape[1:] not in ((), (1,))):
        return "classification" if set(values) <= {0, 1} else "regression"
    if _is_quantity(values):
        return "regression"
    if len(values) <= FEW_VALUES:
        return "classification"
    if values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1:
        raise ValueError(
            f"The target holds every whole number from {values[0]:g} to {values[-1]:g}, which "
            "could be classes or a count. Pass --task classification or --task regression."
        )
    return "regression"


def _distinct(*chunks: Matrix) -> np.ndarray:
    values = pd.Series(np.concatenate([dense(chunk).ravel() for chunk in chunks])).dropna()
    return np.sort(values.unique()[: MANY_VALUES + 1].astype(np.float64))


def _is_written_quantity(y: Data) -> bool:
    """Tell whether a column of text holds many numbers, such as $3,113.16. Digits may be codes."""
    if is_array(y) or is_frame(y) or y.dtype != "string":
        return False
    texts = set(y.get_partition(0).compute().dropna().str.strip()[:MANY_VALUES])
    are_codes = all(map(str.isdecimal, texts))
    return len(texts) > FEW_VALUES and all(map(looks_like_number, texts)) and not are_codes


def _is_quantity(values: np.ndarray) -> bool:
    return len(values) > MANY_VALUES or bool((values % 1 != 0).any())
