"""The Muon update: hidden matrices move equally far along each direction of their momentum."""

import math

import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from daskmlp.model.activations import Array
from daskmlp.model.blocks import Weights

# Three odd quintics. Each is the closest to 1 over all that the one before can give, and together
# they take every singular value from 0.01 to 1 into the range from 0.7 to 1.3.
_QUINTICS = ((7.9424, -22.2873, 15.8239), (3.5874, -2.5843, 0.4893), (2.6602, -1.9128, 0.4192))
# Puts the rate on AdamW's scale.
_MATRIX_STEP = 0.25
# Of a smaller matrix, the fourth powers that bound it may underflow.
_LEAST_BOUND = 1e-7
_BETA_2, _EPSILON = 0.97, 1e-9
# For each group of arrays, its share of the rate and of the weight decay.
_SHARES = {
    "matrix": (1.0, 1.0),
    "output": (0.4, 0.35),
    "offset": (0.6, 0.0),
    "gain": (1.2, 0.15),
    "table": (3.0, 1.5),
    "curve": (3.5, 0.06),
    "detail": (1.0, 1.2),
}
_LOOKED_UP = ("table", "curve", "detail")


def muon(
    groups: dict[str, str], rate: Array, weight_decay: Array, momentum: Array, detail: Array
) -> optax.GradientTransformation:
    """Return the transformation behind `Muon`, whose fields are the arguments."""

    def init(parameters: Weights) -> tuple:
        zeros = {name: jnp.zeros_like(array) for name, array in parameters.items()}
        squares = {name: array for name, array in zeros.items() if groups[name] != "matrix"}
        return jnp.zeros((), "int32"), zeros, squares

    def update(gradients: Weights, state: tuple, parameters: Weights) -> tuple:
        count, means, squares = state[0] + 1, dict(state[1]), dict(state[2])
        changes = {}
        for name, gradient in gradients.items():
            group = groups[name]
            means[name] = momentum * means[name] + (1 - momentum) * gradient
            if group == "matrix":
                step = _matrix_step(momentum * means[name] + (1 - momentum) * gradient)
            else:
                squares[name] = _BETA_2 * squares[name] + (1 - _BETA_2) * gradient**2
                size = jnp.sqrt(squares[name] / (1 - _BETA_2**count))
                if group in _LOOKED_UP:
                    # Adam alone would move an entry that one row met as far as one that all did.
                    size = jnp.sqrt(size * jnp.sqrt(jnp.mean(size**2)))
                step = means[name] / (1 - momentum**count) / (size + _EPSILON)
            rate_share, decay_share = _SHARES[group]
            step *= detail if group == "detail" else 1
            change = -rate * rate_share * (step + decay_share * weight_decay * parameters[name])
            changes[name] = change.astype(gradient.dtype)
        return changes, (count, means, squares)

    return optax.GradientTransformation(init, update)


def orthogonalised(matrix: Array) -> Array:
    """Return a matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)

    def apply(matrix: Array, quintic: Array) -> tuple[Array, None]:
        (a, b, c), gram = quintic, matrix @ matrix.T
        return (a * identity + b * gram + c * (gram @ gram)) @ matrix, None

    # This bounds the largest singular value more tightly than the matrix's own norm does.
    bound = jnp.sum((matrix @ matrix.T) ** 2) ** 0.25 + _LEAST_BOUND
    # A scan is compiled once, where a loop would be for each turn.
    return lax.scan(apply, matrix / bound, np.array(_QUINTICS, matrix.dtype))[0]


def _matrix_step(direction: Array) -> Array:
    units, inputs = direction.shape
    return orthogonalised(direction) * (
        _MATRIX_STEP * math.sqrt(units * max(1, units / max(1, inputs)))
    )
