"""Small pieces for building ``dask.delayed`` graphs."""

import itertools
import secrets
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from dask import delayed
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.typing import Key

FAN_IN = 4

_numbers = itertools.count(16**10 - 1, -1)


def task(name: str, function: Callable, /, *inputs: Delayed, **constants: object) -> Delayed:
    """Delay ``function(*inputs, **constants)`` under a name that reads well on the dashboard.

    Dask neither searches the constants for collections nor takes their strings for keys.
    """
    return delayed(partial(function, **constants), name=name)(*inputs, dask_key_name=_key(name))


def constant(name: str, value: object) -> Delayed:
    """Put a value into a graph once, however many tasks use it."""
    return task(name, _identity, value=value)


def tree(name: str, combine: Callable, values: Sequence[Delayed]) -> Delayed:
    """Reduce values with ``combine(*few)``, in a tree of fixed shape and order."""
    return task(name, combine, *branches(name, combine, values))


def branches(name: str, combine: Callable, values: Sequence[Delayed]) -> list[Delayed]:
    """Build all of a reduction tree but its root, and return the root's few inputs."""
    level = list(values)
    while len(level) > FAN_IN:
        level = [task(name, combine, *level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return level


def add(*values: np.ndarray | float) -> np.ndarray | float:
    """Add numbers or arrays; the `combine` of a `tree` that sums."""
    return sum(values)


def merged_graph(values: Iterable[Delayed]) -> dict:
    """Return the tasks behind several delayed values as one dictionary."""
    layers: dict = {}
    for value in values:
        graph = value.__dask_graph__()
        layers.update(graph.layers if isinstance(graph, HighLevelGraph) else {id(graph): graph})
    # Many values may share one dictionary, each in a layer of its own.
    distinct = {id(getattr(layer, "mapping", layer)): layer for layer in layers.values()}
    return {key: node for layer in distinct.values() for key, node in layer.items()}


def task_names(keys: Iterable[Key]) -> set[str]:
    """Return the names in some keys, without the numbers of their chunks."""
    return {str(key[0] if isinstance(key, tuple) else key) for key in keys}


def _identity(value: object) -> object:
    return value


def _key(name: str) -> str:
    # Dask runs the highest key first on a tie, and files are read fastest from start to end.
    return f"{name}-{next(_numbers):010x}{secrets.token_hex(11)}"
