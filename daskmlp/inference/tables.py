"""Predictions as a lazy table, ready to be written to a file."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd

from daskmlp.data.rows import join
from daskmlp.execution.chunks import frame_of, lazy_chunks
from daskmlp.execution.graphs import constant, task
from daskmlp.inference.lazy import on_chunk
from daskmlp.model.model import Model
from daskmlp.model.tables import Data, Matrix, take


def prediction_table(
    model: Model, X: Data, ids: dd.DataFrame | None, probabilities: bool
) -> dd.DataFrame:
    """Return ids, predictions and probabilities side by side, in the order of the rows.

    Parameters
    ----------
    model : Model
        What predicts.
    X : Dask array or data frame of shape (n_rows, ...)
        The rows.
    ids : Dask data frame of shape (n_rows, n_ids), optional
        With the same partitions as `X`.
    probabilities : bool
        Whether to add a column for each class.
    """
    head, labels = model.head, model.output_names
    if probabilities and not head.has_labels:
        raise ValueError("Only a classifier has probabilities. Leave out probabilities=True.")
    single = head.classes is not None or head.width == 1
    columns = ["prediction"] if single else [f"prediction_{label}" for label in labels]
    columns += [f"probability_{label}" for label in labels if probabilities]
    if ids is not None and (clashes := set(ids.columns) & set(columns)):
        raise ValueError(f"The id column {clashes.pop()!r} has the name of an output. Rename it.")

    chunks = lazy_chunks({"X": X} | ({} if ids is None else {"ids": ids}))
    shared, function = constant("model", model), partial(_predict, columns=columns)
    parts = [task("predict", on_chunk, x, shared, function=function) for x in chunks["X"].values]
    empty = _table(model, np.empty((0, head.width)), columns)
    if ids is not None:
        pairs = zip(chunks["ids"].values, parts, strict=True)
        parts = [task("identify", _with_ids, *pair) for pair in pairs]
        empty = _with_ids(ids._meta, empty)
    return frame_of(parts, empty)


def _predict(model: Model, x: Matrix, columns: list[str]) -> pd.DataFrame:
    outputs = (model.outputs(take(x, portion)) for portion in model.portions(x.shape[0]))
    return join(*(_table(model, some, columns) for some in outputs))


def _table(model: Model, outputs: np.ndarray, columns: list[str]) -> pd.DataFrame:
    decoded = model.head.decode(outputs)
    values = [*(decoded.T if decoded.ndim == 2 else [decoded]), *outputs.T]
    return pd.DataFrame(dict(zip(columns, values, strict=False)))


def _with_ids(ids: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([ids.reset_index(drop=True), table], axis=1)
