"""Predictions for lazy rows, in the same chunks as the rows."""

from collections.abc import Callable

import dask
import numpy as np
import pandas as pd

from daskmlp.data.inputs import unwrap
from daskmlp.execution.chunks import whole_rows
from daskmlp.execution.process import as_dask_task
from daskmlp.inference.placement import placed
from daskmlp.model.model import Model
from daskmlp.model.perceptron import MultilayerPerceptron
from daskmlp.model.tables import Data, Matrix, is_frame


def predict(model: Model, X: Data, probabilities: bool) -> Data:
    """Return a model's predictions or probabilities: an array, or for a frame one of pandas'."""
    X, model = unwrap(X), placed(model)
    outputs = np.empty((0, model.head.width), model.precision(X))
    function = Model.outputs if probabilities else Model.decoded
    empty = outputs if probabilities else model.head.decode(outputs)
    if not is_frame(X):
        return _map_array(function, model, X, empty)
    shared = dask.delayed(model, traverse=False)  # One copy in the graph, not one a chunk.
    return X.map_partitions(_on_frame, shared, function, meta=_labeled(model, empty, X.index._meta))


def apply(network: MultilayerPerceptron, X: Data) -> Data:
    """Return a network's outputs, as an array."""
    X = X.values if is_frame(X) else unwrap(X, merge=False)
    empty = np.empty((0, network.architecture.n_outputs), network.dtype)
    return _map_array(MultilayerPerceptron.forward, network, X, empty)


@as_dask_task()
def on_chunk(x: Matrix, model: object, function: Callable) -> Matrix:
    """Return ``function(model, x)``, as the task that every lazy prediction runs."""
    return function(model, x)


def _map_array(function: Callable, model: object, X: Data, empty: np.ndarray) -> Data:
    X = whole_rows(X)
    return X.map_blocks(
        on_chunk,
        dask.delayed(model, traverse=False),
        function,
        drop_axis=list(range(empty.ndim, X.ndim)),
        chunks=(X.chunks[0], *((size,) for size in empty.shape[1:])),
        meta=empty,
        token="predict",
    )


def _on_frame(frame: pd.DataFrame, model: Model, function: Callable) -> pd.DataFrame | pd.Series:
    return _labeled(model, on_chunk(frame, model, function), frame.index)


def _labeled(model: Model, values: np.ndarray, index: pd.Index) -> pd.DataFrame | pd.Series:
    if values.ndim == 2:
        return pd.DataFrame(values, index, columns=model.output_names)
    is_text = model.classes is not None and isinstance(model.classes[0], str)
    return pd.Series(values, index, name="prediction", dtype="str" if is_text else None)
