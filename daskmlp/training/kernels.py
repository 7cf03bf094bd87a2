"""The JAX programs: local steps and the forward pass, the same for CPU and GPU."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from daskmlp.model.activations import Array
from daskmlp.model.blocks import Weights, weigh
from daskmlp.model.losses import row_losses
from daskmlp.training.own_code import row_by_row
from daskmlp.training.program import Program, Rates, is_own


class Padded(NamedTuple):
    """A piece on its device, padded to the shape that all pieces share.

    `y` holds class numbers, of shape (capacity,), or targets, of shape (capacity, n_outputs).
    """

    x: Array
    y: Array
    weight: Array


class Steps(NamedTuple):
    """What differs from step to step. Only the first `count` entries are used."""

    batches: Array  # (length, batch_size) positions in the piece; -1 is padding
    factors: Array  # (length,) what each update is multiplied by
    pulls: Array  # (length,) how far the running mean moves towards the weights
    seeds: Array  # (length,) for dropout
    count: Array
    mean_batch: Array  # what a batch's loss is divided by


class Carry(NamedTuple):
    """What a step changes: the weights by name, Optax's state, and any running mean."""

    parameters: Weights
    optimizer_state: optax.OptState
    mean: Weights | None = None


def descend(
    program: Program, carry: Carry, rows: Padded, steps: Steps, rates: Rates
) -> tuple[Carry, Array]:
    """Take the local steps. Also returns the total weighted loss and weight, of shape (2,)."""
    optimizer = _optax(program, rates)

    def step(index: Array, state: tuple) -> tuple:
        parameters, optimizer_state, mean, totals = state

        def objective(parameters: Weights) -> tuple[Array, Array]:
            sums = _batch_totals(program, parameters, rows, steps, index, rates)
            return sums[0] / steps.mean_batch, sums

        (value, sums), gradient = jax.value_and_grad(objective, has_aux=True)(parameters)
        # A few Optax optimizers, such as those with a line search, ask for more than a gradient.
        extras = {"value": value, "grad": gradient, "value_fn": lambda p: objective(p)[0]}
        change, optimizer_state = optimizer.update(gradient, optimizer_state, parameters, **extras)
        parameters = jax.tree.map(lambda p, c: p + steps.factors[index] * c, parameters, change)
        if program.averages:
            mean = jax.tree.map(lambda m, p: m + steps.pulls[index] * (p - m), mean, parameters)
        return parameters, optimizer_state, mean, totals + sums

    # A scan whose length is an argument: visits of any length share one compiled program.
    start = (*carry, jnp.zeros(2, program.dtype))
    *changed, totals = jax.lax.fori_loop(0, steps.count, step, start)
    return Carry(*changed), totals


def forward(program: Program, parameters: Weights, x: Array) -> Array:
    """Return the logits of rows, of shape (n_rows, n_outputs)."""
    return program.architecture.logits(parameters, x)


def begin(program: Program, parameters: Weights, rates: Rates) -> optax.OptState:
    """Return the optimizer's first state."""
    return _optax(program, rates).init(parameters)


def _batch_totals(
    program: Program, parameters: Weights, rows: Padded, steps: Steps, index: Array, rates: Rates
) -> Array:
    batch, seed = steps.batches[index], steps.seeds[index]
    # Padding repeats a real row with no weight; a made-up row might give a user's loss a NaN.
    x, y, weight = (part.at[jnp.maximum(batch, 0)].get(mode="promise_in_bounds") for part in rows)
    weight = jnp.where(batch >= 0, weight, 0)
    architecture = program.architecture
    if y.ndim == 1:
        y = jax.nn.one_hot(y, architecture.n_outputs, dtype=x.dtype)
    product = _weigh_on_cpu if program.device == "cpu" else weigh
    dropout = partial(_dropout, rates.dropout, seed) if program.drops else None
    logits = architecture.logits(parameters, x, dropout, product, partial(_chance, ~seed))
    loss = (
        row_by_row(program.loss)
        if callable(program.loss) and is_own(program.loss)
        else program.loss
    )
    losses = row_losses(loss, architecture.output.activation, logits, y)
    if program.smooths:
        smoothing = rates.smoothing * steps.factors[index]
        # The cross-entropy's gradient for smoothed labels, but the value for the true ones.
        pull = smoothing * ((y - 1 / architecture.n_outputs) * logits).sum(axis=1)
        losses += pull - jax.lax.stop_gradient(pull)
    return jnp.stack([(weight * losses).sum(), weight.sum()]).astype(program.dtype)


def _weigh_backward(inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    # XLA's quickest CPU product takes no transposed left side. Keeping the transpose a step of
    # its own makes a whole training step up to a fifth quicker.
    x, weights = inputs
    return slope @ weights, jax.lax.optimization_barrier(slope.T) @ x


_weigh_on_cpu = jax.custom_vjp(weigh)
_weigh_on_cpu.defvjp(lambda x, weights: (weigh(x, weights), (x, weights)), _weigh_backward)


def _dropout(rate: Array, seed: Array, layer: int, x: Array) -> Array:
    return jnp.where(_chance(_mix(seed) + layer, x.shape, rate), 0, x * (1 / (1 - rate)))


def _chance(seed: Array, shape: tuple[int, ...], probability: Array) -> Array:
    # On a CPU, JAX's own generator would take as long as the matrix products.
    bits = _mix(jnp.arange(math.prod(shape), dtype="uint32").reshape(shape) + _mix(seed))
    return bits < jnp.asarray(probability * 2.0**32).astype("uint32")


def _mix(bits: Array) -> Array:
    """Scramble 32-bit integers, by MurmurHash3's constants."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    return (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)


def _optax(program: Program, rates: Rates) -> optax.GradientTransformationExtraArgs:
    optimizer = program.optimizer
    if isinstance(optimizer, type):
        groups = {name: found.group for name, found in program.architecture.parameters.items()}
        optimizer = program.optimizer.to_optax(groups, *rates.optimizer)
    return optax.with_extra_args_support(optimizer)
