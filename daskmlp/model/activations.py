"""Activations, each written once for NumPy and JAX arrays alike."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

#: An array of NumPy or JAX, or one that is traced into ONNX.
Array = Any
Activation = str | Callable[[Array], Array]


def namespace(x: Array) -> ModuleType:
    """Return ``numpy`` or ``jax.numpy``, whichever `x` belongs to."""
    return x.__array_namespace__()


def linear(x: Array) -> Array:
    """Return `x` as it is."""
    return x


def relu(x: Array) -> Array:
    """Return max(x, 0)."""
    return namespace(x).maximum(x, 0)


def leaky_relu(x: Array) -> Array:
    """Return `x` where it is positive, and 0.01 x elsewhere."""
    return namespace(x).maximum(x, 0.01 * x)


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + exp(-x)), without overflow at either end."""
    xp = namespace(x)
    small = xp.exp(xp.where(x >= 0, -x, x))
    return xp.where(x >= 0, 1, small) / (1 + small)


def tanh(x: Array) -> Array:
    """Return the hyperbolic tangent."""
    return namespace(x).tanh(x)


def gelu(x: Array) -> Array:
    """Return the Gaussian error linear unit, in its tanh form."""
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def silu(x: Array) -> Array:
    """Return x times its sigmoid."""
    half = 0.5 * x
    return half * (1 + tanh(half))  # The same, in fewer and quicker steps.


def log_softmax(x: Array) -> Array:
    """Return the logarithm of `softmax`, which stays finite where that rounds to 0."""
    xp = namespace(x)
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def softmax(x: Array) -> Array:
    """Turn each row into probabilities that sum to 1."""
    return namespace(x).exp(log_softmax(x))


def step(x: Array) -> Array:
    """Return 1 where `x` is above 0, and 0 elsewhere."""
    return (x > 0).astype(x.dtype)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    function.__name__: function
    for function in (linear, relu, leaky_relu, sigmoid, tanh, gelu, silu, softmax, step)
}
_SCIKIT_LEARN_NAMES = {"identity": "linear", "logistic": "sigmoid"}


def checked_activation(activation: Activation) -> Activation:
    """Return an activation's canonical name, or a user's function as it is."""
    if callable(activation):
        return activation
    name = str(activation).lower()
    name = _SCIKIT_LEARN_NAMES.get(name, name)
    if name not in ACTIVATIONS:
        raise ValueError(
            f"Unknown activation {activation!r}. Use one of {', '.join(ACTIVATIONS)}, "
            "or a function written with jax.numpy."
        )
    return name


def activate(activation: Activation, x: Array) -> Array:
    """Apply an activation to `x` of shape (n_rows, n_units)."""
    if isinstance(activation, str):
        return ACTIVATIONS[activation](x)
    if not isinstance(x, np.ndarray):
        return activation(x)
    import jax

    # The caller may be a driver, which must leave the GPU to the workers.
    with jax.enable_x64(x.dtype == np.float64), jax.default_device(jax.devices("cpu")[0]):
        return np.asarray(activation(jax.numpy.asarray(x)), dtype=x.dtype)


def activation_name(activation: Activation) -> str:
    """Return the name under which an activation is shown and saved."""
    if isinstance(activation, str):
        return activation
    return getattr(activation, "__name__", type(activation).__name__)
