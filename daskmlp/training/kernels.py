"""The JAX programs: local steps, evaluation and prediction, the same for CPU and GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from daskmlp.network.activations import activate
from daskmlp.network.architecture import weigh
from daskmlp.network.losses import row_losses
from daskmlp.training.learner import Learner
from daskmlp.training.optimizers import Optimizer

Array = Any


class Rows(NamedTuple):
    """A piece on its device, padded to the shape that all pieces share.

    `y` holds class numbers, of shape (capacity,), or targets, of shape (capacity, n_outputs).
    """

    x: Array
    y: Array
    weight: Array


class Steps(NamedTuple):
    """What differs from step to step. Only the first `count` entries are used."""

    batches: Array  # (length, batch_size) positions in the piece; -1 is padding
    rates: Array  # (length,) what each update is multiplied by
    seeds: Array  # (length,) for dropout
    count: Array


class Carry(NamedTuple):
    """What a step changes: the weights by name, and Optax's state."""

    parameters: dict[str, Array]
    optimizer_state: Any


def descend(
    learner: Learner, carry: Carry, rows: Rows, steps: Steps, mean_batch: Array
) -> tuple[Carry, Array]:
    """Take the local steps. Also returns the total weighted loss and weight, of shape (2,)."""
    optimizer = _optax(learner)

    def step(index: Array, state: Any) -> Any:
        parameters, optimizer_state, totals = state

        def objective(parameters: Any) -> tuple[Array, Array]:
            dropout = partial(_dropout, learner.dropout, steps.seeds[index])
            smoothing = learner.smoothing * steps.rates[index]
            batch = steps.batches[index]
            sums = _batch_totals(learner, parameters, rows, batch, dropout, smoothing)
            return sums[0] / mean_batch, sums

        (value, sums), gradient = jax.value_and_grad(objective, has_aux=True)(parameters)
        # A few Optax optimizers, such as those with a line search, ask for more than a gradient.
        extras = {"value": value, "grad": gradient, "value_fn": lambda p: objective(p)[0]}
        change, optimizer_state = optimizer.update(gradient, optimizer_state, parameters, **extras)
        parameters = jax.tree.map(lambda p, c: p + steps.rates[index] * c, parameters, change)
        return parameters, optimizer_state, totals + sums

    # A scan whose length is an argument: visits of any length share one compiled program.
    start = (*carry, jnp.zeros(2, learner.dtype))
    parameters, optimizer_state, totals = jax.lax.fori_loop(0, steps.count, step, start)
    return Carry(parameters, optimizer_state), totals


def evaluate(learner: Learner, parameters: Any, rows: Rows, batches: Array, count: Array) -> Array:
    """Return the total weighted loss and weight of `count` batches, of shape (2,)."""

    def add(index: Array, totals: Array) -> Array:
        return totals + _batch_totals(learner, parameters, rows, batches[index])

    return jax.lax.fori_loop(0, count, add, jnp.zeros(2, learner.dtype))


def predict(learner: Learner, parameters: Any, x: Array) -> Array:
    """Return the network's outputs, of shape (n_rows, n_outputs)."""
    architecture = learner.architecture
    logits = architecture.logits(parameters, x)
    return activate(architecture.output.activation, logits)


def begin(learner: Learner, parameters: Any) -> Any:
    """Return the optimizer's first state."""
    return _optax(learner).init(parameters)


def _batch_totals(
    learner: Learner,
    parameters: Any,
    rows: Rows,
    batch: Array,
    dropout: Callable | None = None,
    smoothing: Array = 0,
) -> Array:
    # Padding repeats a real row with no weight; a made-up row might give a user's loss a NaN.
    x, y, weight = (part.at[jnp.maximum(batch, 0)].get(mode="promise_in_bounds") for part in rows)
    weight = jnp.where(batch >= 0, weight, 0)
    architecture = learner.architecture
    if y.ndim == 1:
        y = jax.nn.one_hot(y, architecture.n_outputs, dtype=x.dtype)
    product = _weigh_on_cpu if learner.device == "cpu" else weigh
    logits = architecture.logits(parameters, x, dropout if learner.dropout else None, product)
    loss = _row_by_row(learner.loss) if learner.has_own_loss else learner.loss
    losses = row_losses(loss, architecture.output.activation, logits, y)
    if learner.smoothing:
        # The cross-entropy's gradient for smoothed labels, but the value for the true ones.
        pull = smoothing * ((y - 1 / architecture.n_outputs) * logits).sum(axis=1)
        losses += pull - jax.lax.stop_gradient(pull)
    return jnp.stack([(weight * losses).sum(), weight.sum()]).astype(learner.dtype)


def _weigh_backward(inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    # XLA's quickest CPU product takes no transposed left side. Keeping the transpose a step of
    # its own makes a whole training step up to a fifth quicker.
    x, weights = inputs
    return slope @ weights, jax.lax.optimization_barrier(slope.T) @ x


_weigh_on_cpu = jax.custom_vjp(weigh)
_weigh_on_cpu.defvjp(lambda x, weights: (weigh(x, weights), (x, weights)), _weigh_backward)


def _row_by_row(loss: Any) -> Callable[[Array, Array], Array]:
    """Call a user's loss on batches of one row, so that it may return a mean, a sum or rows."""
    return jax.vmap(lambda prediction, target: jnp.sum(loss(prediction[None], target[None])))


def _dropout(rate: float, seed: Array, layer: int, x: Array) -> Array:
    # On a CPU, JAX's own generator would take as long as the matrix products.
    bits = _mix(jnp.arange(x.size, dtype="uint32").reshape(x.shape) + _mix(_mix(seed) + layer))
    return jnp.where(bits >= jnp.uint32(rate * 2**32), x / (1 - rate), 0)


def _mix(bits: Array) -> Array:
    """Scramble 32-bit integers, by MurmurHash3's constants."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    return (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)


def _optax(learner: Learner) -> Any:
    given = learner.optimizer
    return optax.with_extra_args_support(
        given.to_optax() if isinstance(given, Optimizer) else given
    )
