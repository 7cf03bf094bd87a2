"""The JAX programs: local steps and the forward pass, the same for CPU and GPU."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from daskmlp.model.activations import Array
from daskmlp.model.blocks import Bag, Ids, Weights, weigh
from daskmlp.model.losses import row_losses
from daskmlp.training.chance import chance, mixed
from daskmlp.training.own_code import row_by_row
from daskmlp.training.program import Program, Rates, is_own
from daskmlp.training.segments import Segments
from daskmlp.training.table_steps import BagReads, IdReads
from daskmlp.training.tables import TableState

# The tables' rate follows this power of the schedule, since Adagrad's falls by itself.
TABLE_SCHEDULE = 0.25


class Padded(NamedTuple):
    """A piece on its device, padded to the shape that all pieces share.

    `y` holds class numbers, of shape (capacity,), or targets, of shape (capacity, n_outputs).
    """

    x: Array
    y: Array
    weight: Array
    sparse: Segments | None = None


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
    mean: Weights | None


Tables = dict[str, TableState]


def descend(
    program: Program, tables: Tables, carry: Carry, rows: Padded, steps: Steps, rates: Rates
) -> tuple[Tables, Carry, Array]:
    """Take the local steps. Also returns the total weighted loss and weight, of shape (2,)."""
    optimizer = _optax(program, rates)

    def step(index: Array, state: tuple) -> tuple:
        parameters, optimizer_state, mean, tables, totals = state
        batch, factor = _batch(rows, steps.batches[index]), steps.factors[index]
        reads = _reads(program, batch.x, rows.sparse, steps, index, rates)
        vectors = {name: reads[name].read(table) for name, table in tables.items()}

        def objective(parameters: Weights, vectors: Weights = vectors) -> tuple[Array, Array]:
            sums = _batch_totals(program, {**parameters, **vectors}, batch, steps, index, rates)
            return sums[0] / steps.mean_batch, sums

        differentiated = jax.value_and_grad(objective, (0, 1), has_aux=True)
        (value, sums), (gradient, slopes) = differentiated(parameters, vectors)
        # A few Optax optimizers, such as those with a line search, ask for more than a gradient.
        extras = {"value": value, "grad": gradient, "value_fn": lambda p: objective(p)[0]}
        change, optimizer_state = optimizer.update(gradient, optimizer_state, parameters, **extras)
        parameters = jax.tree.map(lambda p, c: p + factor * c, parameters, change)
        if program.averages:
            mean = jax.tree.map(lambda m, p: m + steps.pulls[index] * (p - m), mean, parameters)
        rate = rates.table_rate * factor**TABLE_SCHEDULE
        tables = {n: reads[n].update(tables[n], steps.mean_batch * slopes[n], rate) for n in tables}
        return parameters, optimizer_state, mean, tables, totals + sums

    # A scan whose length is an argument: visits of any length share one compiled program.
    start = (*carry, tables, jnp.zeros(2, program.dtype))
    *changed, tables, totals = jax.lax.fori_loop(0, steps.count, step, start)
    return tables, Carry(*changed), totals


def forward(program: Program, parameters: Weights, x: Array) -> Array:
    """Return the logits of `looked_up` rows, of shape (n_rows, n_outputs)."""
    return program.architecture.logits(parameters, x)


def begin(program: Program, parameters: Weights, rates: Rates) -> optax.OptState:
    """Return the optimizer's first state."""
    return _optax(program, rates).init(parameters)


def _batch(rows: Padded, positions: Array) -> Padded:
    # Padding repeats a real row with no weight; a made-up row might give a user's loss a NaN.
    real = jnp.maximum(positions, 0)
    x, y, weight = (part.at[real].get(mode="promise_in_bounds") for part in rows[:3])
    return Padded(x, y, jnp.where(positions >= 0, weight, 0))


def _reads(
    program: Program, x: Array, sparse: Segments | None, steps: Steps, index: Array, rates: Rates
) -> dict[str, IdReads | BagReads]:
    """Return what a step looks up in each table."""
    reads: dict[str, IdReads | BagReads] = {}
    for name, block in program.architecture.tables.items():
        if isinstance(block, Ids):
            reads[name] = IdReads(block, x)
        elif isinstance(block, Bag) and sparse:
            batch, seed = steps.batches[index], mixed(~steps.seeds[index])
            reads[name] = BagReads(block, sparse, batch, rates.sparse_dropout, seed, program.device)
    return reads


def _batch_totals(
    program: Program, parameters: Weights, batch: Padded, steps: Steps, index: Array, rates: Rates
) -> Array:
    (x, y, weight, _), seed = batch, steps.seeds[index]
    architecture = program.architecture
    if y.ndim == 1:
        y = jax.nn.one_hot(y, architecture.n_outputs, dtype=x.dtype)
    product = _weigh_on_cpu if program.device == "cpu" else weigh
    dropout = partial(_dropout, rates.dropout, seed) if program.drops else None
    logits = architecture.logits(parameters, x, dropout, product, partial(chance, ~seed))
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
    return jnp.where(chance(mixed(seed) + layer, x.shape, rate), 0, x * (1 / (1 - rate)))


def _optax(program: Program, rates: Rates) -> optax.GradientTransformationExtraArgs:
    optimizer = program.optimizer
    if isinstance(optimizer, type):
        parameters = program.architecture.parameters.items()
        groups = {name: group for name, (_, group) in parameters if group != "rows"}
        optimizer = program.optimizer.to_optax(groups, *rates.optimizer)
    return optax.with_extra_args_support(optimizer)
