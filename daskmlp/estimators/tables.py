"""Predictions as a lazy table, ready to be written to a file."""

from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd

from daskmlp.data.blocks import as_matrix, join
from daskmlp.data.chunks import lazy_chunks
from daskmlp.data.graphs import constant, task
from daskmlp.data.targets import Classes, Quantities
from daskmlp.estimators.predictor import Predictor
from daskmlp.network.process import as_dask_task


def prediction_table(predictor: Predictor, X: Any, ids: Any, probabilities: bool) -> dd.DataFrame:
    """Return ids, predictions and probabilities side by side, in the order of the rows.

    Parameters
    ----------
    predictor : Predictor
        The model.
    X : Dask array or data frame of shape (n_rows, ...)
        The rows.
    ids : Dask data frame of shape (n_rows, n_ids), optional
        With the same partitions as `X`.
    probabilities : bool
        Whether to add a column for each class.
    """
    target = predictor.target
    if probabilities and isinstance(target, Quantities):
        raise ValueError("Only a classifier has probabilities. Leave out --probabilities.")
    labels = predictor.output_names
    single = isinstance(target, Classes) or target.width == 1
    columns = ["prediction"] if single else [f"prediction_{label}" for label in labels]
    columns += [f"probability_{label}" for label in labels if probabilities]
    if ids is not None and (clashes := set(ids.columns) & set(columns)):
        raise ValueError(f"The id column {clashes.pop()!r} has the name of an output. Rename it.")

    shared = constant("model", predictor)
    inputs = [
        c.values for c in lazy_chunks({"X": X} | ({} if ids is None else {"ids": ids})).values()
    ]
    parts = [
        task("predict", _predict, shared, *chunks, columns=columns)
        for chunks in zip(*inputs, strict=True)
    ]
    empty = _table(predictor, np.empty((0, target.width)), columns)
    meta = _with_ids(None if ids is None else ids._meta, empty)
    return dd.from_delayed(parts, meta=meta, verify_meta=False)


@as_dask_task()
def _predict(predictor: Predictor, x: Any, ids: Any = None, *, columns: list[str]) -> pd.DataFrame:
    parts = predictor.portions(as_matrix(x))
    return _with_ids(ids, join(*(_table(predictor, predictor.outputs(p), columns) for p in parts)))


def _table(predictor: Predictor, outputs: np.ndarray, columns: list[str]) -> pd.DataFrame:
    decoded = predictor.target.decode(outputs)
    values = [*(decoded.T if decoded.ndim == 2 else [decoded]), *outputs.T]
    return pd.DataFrame(dict(zip(columns, values, strict=False)))


def _with_ids(ids: Any, table: pd.DataFrame) -> pd.DataFrame:
    return table if ids is None else pd.concat([ids.reset_index(drop=True), table], axis=1)
