"""A perceptron with its weights."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daskmlp.model import tables
from daskmlp.model.activations import activate
from daskmlp.model.architecture import Functions, MLPArchitecture
from daskmlp.model.blocks import Weights
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.hooks import html_view, lazily
from daskmlp.model.storage import Stored, write_document
from daskmlp.model.tables import Data, Matrix

# Rows go through in slabs of about this many values a layer, which stay in the CPU's cache.
SLAB_VALUES = 1 << 18


class MultilayerPerceptron:
    """An immutable perceptron. It predicts with NumPy, with no cluster and no compiling.

    Parameters
    ----------
    architecture : MLPArchitecture
        The layers.
    parameters : array-like of shape (n_parameters,)
        Layer by layer: the weights, of shape (units, inputs), row by row, then the bias.
    dtype : {"float32", "float64"}
        The precision of the weights and of predictions.

    Examples
    --------
    >>> gate = MultilayerPerceptron(MLPArchitecture(2).with_layer(1, "step"), [0.5, 0.5, -0.7])
    >>> gate.apply([[0, 1], [1, 1]]).ravel().tolist()
    [0.0, 1.0]
    """

    def __init__(
        self, architecture: MLPArchitecture, parameters: ArrayLike, dtype: DTypeLike = "float32"
    ) -> None:
        architecture.output  # noqa: B018  (raises if there is none)
        flat = np.array(parameters, dtype=checked_dtype(dtype))
        if flat.shape != (architecture.n_parameters,):
            raise ValueError(
                f"{architecture} needs a flat vector of {architecture.n_parameters} parameters, "
                f"not shape {flat.shape}."
            )
        if not np.isfinite(flat).all():
            raise ValueError("The parameters hold NaN or infinity; they must all be finite.")
        flat.flags.writeable = False
        self._architecture = architecture
        self._parameters = flat
        self._arrays = architecture.unflatten(flat)

    @property
    def architecture(self) -> MLPArchitecture:
        """The layers."""
        return self._architecture

    @property
    def parameters(self) -> np.ndarray:
        """All parameters, read-only, of shape (n_parameters,)."""
        return self._parameters

    @property
    def dtype(self) -> np.dtype:
        """The precision of the weights and of predictions."""
        return self._parameters.dtype

    @property
    def weights(self) -> tuple[np.ndarray, ...]:
        """Each layer's weights, of shape (units, inputs).

        An ensemble's hidden layers hold the units of one member after another, with zeros between
        those of different members.
        """
        found = [self._arrays[f"layer{i}.weight"] for i in range(len(self._architecture.layers))]
        if self._architecture.members > 1:
            for index, each in enumerate(found[:-1]):
                shares_inputs = index == 0 and not self._architecture.embedding
                found[index] = np.concatenate(each) if shares_inputs else _block_diagonal(each)
        return tuple(found)

    @property
    def biases(self) -> tuple[np.ndarray | None, ...]:
        """Each layer's bias, of shape (units,), or None where it has none."""
        found = (self._arrays.get(f"layer{i}.bias") for i in range(len(self._architecture.layers)))
        return tuple(None if bias is None else bias.ravel() for bias in found)

    def apply(self, observations: Data) -> Data:
        """Run the network.

        Parameters
        ----------
        observations : array-like of shape (n_rows, ...) or (n_inputs,)
            Rows of `n_inputs` values in any shape, or one flat row.

        Returns
        -------
        array of shape (n_rows, n_outputs) or (n_outputs,)
            A lazy Dask array for Dask or Zarr input, otherwise a NumPy array.
        """
        x = tables.admit(observations)
        if x.ndim == 1 and x.shape == (self._architecture.n_inputs,):
            return self.apply(np.asarray(x)[None])[0]
        if x.ndim < 2 or tables.width_of(x) != self._architecture.n_inputs:
            raise ValueError(
                f"The network takes rows of {self._architecture.n_inputs} values, but the "
                f"observations have shape {x.shape}."
            )
        return lazily("apply", self, x) if tables.is_lazy(x) else self.forward(x)

    def forward(self, x: Matrix, dtype: DTypeLike | None = None) -> np.ndarray:
        """Do what `apply` does, for rows in memory that are known to fit, in a precision."""
        architecture = self._architecture
        result = np.empty((x.shape[0], architecture.n_outputs), dtype or self.dtype)
        slab = max(256, SLAB_VALUES // max(layer.units for layer in architecture.layers))
        for start in range(0, len(result), slab):
            rows = tables.take(x, slice(start, start + slab))
            logits = architecture.logits(*self.looked_up(rows, result.dtype))
            result[start : start + slab] = activate(architecture.output.activation, logits)
        return result

    def looked_up(self, x: Matrix, dtype: np.dtype) -> tuple[Weights, np.ndarray]:
        """Return `MLPArchitecture.looked_up` of rows in memory, in its own type or float64."""
        if not (self._architecture.bag and tables.is_sparse(x)):
            x = tables.flattened(tables.dense(x))
        arrays = self._arrays if dtype == self.dtype else self._doubles
        return self._architecture.looked_up(arrays, x.astype(dtype, copy=False))

    @cached_property
    def _doubles(self) -> Weights:
        """The arrays in float64, but for the tables, which are too large to copy."""
        large = self._architecture.tables
        return {n: a if n in large else a.astype(np.float64) for n, a in self._arrays.items()}

    def then(self, other: MultilayerPerceptron) -> MultilayerPerceptron:
        """Return the perceptron that feeds this one's output to `other`."""
        first, second = self._architecture, other.architecture
        if first.n_outputs != second.n_inputs:
            raise ValueError(
                f"Cannot stack: the first network gives {first.n_outputs} outputs, but the "
                f"second takes {second.n_inputs} inputs."
            )
        if first.members > 1 or second.members > 1:
            raise ValueError("Cannot stack an ensemble. Fit it with members=1.")
        if second.embedding:
            raise ValueError("Cannot stack: only the first network may have an embedding.")
        flat = np.concatenate([self._parameters, other.parameters])
        stacked = replace(first, layers=first.layers + second.layers)
        return MultilayerPerceptron(stacked, flat, flat.dtype)

    def save(self, path: PathLike, storage_options: StorageOptions = None) -> None:
        """Write a model file, atomically, to a path or fsspec URL. `daskmlp.load` reads it."""
        write_document(path, "model", self.stored(), storage_options)

    def stored(self) -> Stored:
        """Describe the perceptron for a file."""
        described = {"kind": "MultilayerPerceptron", "architecture": self._architecture.stored()}
        return described | self._arrays

    @classmethod
    def restored(cls, stored: Stored, functions: Functions) -> MultilayerPerceptron:
        """Undo `stored`; `functions` supplies users' own activations by name."""
        architecture = MLPArchitecture.restored(stored["architecture"], functions)
        flat = architecture.flatten(stored)
        return cls(architecture, flat, flat.dtype)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self._architecture, self._parameters, self.dtype)

    def __sizeof__(self) -> int:
        return self._parameters.nbytes

    def _repr_html_(self) -> str:
        return html_view("model_html", self)

    def __repr__(self) -> str:
        return f"MultilayerPerceptron({self._architecture}, {self.dtype})"


def checked_dtype(dtype: DTypeLike) -> np.dtype:
    """Return float32 or float64 as a NumPy type, and refuse anything else."""
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(dtype)


def _block_diagonal(blocks: np.ndarray) -> np.ndarray:
    count, units, inputs = blocks.shape
    spread = np.einsum("mn,mui->muni", np.eye(count, dtype=blocks.dtype), blocks)
    return spread.reshape(count * units, count * inputs)
