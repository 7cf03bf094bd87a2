"""Between the flat `State` that travels and the named arrays that kernels take.

This is done in NumPy, where a slice is free. Inside a kernel, each would add to the compiling.
"""

from functools import lru_cache, partial

import jax
import numpy as np

from daskmlp.execution.compiling import on_device
from daskmlp.model.activations import Array
from daskmlp.model.blocks import Weights
from daskmlp.training import kernels
from daskmlp.training.compiled import call
from daskmlp.training.program import Program, Rates
from daskmlp.training.updates import State


def unpack(program: Program, state: State, rates: Rates) -> kernels.Carry:
    """Name a state's arrays, and start the optimizer if it has no state yet."""
    named = partial(program.architecture.unflatten, tables=False)
    parameters, mean = named(state.parameters), named(state.result) if program.averages else None
    if state.moments is None:
        return kernels.Carry(parameters, call(kernels.begin, program, parameters, rates), mean)
    shapes, structure = _layout(program, len(rates.optimizer))
    leaves, counters, start = [], iter(state.counters), 0
    for leaf in shapes:
        if _is_float(leaf):
            values = state.moments[start : start + leaf.size]
            leaves.append(values.reshape(leaf.shape).astype(leaf.dtype, copy=False))
            start += leaf.size
        else:
            counter: Array = next(counters)
            leaves.append(jax.random.wrap_key_data(counter) if _is_key(leaf) else counter)
    return kernels.Carry(parameters, jax.tree.unflatten(structure, leaves), mean)


def own_tables(program: Program, state: State) -> kernels.Tables:
    """Return a copy of a state's tables on the device, which the steps may then change in place."""
    with on_device(program.device, program.dtype):
        return jax.device_put(state.tables, may_alias=False)


def pack(program: Program, carry: kernels.Carry, tables: kernels.Tables) -> State:
    """Undo `unpack` and `own_tables`."""
    leaves = jax.tree.leaves(carry.optimizer_state)
    moments = [np.asarray(leaf, program.dtype).ravel() for leaf in leaves if _is_float(leaf)]
    others = [leaf for leaf in leaves if not _is_float(leaf)]

    def flat(weights: Weights) -> np.ndarray:
        return program.architecture.flatten(jax.tree.map(np.asarray, weights), tables=False)

    return State(
        flat(carry.parameters),
        np.concatenate([np.zeros(0, program.dtype), *moments]),
        tuple(np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for leaf in others),
        mean=flat(carry.mean) if carry.mean else None,
        tables=jax.tree.map(np.asarray, tables),
    )


@lru_cache(maxsize=32)
def _layout(program: Program, n_settings: int) -> tuple[list[Array], jax.tree_util.PyTreeDef]:
    architecture = program.architecture
    shapes = {n: shape for n, shape in architecture.shapes.items() if n not in architecture.tables}
    parameters = {name: jax.ShapeDtypeStruct(shapes[name], program.dtype) for name in shapes}
    rates = Rates(np.ones(n_settings, program.dtype), 0.0, 0.0, 0.0, 0.0)
    with on_device(program.device, program.dtype):
        return jax.tree.flatten(jax.eval_shape(partial(kernels.begin, program), parameters, rates))


def _is_float(leaf: Array) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, np.floating)


def _is_key(leaf: Array) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
