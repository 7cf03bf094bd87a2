"""Between the flat `State` that travels and the named arrays that kernels take.

This is done in NumPy, where a slice is free. Inside a kernel, each would add to the compiling.
"""

from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from daskmlp.training import kernels
from daskmlp.training.compiled import call, on_device
from daskmlp.training.learner import Learner
from daskmlp.training.updates import State


def unpack(learner: Learner, state: State) -> kernels.Carry:
    """Name a state's arrays, and start the optimizer if it has no state yet."""
    parameters = learner.architecture.unflatten(state.parameters)
    if state.moments is None:
        return kernels.Carry(parameters, call(kernels.begin, learner, parameters))
    shapes, structure = _layout(learner)
    leaves, counters, start = [], iter(state.counters), 0
    for leaf in shapes:
        if _is_float(leaf):
            values = state.moments[start : start + leaf.size]
            leaves.append(values.reshape(leaf.shape).astype(leaf.dtype, copy=False))
            start += leaf.size
        else:
            counter: Any = next(counters)
            leaves.append(jax.random.wrap_key_data(counter) if _is_key(leaf) else counter)
    return kernels.Carry(parameters, jax.tree.unflatten(structure, leaves))


def pack(learner: Learner, carry: kernels.Carry) -> State:
    """Undo `unpack`."""
    leaves = jax.tree.leaves(carry.optimizer_state)
    moments = [np.asarray(leaf, learner.dtype).ravel() for leaf in leaves if _is_float(leaf)]
    others = [leaf for leaf in leaves if not _is_float(leaf)]
    return State(
        learner.architecture.flatten({name: np.asarray(a) for name, a in carry.parameters.items()}),
        np.concatenate([np.zeros(0, learner.dtype), *moments]),
        tuple(np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for leaf in others),
    )


@lru_cache(maxsize=32)
def _layout(learner: Learner) -> tuple[list[Any], Any]:
    shapes = learner.architecture.shapes
    parameters = {name: jax.ShapeDtypeStruct(shapes[name], learner.dtype) for name in shapes}
    with on_device(learner.device, learner.dtype):
        return jax.tree.flatten(jax.eval_shape(partial(kernels.begin, learner), parameters))


def _is_float(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, np.floating)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
