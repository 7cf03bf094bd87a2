"""Knowing a user's activations, loss and Optax optimizer by what they compute.

Each is traced alone, so that no change to our own kernels can make a checkpoint look foreign.
"""

import hashlib
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import optax

from daskmlp.execution.compiling import on_device
from daskmlp.model.activations import Array
from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.blocks import Weights
from daskmlp.model.losses import Loss


def digest(
    architecture: MLPArchitecture,
    loss: Loss,
    optimizer: type | optax.GradientTransformation,
    dtype: str,
) -> str:
    """Hash the functions among these, or say why one of them cannot be compiled."""

    def rows(width: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((2, width), dtype)

    texts = []
    with on_device("cpu", dtype):
        for layer in architecture.layers:
            if callable(layer.activation):
                activation = _with_gradient(partial(_in_place, layer.activation))
                texts.append(_traced(activation, rows(layer.units)))
        if callable(loss):
            outputs = rows(architecture.n_outputs)
            texts.append(_traced(_with_gradient(row_by_row(loss)), outputs, outputs))
        if not isinstance(optimizer, type):
            shapes = architecture.shapes.items()
            weights = {name: jax.ShapeDtypeStruct(shape, dtype) for name, shape in shapes}
            texts.append(_traced(partial(_first_step, optimizer), weights))
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def row_by_row(loss: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """Call a user's loss on batches of one row, so that it may return a mean, a sum or rows."""
    return jax.vmap(lambda prediction, target: jnp.sum(loss(prediction[None], target[None])))


def _traced(function: Callable, *shapes: object) -> str:
    try:
        return jax.jit(lambda *values: function(*values)).lower(*shapes).as_text()
    except Exception as error:
        raise TypeError(
            "Your own activation, loss or optimizer cannot be compiled. Write it with "
            "jax.numpy, not NumPy or math; use jnp.where in place of `if`; and keep an "
            f"activation's shape. JAX said: {str(error).splitlines()[0]}"
        ) from error


def _with_gradient(function: Callable[..., Array]) -> Callable:
    return jax.value_and_grad(lambda *values: function(*values).sum())


def _in_place(activation: Callable[[Array], Array], x: Array) -> Array:
    if (result := activation(x)).shape != x.shape:
        raise ValueError(f"an activation turns shape {x.shape} into {result.shape}")
    return result


def _first_step(optimizer: optax.GradientTransformation, weights: Weights) -> object:
    def size(weights: Weights) -> Array:
        return sum(jnp.sum(array**2) for array in weights.values())

    value, gradient = jax.value_and_grad(size)(weights)
    extras = {"value": value, "grad": gradient, "value_fn": size}
    update = optax.with_extra_args_support(optimizer).update
    return update(gradient, optimizer.init(weights), weights, **extras)
