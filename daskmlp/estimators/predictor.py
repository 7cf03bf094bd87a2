"""A trained network with its preparation: raw rows in, predictions out.

This is what travels to workers for prediction and scoring, so it imports neither scikit-learn
nor, on a CPU, JAX.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dask
import numpy as np
import pandas as pd

from daskmlp.data.blocks import Block, as_matrix, count_rows, join, take
from daskmlp.data.chunks import is_frame, is_lazy, unwrap, whole_rows
from daskmlp.data.columns import Schema, value_name
from daskmlp.data.features import Features
from daskmlp.data.targets import Classes, Flags, Quantities, Target
from daskmlp.network.perceptron import MultilayerPerceptron
from daskmlp.network.process import as_dask_task
from daskmlp.training.devices import prediction_device
from daskmlp.training.tasks import compiled_apply

# Rows are prepared this many values at a time, so memory does not grow with a chunk's size.
SLAB_VALUES = 1 << 20
GPU_SLABS = 4
PORTION_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Predictor:
    """Preparation, network and decoding. Given a `device`, it uses a GPU where that says so."""

    features: Features
    network: MultilayerPerceptron
    target: Target
    target_names: list[str] | None = None
    device: str | None = None

    @classmethod
    def bare(cls, network: MultilayerPerceptron) -> Predictor:
        """Wrap a trainer's network, reading its task from its last activation."""
        output = network.architecture.output
        target: Target = Quantities(np.zeros(output.units), np.ones(output.units))
        if output.activation == "softmax":
            target = Classes(np.arange(output.units))
        elif output.activation in ("sigmoid", "step"):
            target = Flags(output.units)
        return cls(Features.untouched(Schema(network.architecture.n_inputs)), network, target)

    @property
    def has_text_labels(self) -> bool:
        """Whether this is a classifier whose labels are text."""
        return self._classes is not None and isinstance(self._classes[0], str)

    @property
    def output_names(self) -> list[str]:
        """A name for each output: its class, or its target column."""
        classes = None if self._classes is None else self._classes.tolist()
        return [
            value_name(name) for name in classes or self.target_names or range(self.target.width)
        ]

    def outputs(self, x: Any) -> np.ndarray:
        """Return the network's outputs for raw rows in memory, of shape (n_rows, n_outputs)."""
        x = as_matrix(x)
        network = self._precise if _is_float64(x) else self.network
        result = np.empty((x.shape[0], self.target.width), network.dtype)
        slab = max(256, SLAB_VALUES // self.features.width)
        apply: Callable[[Any], np.ndarray] = network.apply
        if self.device is not None and prediction_device(self.device) == "gpu":
            slab *= GPU_SLABS
            apply = compiled_apply(network, slab, "gpu")
        for start in range(0, len(result), slab):
            rows = x if len(result) <= slab else take(x, slice(start, start + slab))
            result[start : start + slab] = apply(self.features.encode(rows, network.dtype))
        return result

    def portions(self, rows: Any) -> list[Any]:
        """Cut rows, or a block, so that even thousands of outputs for each fit in memory."""
        size = PORTION_VALUES // self.target.width + 1
        count = count_rows(rows.x if isinstance(rows, Block) else rows)
        return (
            [rows]
            if count <= size
            else [take(rows, slice(i, i + size)) for i in range(0, count, size)]
        )

    def predict(self, X: Any, probabilities: bool = False) -> Any:
        """Return predictions, or the raw outputs; lazily, in the same chunks, for lazy rows."""
        if not is_lazy(X):
            return self._predict_chunk(X, probabilities)
        shared = dask.delayed(self, traverse=False)  # One copy in the graph, not one a chunk.
        outputs = np.empty((0, self.target.width), np.float64 if _is_float64(X) else np.float32)
        meta = outputs if probabilities else self.target.decode(outputs)
        if is_frame(X):
            labeled = self._labeled(meta, X._meta.index)
            return X.map_partitions(_predict_frame, shared, probabilities, meta=labeled)
        X = whole_rows(X)
        return X.map_blocks(
            _predict_array,
            shared,
            probabilities,
            drop_axis=list(range(meta.ndim, X.ndim)),
            chunks=(X.chunks[0], *((size,) for size in meta.shape[1:])),
            meta=meta,
            token="predict",
        )

    def _predict_chunk(self, x: Any, probabilities: bool) -> np.ndarray:
        if probabilities:
            return self.outputs(x)
        return join(
            *(self.target.decode(self.outputs(part)) for part in self.portions(as_matrix(x)))
        )

    def _labeled(self, values: np.ndarray, index: pd.Index) -> Any:
        if values.ndim == 1:
            dtype = "str" if self.has_text_labels else None
            return pd.Series(values, index, name="prediction", dtype=dtype)
        return pd.DataFrame(values, index, columns=self.output_names)

    @property
    def _classes(self) -> Any:
        return self.target.values if isinstance(self.target, Classes) else None

    @cached_property
    def _precise(self) -> MultilayerPerceptron:
        return MultilayerPerceptron(self.network.architecture, self.network.parameters, "float64")

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.features, self.network, self.target, self.target_names, self.device)

    def __sizeof__(self) -> int:
        return self.network.parameters.nbytes


def predictor_of(model: Any, X: Any = None) -> Predictor:
    """Return the predictor of a model of either level, having checked that `X` suits it."""
    if isinstance(model, MultilayerPerceptron):
        predictor = Predictor.bare(model)
    elif hasattr(model, "_fitted"):
        predictor = model._fitted.predictor
    else:
        raise ValueError(
            "Give a fitted MLPClassifier or MLPRegressor, or a MultilayerPerceptron. This "
            f"{type(model).__name__} is not fitted, or is none of them."
        )
    if X is not None:
        predictor.features.schema.check(unwrap(X), type(model).__name__)
    return predictor


def _is_float64(x: Any) -> bool:
    return bool((x.dtypes == np.float64).any() if is_frame(x) else x.dtype == np.float64)


@as_dask_task()
def _predict_array(x: Any, predictor: Predictor, probabilities: bool) -> np.ndarray:
    return predictor.predict(x, probabilities)


@as_dask_task()
def _predict_frame(frame: pd.DataFrame, predictor: Predictor, probabilities: bool) -> Any:
    return predictor._labeled(predictor.predict(frame, probabilities), frame.index)
