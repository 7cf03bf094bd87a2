"""A trained model: raw rows in, predictions out."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np

from daskmlp.model import tables
from daskmlp.model.architecture import Functions
from daskmlp.model.cells import to_name
from daskmlp.model.encoding import Encoding
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.heads.base import Head, restored_head
from daskmlp.model.heads.classes import Classes
from daskmlp.model.heads.flags import Flags
from daskmlp.model.heads.quantities import Quantities
from daskmlp.model.hooks import lazily
from daskmlp.model.perceptron import MultilayerPerceptron
from daskmlp.model.schema import Schema
from daskmlp.model.storage import Stored, read_document, write_document
from daskmlp.model.tables import Data, Matrix

BARE = "MultilayerPerceptron"
# Rows are encoded this many values at a time, so memory does not grow with a chunk's size.
SLAB_VALUES = 1 << 20
PORTION_VALUES = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model that loads quickly and predicts with NumPy alone.

    Attributes
    ----------
    schema : Schema
        The name, kind and role of each column.
    encoding : Encoding
        What is done to those columns.
    network : MultilayerPerceptron
        The blocks and their weights. It takes encoded rows.
    head : Head
        What its outputs mean.
    kind : str
        The class that `daskmlp.load` returns for the same file.
    training : dict, optional
        The estimator's settings, history and optimizer state, which `save` keeps.

    Examples
    --------
    >>> Model.load("m.safetensors").predict([{"age": 41, "plan": "plus"}])  # doctest: +SKIP
    """

    encoding: Encoding
    network: MultilayerPerceptron
    head: Head
    kind: str = BARE
    training: Stored | None = None

    @classmethod
    def load(
        cls,
        path: PathLike,
        functions: Functions | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Read any model file. No code from it is run.

        Parameters
        ----------
        path : path or URL
            What an estimator, a perceptron or ``daskmlp train`` saved.
        functions : mapping of str to callable, optional
            Your own activations, by name, if the model uses any.
        storage_options : mapping, optional
            Passed to fsspec.

        Returns
        -------
        Model
        """
        stored = read_document(path, "model", storage_options)
        network = MultilayerPerceptron.restored(stored, functions or {})
        if stored["kind"] == BARE:
            return cls.bare(network)
        encoding, head = Encoding.restored(stored["encoding"]), restored_head(stored["head"])
        return cls(encoding, network, head, stored["kind"], stored["training"])

    @classmethod
    def bare(cls, network: MultilayerPerceptron) -> Self:
        """Wrap a trainer's network, reading what it predicts from its last activation."""
        output = network.architecture.output
        head: Head = Quantities(np.zeros(output.units), np.ones(output.units))
        if output.activation == "softmax":
            head = Classes(np.arange(output.units))
        elif output.activation in ("sigmoid", "step"):
            head = Flags(output.units)
        return cls(Encoding.untouched(Schema(network.architecture.n_inputs)), network, head)

    def save(self, path: PathLike, storage_options: StorageOptions = None) -> None:
        """Write a model file, atomically, to a path or fsspec URL."""
        stored = self.network.stored()
        if self.kind != BARE:
            stored |= {"kind": self.kind, "training": self.training}
            stored |= {"encoding": self.encoding.stored(), "head": self.head.stored()}
        write_document(path, "model", stored, storage_options)

    def predict(self, X: Data) -> Data:
        """Predict labels or targets.

        Parameters
        ----------
        X : dictionary, list of dictionaries, array or data frame of shape (n_rows, ...)
            A dictionary is one row, or holds a list for each column. Named columns are matched
            by name, and others are ignored.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_targets)
            Lazy for Dask or Zarr input; a Dask data frame's index is kept.
        """
        X = self.schema.admit(X, self.kind)
        return lazily("predict", self, X, False) if tables.is_lazy(X) else self.decoded(X)

    def predict_proba(self, X: Data) -> Data:
        """Predict the probability of each class; `X` is as for `predict`.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of `classes`. Lazy for Dask or Zarr input.
        """
        if not self.head.has_labels:
            raise ValueError("Only a classifier has probabilities. Use predict.")
        X = self.schema.admit(X, self.kind)
        return lazily("predict", self, X, True) if tables.is_lazy(X) else self.outputs(X)

    @property
    def schema(self) -> Schema:
        """The name, kind and role of each column."""
        return self.encoding.schema

    @property
    def classes(self) -> np.ndarray | None:
        """The sorted labels; for multi-label targets, the numbers of the columns; or None."""
        if self.head.has_labels and self.head.classes is None:
            return np.arange(self.head.width)
        return self.head.classes

    @property
    def output_names(self) -> list[str]:
        """A name for each output: its class, or its target column."""
        if self.head.classes is not None:
            labels = self.head.classes.tolist()
            # Labels that differ only in their spaces or their type must still have a name each.
            spellings = ([spell(label) for label in labels] for spell in (to_name, str, repr))
            return next(names for names in spellings if len(set(names)) == len(names))
        return self.schema.target_names or [str(index) for index in range(self.head.width)]

    def outputs(self, x: Matrix) -> np.ndarray:
        """Return the network's outputs for admitted rows in memory: (n_rows, n_outputs)."""
        x = tables.flattened(x)
        dtype = self.precision(x)
        result = np.empty((x.shape[0], self.head.width), dtype)
        width = self.network.architecture.dense_inputs + self.encoding.sparse_entries
        forward, slab = self._forward(dtype, max(256, SLAB_VALUES // width))
        for start in range(0, len(result), slab):
            rows = x if len(result) <= slab else tables.take(x, slice(start, start + slab))
            result[start : start + slab] = forward(self.encoding.encode(rows, dtype))
        return result

    def decoded(self, x: Matrix) -> np.ndarray:
        """Return the predictions for admitted rows in memory."""
        portions = self.portions(x.shape[0])
        if len(portions) == 1:
            return self.head.decode(self.outputs(x))
        return np.concatenate([self.decoded(tables.take(x, rows)) for rows in portions])

    def portions(self, n_rows: int) -> list[slice]:
        """Cut rows so that even thousands of outputs for each fit in memory."""
        size = PORTION_VALUES // self.head.width + 1
        return [slice(start, start + size) for start in range(0, max(1, n_rows), size)]

    def precision(self, x: Matrix) -> np.dtype:
        """Return the type that rows are predicted in: float64 if they hold any."""
        if isinstance(x, tables.Columns):
            return np.dtype(np.float64)
        dtypes = x.dtypes if tables.is_frame(x) else [x.dtype]
        floats = (getattr(dtype, "subtype", dtype) for dtype in dtypes if dtype.kind == "f")
        is_double = any(dtype.itemsize == 8 for dtype in floats)
        return np.dtype(np.float64) if is_double else self.network.dtype

    def _forward(self, dtype: np.dtype, slab: int) -> tuple[Callable[[Matrix], np.ndarray], int]:
        """Return what runs the network on encoded rows, and on how many at a time."""
        return partial(self.network.forward, dtype=dtype), slab

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __sizeof__(self) -> int:
        return self.network.parameters.nbytes + sys.getsizeof(self.encoding)

    def __repr__(self) -> str:
        return f"Model({self.kind}, {self.network.architecture.summary})"
