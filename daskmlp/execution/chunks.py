"""Dask's collections as lists of row chunks, and such lists as frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeGuard

import numpy as np
from dask.base import collections_to_expr, tokenize
from dask.core import flatten
from dask.delayed import Delayed
from dask.optimization import cull
from dask.utils import key_split

from daskmlp.execution.process import dask_setting

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd

    Frame = dd.DataFrame | dd.Series

# Array layers that cost no more to run again than reading a spilled copy would.
_CHEAP_LAYERS = {
    "add",
    "array",
    "astype",
    "concatenate",
    "getitem",
    "mul",
    "reshape",
    "sub",
    "truediv",
}
# How many times the whole graph the graphs of its chunks may add up to.
_SHARING = 8
# Dask's shuffle through disk orders rows differently on every run.
_repeatable_shuffles = dask_setting("dataframe.shuffle.method", "tasks")


@dataclass(frozen=True)
class Chunks:
    """The row chunks of a lazy input.

    Attributes
    ----------
    values : list of Delayed
        Each holds only the graph that it needs, so using one costs the same among 20,000. Chunks
        that need one another's work share a graph.
    rows : list of int or None
        Rows in each chunk, if known.
    costly : bool
        Whether computing a chunk again is worth avoiding.
    nbytes : int
        The memory that a frame's chunks take, once they are measured.
    """

    values: list[Delayed]
    rows: list[int] | None
    costly: bool
    nbytes: int = 0

    @property
    def are_entangled(self) -> bool:
        """Whether each chunk needs most of the work of all, so that they are best run together."""
        return len(self.values) > 1 and self.values[0].dask is self.values[1].dask


def frame_of(values: Sequence[Delayed], empty: pd.DataFrame) -> dd.DataFrame:
    """Return a Dask frame of some partitions."""
    import dask.dataframe as dd

    return made_of(dd.from_delayed(values, meta=empty, verify_meta=False), values)


def made_of(frame: dd.DataFrame, values: Sequence[Delayed]) -> dd.DataFrame:
    """Note a frame's partitions on it, so that `lazy_chunks` need not take it apart."""
    # The token tells whether the frame has been changed in place since.
    vars(frame)["_made_of"] = tokenize(frame), list(values)
    return frame


def lazy_chunks(inputs: Mapping[str, da.Array | Frame], remote: bool = False) -> dict[str, Chunks]:
    """Split Dask arrays and data frames into row chunks, keeping the same rows side by side."""
    chunks = {name: _array_chunks(v, remote) for name, v in inputs.items() if is_array(v)}
    frames: dict = {name: values for name, values in inputs.items() if name not in chunks}
    for name, values in zip(frames, _partitions(list(frames.values()), remote), strict=True):
        chunks[name] = Chunks(values, rows=None, costly=True)
    return {name: chunks[name] for name in inputs}


def is_own(values: object) -> bool:
    """Tell whether values are a frame that is still as `made_of` left it."""
    note = vars(values).get("_made_of")
    return note is not None and note[0] == tokenize(values)


def is_array(values: object) -> TypeGuard[da.Array]:
    """Tell a Dask array from a Dask frame, whose columns may have any attribute's name."""
    return hasattr(type(values), "numblocks")


def whole_rows(array: da.Array) -> da.Array:
    """Join the chunks of a Dask array along every axis but the first."""
    if all(len(sizes) == 1 for sizes in array.chunks[1:]):
        return array
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1), method="tasks")


def _array_chunks(array: da.Array, remote: bool) -> Chunks:
    layers = {key_split(name) for name in array.dask.layers}
    computed = {name for name in layers - _CHEAP_LAYERS if "from-zarr" not in name}
    # An "array" layer carries its data, which a cluster should be sent only once.
    costly = bool(computed) or (remote and "array" in layers)
    array = whole_rows(array)
    rows = None if np.isnan(array.shape[0]) else list(array.chunks[0])
    return Chunks(_separate(dict(array.__dask_graph__()), array.__dask_keys__()), rows, costly)


def _partitions(frames: Sequence[Frame], remote: bool) -> list[list[Delayed]]:
    if all(map(is_own, frames)):
        return [list(vars(frame)["_made_of"][1]) for frame in frames]
    # Optimised apart, as ``to_delayed`` would, the X and y of one merged or sorted frame would
    # each get a shuffle of their own. Fusing would copy the read that they share.
    with nullcontext() if remote else _repeatable_shuffles:
        together = collections_to_expr(list(frames)).optimize(fuse=False)
        graph = together.__dask_graph__()
    return [_separate(graph, keys) for keys in together.__dask_keys__()]


def _separate(graph: dict, keys: list) -> list[Delayed]:
    keys = list(flatten(keys))
    # Where each chunk needs all others, as in ``X - X.mean(0)``, a graph for each is quadratic.
    ends = max(len(cull(graph, [key])[0]) for key in (keys[0], keys[-1]))
    if ends * len(keys) > _SHARING * len(graph):
        shared = cull(graph, keys)[0]
        return [Delayed(key, shared) for key in keys]
    return [Delayed(key, cull(graph, [key])[0]) for key in keys]
