"""Bringing the chunks of several inputs to the same, known lengths."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from daskmlp.data.rows import count_rows, join
from daskmlp.execution.chunks import Chunks
from daskmlp.execution.graphs import constant, task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.sparse import SparseFrame
from daskmlp.model.tables import Matrix, is_sparse, take


def realigned(chunks: Chunks, rows: Sequence[int]) -> Chunks:
    """Cut and join measured chunks so that they have the given, non-zero lengths."""
    assert chunks.rows is not None
    starts = [0, *accumulate(chunks.rows)]
    values, index = [], 0
    for start, stop in pairwise([0, *accumulate(rows)]):
        parts = []
        while start < stop:
            while starts[index + 1] <= start:
                index += 1
            end = min(stop, starts[index + 1])
            part = chunks.values[index]
            if end - start < chunks.rows[index]:
                part = task("cut", _cut, part, start=start - starts[index], count=end - start)
            parts.append(part)
            start = end
        values.append(parts[0] if len(parts) == 1 else task("join", join, *parts))
    # Reading a huge chunk again for each of its slices would take quadratic time.
    return Chunks(values, list(rows), costly=max(chunks.rows) > 4 * max(rows))


def cut_up(values: Matrix, rows: Sequence[int], remote: bool) -> Chunks:
    """Split data that is in memory into chunks of the given lengths."""
    bounds = pairwise([0, *accumulate(rows)])
    chunks = [constant("rows", take(values, slice(start, stop))) for start, stop in bounds]
    return Chunks(chunks, list(rows), costly=remote)


def staged(scheduler: Scheduler, inputs: dict[str, Chunks]) -> dict[str, Chunks]:
    """Compute the costly inputs once, together since they may share work, if there is room."""
    costly = {name: chunks for name, chunks in inputs.items() if chunks.costly}
    if not costly:
        return inputs
    # The first chunks show how much room all will take, and are not computed a second time.
    firsts = scheduler.keep([chunks.values[0] for chunks in costly.values()])
    count = max(len(chunks.values) for chunks in costly.values())
    if count > 1 and not scheduler.has_room(
        count * scheduler.compute(task("size", _size, *firsts))
    ):
        return inputs
    others = iter(scheduler.keep([v for chunks in costly.values() for v in chunks.values[1:]]))
    return inputs | {
        name: Chunks([first, *(next(others) for _ in chunks.values[1:])], chunks.rows, False)
        for first, (name, chunks) in zip(firsts, costly.items(), strict=True)
    }


def measured(scheduler: Scheduler, inputs: dict[str, Chunks]) -> dict[str, Chunks]:
    """Count the rows, and their bytes, in the chunks whose lengths are not known."""
    unknown = {name: chunks for name, chunks in inputs.items() if chunks.rows is None}
    if not unknown:
        return inputs
    counts = [task("count", _measure, v) for chunks in unknown.values() for v in chunks.values]
    found = iter(list(scheduler.stream(counts)))
    for name, chunks in unknown.items():
        rows, sizes = zip(*(next(found) for _ in chunks.values), strict=True)
        inputs = inputs | {name: replace(chunks, rows=list(rows), nbytes=sum(sizes))}
    return inputs


def real_bytes(values: Matrix) -> int:
    """Return the memory that a frame or sparse rows take. Dask's figure is a random estimate."""
    if isinstance(values, pd.DataFrame):
        return int(values.memory_usage(index=False, deep=True).sum())
    if isinstance(values, SparseFrame):
        return real_bytes(values.dense) + real_bytes(values.matrix)
    return 8 * values.nnz if is_sparse(values) else getattr(values, "nbytes", 0)


def _measure(chunk: Matrix) -> tuple[int, int]:
    return count_rows(chunk), real_bytes(chunk)


def _size(*values: Matrix) -> int:
    return int(sum(map(sizeof, values)))


def _cut(chunk: Matrix, start: int, count: int) -> Matrix:
    # A copy, since a view would keep the whole chunk in memory.
    return take(chunk, np.arange(start, start + count))
