"""A perceptron with its weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daskmlp.network.activations import Activation, activate, activation_name
from daskmlp.network.architecture import Layer, MLPArchitecture
from daskmlp.network.embedding import Embedding
from daskmlp.network.process import as_dask_task
from daskmlp.network.storage import Document, PathLike, write_document
from daskmlp.network.views import html_view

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
        """Each layer's weights, of shape (units, inputs)."""
        return tuple(array for name, array in self._arrays.items() if name.endswith(".weight"))

    @property
    def biases(self) -> tuple[np.ndarray | None, ...]:
        """Each layer's bias, of shape (units,), or None where it has none."""
        return tuple(self._arrays.get(f"layer{i}.bias") for i in range(len(self.weights)))

    def apply(self, observations: Any) -> Any:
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
        if hasattr(observations, "__dask_graph__") or hasattr(observations, "store_path"):
            return self._apply_lazily(observations)
        sparse = hasattr(observations, "tocsr")
        x: Any = observations.tocsr() if sparse else np.asarray(observations)
        architecture = self._architecture
        if x.shape == (architecture.n_inputs,):
            return self.apply(x[None])[0]
        self._check_shape(x.shape)
        result = np.empty((x.shape[0], architecture.n_outputs), self.dtype)
        slab = max(256, SLAB_VALUES // max(layer.units for layer in architecture.layers))
        for start in range(0, len(result), slab):
            rows = x[start : start + slab].toarray() if sparse else x[start : start + slab]
            rows = rows.reshape(len(rows), -1).astype(self.dtype, copy=False)
            logits = architecture.logits(self._arrays, rows)
            result[start : start + slab] = activate(architecture.output.activation, logits)
        return result

    def then(self, other: MultilayerPerceptron) -> MultilayerPerceptron:
        """Return the perceptron that feeds this one's output to `other`."""
        first, second = self._architecture, other.architecture
        if first.n_outputs != second.n_inputs:
            raise ValueError(
                f"Cannot stack: the first network gives {first.n_outputs} outputs, but the "
                f"second takes {second.n_inputs} inputs."
            )
        if second.embedding != Embedding():
            raise ValueError("Cannot stack: only the first network may have an embedding.")
        flat = np.concatenate([self._parameters, other.parameters])
        stacked = replace(first, layers=first.layers + second.layers)
        return MultilayerPerceptron(stacked, flat, flat.dtype)

    def save(self, path: PathLike, storage_options: Mapping[str, Any] | None = None) -> None:
        """Write a model file, atomically, to a path or fsspec URL. `daskmlp.load` reads it."""
        write_document(path, self.to_document(), storage_options)

    def to_document(self) -> Document:
        """Describe the perceptron as JSON values and arrays."""
        architecture = self._architecture
        names = _function_names(architecture)
        layers = [
            {
                "units": layer.units,
                "bias": layer.bias,
                "function" if callable(layer.activation) else "activation": name,
            }
            for layer, name in zip(architecture.layers, names, strict=True)
        ]
        network = {
            "inputs": architecture.n_inputs,
            "embedding": asdict(architecture.embedding),
            "layers": layers,
        }
        return Document("model", {"kind": "MultilayerPerceptron", "network": network}, self._arrays)

    @classmethod
    def from_document(
        cls, document: Document, functions: Mapping[str, Callable]
    ) -> MultilayerPerceptron:
        """Rebuild a perceptron; `functions` supplies users' own activations by name."""
        network = document.header["network"]
        needed = sorted({layer["function"] for layer in network["layers"] if "function" in layer})
        if not set(needed) <= set(functions):
            example = ", ".join(f"{name!r}: ..." for name in needed)
            raise ValueError(
                "This model uses your own activation, and a model file holds no code. "
                f"Pass it in: load(path, functions={{{example}}})."
            )
        layers = tuple(
            Layer(
                layer["units"],
                layer.get("activation") or functions[layer["function"]],
                layer["bias"],
            )
            for layer in network["layers"]
        )
        saved = network["embedding"]
        categories = tuple((count, width) for count, width in saved["categories"])
        embedding = Embedding(saved["periodic"], saved["waves"], categories)
        architecture = MLPArchitecture(network["inputs"], layers, embedding)
        flat = architecture.flatten(document.arrays)
        return cls(architecture, flat, flat.dtype)

    def _apply_lazily(self, observations: Any) -> Any:
        import dask
        import dask.array as da

        x = observations.values if hasattr(observations, "columns") else observations
        x = da.from_zarr(x) if hasattr(x, "store_path") else da.asarray(x)
        self._check_shape(x.shape)
        if any(len(sizes) > 1 for sizes in x.chunks[1:]):
            x = x.rechunk(dict.fromkeys(range(1, x.ndim), -1))
        return da.map_blocks(
            _apply,
            dask.delayed(self, traverse=False),  # One copy in the graph, not one a chunk.
            x,
            drop_axis=range(2, x.ndim),
            chunks=(x.chunks[0], (self._architecture.n_outputs,)),
            meta=np.empty((0, 0), self.dtype),
        )

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) < 2 or math.prod(shape[1:]) != self._architecture.n_inputs:
            raise ValueError(
                f"The network takes rows of {self._architecture.n_inputs} values, but the "
                f"observations have shape {shape}."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._architecture, self._parameters, self.dtype)

    def __sizeof__(self) -> int:
        return self._parameters.nbytes

    def _repr_html_(self) -> str:
        return html_view("model_html", self)

    def __repr__(self) -> str:
        return f"MultilayerPerceptron({self._architecture}, {self.dtype})"


@as_dask_task()
def _apply(model: MultilayerPerceptron, chunk: Any) -> np.ndarray:
    return model.apply(chunk)


def checked_dtype(dtype: DTypeLike) -> np.dtype:
    """Return float32 or float64 as a NumPy type, and refuse anything else."""
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(dtype)


def _function_names(architecture: MLPArchitecture) -> list[str]:
    """Name each layer's activation; two functions of one name, such as lambdas, get two."""
    owners: dict[str, Activation] = {}
    names = []
    for index, layer in enumerate(architecture.layers):
        name = activation_name(layer.activation)
        if (
            callable(layer.activation)
            and owners.setdefault(name, layer.activation) is not layer.activation
        ):
            name = f"{name}_{index}"
        names.append(name)
    return names
