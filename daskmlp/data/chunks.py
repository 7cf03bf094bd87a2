"""One input of any type, seen as a sequence of row chunks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.base import collections_to_expr
from dask.core import flatten
from dask.delayed import Delayed
from dask.optimization import cull
from dask.utils import key_split

from daskmlp.data.blocks import dense, join, take
from daskmlp.data.graphs import constant, task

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


@dataclass(frozen=True)
class Chunks:
    """The row chunks of a lazy input.

    Attributes
    ----------
    values : list of Delayed
        Each holds only the graph that it needs, so using one costs the same among 20,000.
    rows : list of int or None
        Rows in each chunk, if known.
    costly : bool
        Whether computing a chunk again is worth avoiding.
    """

    values: list[Delayed]
    rows: list[int] | None
    costly: bool

    def realigned(self, rows: Sequence[int]) -> Chunks:
        """Cut and join the chunks so that they have the given, non-zero lengths."""
        assert self.rows is not None
        starts = [0, *accumulate(self.rows)]
        values, index = [], 0
        for start, stop in pairwise([0, *accumulate(rows)]):
            parts = []
            while start < stop:
                while starts[index + 1] <= start:
                    index += 1
                end = min(stop, starts[index + 1])
                part = self.values[index]
                if end - start < self.rows[index]:
                    part = task("cut", _cut, part, start=start - starts[index], count=end - start)
                parts.append(part)
                start = end
            values.append(parts[0] if len(parts) == 1 else task("join", join, *parts))
        return replace(self, values=values, rows=list(rows))


def unwrap(values: Any, merge: bool = True) -> Any:
    """Reduce the many array types to Dask collections, frames, sparse and NumPy arrays.

    Parameters
    ----------
    values : array-like
        Anything that a user may pass as data.
    merge : bool
        Whether the small chunks of a Zarr array may be read together.
    """
    library = type(values).__module__.partition(".")[0]
    if library == "zarr":
        from daskmlp.data.files.zarr_arrays import open_zarr_array

        return open_zarr_array(values, merge=merge)
    if library == "xarray":
        return values.data
    if values is None or is_lazy(values) or isinstance(values, pd.DataFrame | pd.Series):
        return values
    return values.tocsr() if hasattr(values, "tocsr") else dense(values)


def is_lazy(values: Any) -> bool:
    """Tell whether values are a Dask array or data frame."""
    return dask.is_dask_collection(values)


def is_frame(values: Any) -> bool:
    """Tell whether values are a pandas or Dask data frame."""
    return hasattr(values, "columns") and values.ndim == 2


def whole_rows(array: Any) -> Any:
    """Join the chunks of a Dask array along every axis but the first."""
    if all(len(sizes) == 1 for sizes in array.chunks[1:]):
        return array
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1), method="tasks")


def lazy_chunks(inputs: Mapping[str, Any], remote: bool = False) -> dict[str, Chunks]:
    """Split Dask arrays and data frames into row chunks, keeping the same rows side by side.

    Optimised apart, the X and y of one merged or sorted frame would each get a shuffle of their
    own. Dask's shuffle through disk also orders rows differently on every run.
    """
    chunks = {name: _array_chunks(v, remote) for name, v in inputs.items() if hasattr(v, "chunks")}
    if frames := {name: values for name, values in inputs.items() if name not in chunks}:
        with dask.config.set({} if remote else {"dataframe.shuffle.method": "tasks"}):
            # Fusing would give each frame its own copy of the read that they share.
            together = collections_to_expr(list(frames.values())).optimize(fuse=False)
            graph = together.__dask_graph__()
        for name, keys in zip(frames, together.__dask_keys__(), strict=True):
            chunks[name] = Chunks(_separate(graph, keys), rows=None, costly=True)
    firsts = [key for part in chunks.values() for key in part.values[0].dask]
    if len(chunks) > 1 and "zpartd" in map(key_split, firsts):
        raise ValueError(
            "The data went through Dask's disk shuffle, which would not keep each row with its "
            "label. Pass the data frames themselves, not .values, or persist() the frame first."
        )
    return {name: chunks[name] for name in inputs}


def _array_chunks(array: Any, remote: bool) -> Chunks:
    layers = {key_split(name) for name in array.dask.layers}
    computed = {name for name in layers - _CHEAP_LAYERS if "from-zarr" not in name}
    # An "array" layer carries its data, which a cluster should be sent only once.
    costly = bool(computed) or (remote and "array" in layers)
    array = whole_rows(array)
    rows = None if np.isnan(array.shape[0]) else list(array.chunks[0])
    return Chunks(_separate(dict(array.__dask_graph__()), array.__dask_keys__()), rows, costly)


def _separate(graph: dict, keys: list) -> list[Delayed]:
    return [Delayed(key, cull(graph, [key])[0]) for key in flatten(keys)]


def memory_chunks(values: Any, rows: Sequence[int], remote: bool) -> Chunks:
    """Split data that is in memory into chunks of the given lengths."""
    bounds = pairwise([0, *accumulate(rows)])
    chunks = [constant("rows", take(values, slice(start, stop))) for start, stop in bounds]
    return Chunks(chunks, list(rows), costly=remote)


def _cut(chunk: Any, start: int, count: int) -> Any:
    # A copy, since a view would keep the whole chunk in memory.
    return take(chunk, np.arange(start, start + count))
