"""The shape of a perceptron, apart from its weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from daskmlp.network.activations import (
    Activation,
    Array,
    activate,
    activation_name,
    checked_activation,
)
from daskmlp.network.embedding import Embedding
from daskmlp.network.views import html_view

INITIALIZERS = ("scaled", "uniform")


def weigh(x: Array, weights: Array) -> Array:
    """Multiply rows of shape (n_rows, inputs) by weights of shape (units, inputs)."""
    return x @ weights.T


@dataclass(frozen=True)
class Layer:
    """One layer, ``activation(W x + b)``, with `units` outputs and an optional bias."""

    units: int
    activation: Activation = "relu"
    bias: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", _checked_size(self.units, "A layer's number of units"))
        object.__setattr__(self, "activation", checked_activation(self.activation))


@dataclass(frozen=True, repr=False)
class MLPArchitecture:
    """The layers of a perceptron. Immutable: `with_layer` returns a longer one.

    Parameters
    ----------
    n_inputs : int
        Values in a row. Rows shaped like images are flattened, so (28, 28) is 784.
    layers : tuple of Layer
        Usually added with `with_layer`. The last one is the output.
    embedding : Embedding
        A first stage for table columns, which the estimators set.

    Examples
    --------
    >>> MLPArchitecture(2).with_layer(10, "relu").with_layer(1, "sigmoid", bias=False)
    MLPArchitecture(2 → 10 relu → 1 sigmoid, no bias; 40 parameters)
    """

    n_inputs: int
    layers: tuple[Layer, ...] = ()
    embedding: Embedding = field(default_factory=Embedding)

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_inputs", _checked_size(self.n_inputs, "The number of inputs"))

    def with_layer(
        self, units: int, activation: Activation = "relu", bias: bool = True
    ) -> MLPArchitecture:
        """Return this architecture with one more layer.

        Parameters
        ----------
        units : int
            The layer's outputs.
        activation : str or callable
            ``"linear"``, ``"relu"``, ``"leaky_relu"``, ``"sigmoid"``, ``"tanh"``, ``"gelu"``,
            ``"silu"``, ``"softmax"``, ``"step"``, or a ``jax.numpy`` function that keeps the
            shape (n_rows, units).
        bias : bool
            Whether the layer has a bias.
        """
        return replace(self, layers=(*self.layers, Layer(units, activation, bool(bias))))

    @property
    def n_outputs(self) -> int:
        """Values in a row of the output."""
        return self.output.units

    @property
    def output(self) -> Layer:
        """The last layer."""
        if not self.layers:
            raise ValueError("The architecture has no layer. Add an output with with_layer().")
        return self.layers[-1]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter array, by name, in the flat order."""
        shapes = self.embedding.shapes()
        width = self.embedding.width(self.n_inputs)
        for index, layer in enumerate(self.layers):
            shapes[f"layer{index}.weight"] = (layer.units, width)
            if layer.bias:
                shapes[f"layer{index}.bias"] = (layer.units,)
            width = layer.units
        return shapes

    @property
    def n_parameters(self) -> int:
        """Length of the flat parameter vector."""
        return sum(math.prod(shape) for shape in self.shapes.values())

    def unflatten(self, flat: Array) -> dict[str, Array]:
        """Split a vector of shape (n_parameters,) into named arrays."""
        arrays, start = {}, 0
        for name, shape in self.shapes.items():
            arrays[name] = flat[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return arrays

    def flatten(self, arrays: Mapping[str, Array]) -> np.ndarray:
        """Join named arrays into a vector of shape (n_parameters,)."""
        return np.concatenate([np.ravel(arrays[name]) for name in self.shapes])

    def initial_parameters(
        self, rng: np.random.Generator, initializer: str = "scaled"
    ) -> np.ndarray:
        """Draw a vector of shape (n_parameters,) to start training from.

        ``"scaled"`` shrinks each layer's range with its number of inputs; ``"uniform"`` is
        Ignite's [-1, 1). Biases are random too: with zeros, small networks often start dead.
        """
        arrays = self.embedding.initial(rng)
        for name, shape in self.shapes.items():
            if name.endswith(".weight"):
                inputs = shape[1]
            if name not in arrays:
                scaled = math.sqrt((6 if name.endswith(".weight") else 1) / inputs)
                bound = min(1, scaled) if initializer == "scaled" else 1
                arrays[name] = rng.uniform(-bound, bound, shape)
        return self.flatten(arrays)

    def logits(
        self,
        parameters: Mapping[str, Array],
        x: Array,
        dropout: Callable[[int, Array], Array] | None = None,
        product: Callable[[Array, Array], Array] = weigh,
    ) -> Array:
        """Run the forward pass, in NumPy or JAX, up to the output's activation.

        Parameters
        ----------
        parameters : mapping
            As from `unflatten`.
        x : array of shape (n_rows, n_inputs)
            Rows.
        dropout : callable, optional
            Applied to each hidden layer's number and output.
        product : callable
            What stands in for `weigh`, to give it a quicker gradient.

        Returns
        -------
        array of shape (n_rows, n_outputs)
        """
        x = self.embedding.apply(parameters, x)
        for index, layer in enumerate(self.layers):
            x = product(x, parameters[f"layer{index}.weight"])
            if layer.bias:
                x += parameters[f"layer{index}.bias"]
            if index < len(self.layers) - 1:
                x = activate(layer.activation, x)
                x = dropout(index, x) if dropout else x
        return x

    @property
    def summary(self) -> str:
        """The widths and activations, on one line."""
        stages = [str(self.n_inputs)]
        if self.embedding != Embedding():
            stages.append(f"{self.embedding.width(self.n_inputs)} embedded")
        for layer in self.layers:
            no_bias = "" if layer.bias else ", no bias"
            stages.append(f"{layer.units} {activation_name(layer.activation)}{no_bias}")
        return " → ".join(stages)

    def _repr_html_(self) -> str:
        return html_view("architecture_html", self)

    def __repr__(self) -> str:
        return f"MLPArchitecture({self.summary}; {self.n_parameters:,} parameters)"


def _checked_size(size: int, what: str) -> int:
    if not isinstance(size, Integral) or isinstance(size, bool) or size < 1:
        raise ValueError(f"{what} must be a positive integer, not {size!r}.")
    return int(size)
