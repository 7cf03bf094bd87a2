"""Labeled data as row-aligned partitions of a useful size."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

from dask.delayed import Delayed
from dask.sizeof import sizeof
from dask.utils import format_bytes

from daskmlp.data.blocks import as_block, count_rows, join
from daskmlp.data.chunks import Chunks, is_frame, is_lazy, lazy_chunks, memory_chunks, unwrap
from daskmlp.data.graphs import task
from daskmlp.data.scheduler import BASELINE_BYTES, PlanTooLargeError, Scheduler

# Sizes are fixed, not fitted to the cluster, so that the same seed gives the same model anywhere.
PARTITION_BYTES = 32_000_000
PARTITION_ROWS = 131_072
MAX_COLUMNS = 200_000
# A task holds its input, its output and a working copy.
COPIES_IN_FLIGHT = 3


class NoRowsError(ValueError):
    """The data is empty."""


@dataclass(frozen=True)
class Origin:
    """Where a partition's rows stand in the user's data, for error messages."""

    first_row: int
    first_chunk: int
    chunk_starts: tuple[int, ...]

    def of(self, row: int) -> str:
        """Name the place of one of the partition's rows."""
        row += self.first_row
        return f"row {row} (chunk {self.first_chunk + bisect_right(self.chunk_starts, row) - 1})"


@dataclass(frozen=True)
class Partitions:
    """Lazy, non-empty blocks of rows.

    Attributes
    ----------
    blocks : list of Delayed
        Each computes to a `Block`.
    rows : list of int
        Rows in each block.
    row_bytes : int
        About how much memory a dense row takes.
    origins : list of Origin
        Where each block came from; empty once rows have been moved.
    weights : list of Delayed
        The sample weights as they were given, to be read without the features.
    """

    blocks: list[Delayed]
    rows: list[int]
    row_bytes: int
    origins: Sequence[Origin] = ()
    weights: Sequence[Delayed] = ()

    def __len__(self) -> int:
        return len(self.blocks)

    @property
    def total_rows(self) -> int:
        """Rows in all blocks."""
        return sum(self.rows)

    @property
    def nbytes(self) -> int:
        """About how much memory all blocks take."""
        return self.total_rows * self.row_bytes

    def map(self, name: str, function: Callable[..., Any], *shared: Delayed) -> Partitions:
        """Apply ``function(block, *shared)``, which keeps the rows, to each block."""
        return replace(self, blocks=[task(name, function, block, *shared) for block in self.blocks])

    def checked(self, check: Callable[..., Any]) -> Partitions:
        """Pass each block through ``check(block, origin=...)``, which can name a bad row."""
        pairs = zip(self.blocks, self.origins, strict=True)
        return replace(self, blocks=[task("check", check, b, origin=o) for b, o in pairs])


def partition(
    scheduler: Scheduler,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    resize: bool = True,
    min_rows: int = 1,
    stage: bool = True,
) -> Partitions:
    """Align features, targets and weights, however they are chunked.

    Parameters
    ----------
    scheduler : Scheduler
        Measures unknown chunk sizes, and keeps chunks that are costly to compute.
    X : array-like, sparse matrix or data frame of shape (n_rows, ...)
        Dask, Zarr, xarray, NumPy, SciPy or pandas.
    y : array-like of shape (n_rows,) or (n_rows, n_targets), optional
        Targets.
    sample_weight : array-like of shape (n_rows,), optional
        Weights.
    resize : bool
        Whether to join small chunks of a lazy `X` and split large ones.
    min_rows : int
        Resizing aims at no fewer rows than this.
    stage : bool
        Whether to keep costly chunks even if their sizes are known. One pass gains nothing.
    """
    inputs = check_inputs(*(unwrap(values, resize) for values in (X, y, sample_weight)))
    row_bytes = sum(_row_bytes(value) for value in inputs.values())
    remote = scheduler.resources.remote

    lazy = lazy_chunks({name: value for name, value in inputs.items() if is_lazy(value)}, remote)
    for name, chunks in lazy.items():
        largest = max(chunks.rows or [0]) * _row_bytes(inputs[name])
        check_memory(scheduler, largest, f"A chunk of {name}")
    if stage or any(chunks.rows is None for chunks in lazy.values()):
        lazy = _measured(scheduler, _staged(scheduler, lazy))
    total = _agreed_rows(
        {n: sum(lazy[n].rows or []) if n in lazy else count_rows(v) for n, v in inputs.items()}
    )

    chunk_rows = (lazy["X"].rows or []) if "X" in lazy else [total]
    rows = [count for count in chunk_rows if count]
    if resize or "X" not in lazy:
        rows = _useful_sizes(rows, max(min_rows, partition_rows(row_bytes)))

    aligned = {}
    for name, value in inputs.items():
        if name in lazy:
            # Reading a huge chunk again for each of its slices would take quadratic time.
            sliced = max(lazy[name].rows or []) > 4 * max(rows)
            aligned[name] = replace(lazy[name].realigned(rows), costly=sliced)
        else:
            aligned[name] = memory_chunks(value, rows, remote)
    aligned = _staged(scheduler, aligned)
    columns = zip(*(chunks.values for chunks in aligned.values()), strict=True)
    blocks = [task("partition", _assemble, *parts, names=tuple(aligned)) for parts in columns]
    weights = aligned["sample_weight"].values if "sample_weight" in aligned else []
    return Partitions(blocks, rows, row_bytes, _origins(rows, chunk_rows), weights)


def gathered(blocks: Sequence[Delayed], rows: Sequence[int], row_bytes: int) -> Partitions:
    """Join small blocks, of the given lengths, into partitions of a useful size."""
    groups: list[list[Delayed]] = []
    sizes: list[int] = []
    for block, count in zip(blocks, rows, strict=True):
        if count:
            if not sizes or sizes[-1] + count > partition_rows(row_bytes):
                groups.append([])
                sizes.append(0)
            groups[-1].append(block)
            sizes[-1] += count
    return Partitions([task("gather", join, *group) for group in groups], sizes, row_bytes)


def partition_rows(row_bytes: int) -> int:
    """Return how many rows make a partition of a useful size."""
    return max(1, min(PARTITION_ROWS, PARTITION_BYTES // row_bytes))


def check_memory(
    scheduler: Scheduler, size: int, what: str, fix: str = "store the data in smaller chunks"
) -> None:
    """Refuse work whose tasks each handle `size` bytes, if no worker could run them."""
    resources = scheduler.resources
    needed = BASELINE_BYTES + size * COPIES_IN_FLIGHT
    if size > PARTITION_BYTES and needed > resources.memory_limit:
        raise PlanTooLargeError(
            f"{what} takes {format_bytes(size)}, so a worker needs {format_bytes(needed)}, but "
            f"the memory limit is {format_bytes(resources.memory_limit)}. Raise the limit, or "
            f"{fix}."
        )


def _assemble(*parts: Any, names: tuple[str, ...]) -> Any:
    found = dict(zip(names, parts, strict=True))
    return as_block(found["X"], found.get("y"), found.get("sample_weight"))


def _row_bytes(values: Any) -> int:
    if is_frame(values):
        return 8 * max(1, len(values.columns))
    itemsize = max(4, getattr(values.dtype, "itemsize", 8))
    return itemsize * (math.prod(values.shape[1:]) if values.ndim > 1 else 1)


def check_inputs(X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
    """Check all that shapes tell without computing anything; return the given inputs by name."""
    given = {"X": X, "y": y, "sample_weight": sample_weight}
    inputs = {name: values for name, values in given.items() if values is not None}
    if X.ndim < 2:
        raise ValueError(
            f"X must have shape (n_rows, n_features), but it has {X.ndim} dimension(s). "
            "Reshape your data with X.reshape(-1, 1) if it is a single feature."
        )
    width = len(X.columns) if is_frame(X) else math.prod(X.shape[1:])
    if not 0 < width <= MAX_COLUMNS:
        raise ValueError(f"X has {width} columns; daskmlp takes from 1 to {MAX_COLUMNS:,}.")
    if "y" in inputs and inputs["y"].ndim not in (1, 2):
        raise ValueError(
            "y must hold the targets themselves, in shape (n_rows,) or (n_rows, n_targets)."
        )
    if "sample_weight" in inputs and inputs["sample_weight"].ndim != 1:
        raise ValueError("sample_weight must have shape (n_rows,), one weight for each row.")
    known = {
        name: v.shape[0] for name, v in inputs.items() if hasattr(v, "chunks") or not is_lazy(v)
    }
    _agreed_rows({name: rows for name, rows in known.items() if not math.isnan(rows)})
    return inputs


def _agreed_rows(totals: dict[str, int]) -> int:
    """Return the number of rows that the inputs agree on."""
    if len(set(totals.values())) > 1:
        found = ", ".join(f"{name} has {total:,}" for name, total in totals.items())
        raise ValueError(f"The inputs have different numbers of rows: {found}.")
    if totals.get("X") == 0:
        raise NoRowsError("X has no rows; at least one is needed.")
    return totals.get("X", 0)


def _staged(scheduler: Scheduler, inputs: dict[str, Chunks]) -> dict[str, Chunks]:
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


def _size(*values: Any) -> int:
    return int(sum(map(sizeof, values)))


def _measured(scheduler: Scheduler, inputs: dict[str, Chunks]) -> dict[str, Chunks]:
    unknown = {name: chunks for name, chunks in inputs.items() if chunks.rows is None}
    if not unknown:
        return inputs
    counts = [task("count", count_rows, v) for chunks in unknown.values() for v in chunks.values]
    found = iter(list(scheduler.stream(counts)))
    return inputs | {
        name: replace(chunks, rows=[next(found) for _ in chunks.values])
        for name, chunks in unknown.items()
    }


def _useful_sizes(rows: list[int], target: int) -> list[int]:
    """Join runs of small chunks up to `target` rows, and split those well past it evenly."""
    sizes: list[int] = []
    for count in rows:
        if sizes and sizes[-1] + count <= target:
            sizes[-1] += count
        else:
            parts = max(1, round(count / target))
            sizes.extend(count // parts + (i < count % parts) for i in range(parts))
    return sizes


def _origins(rows: list[int], chunk_rows: list[int]) -> list[Origin]:
    starts = [0, *accumulate(chunk_rows[:-1])]
    origins = []
    for start, stop in pairwise([0, *accumulate(rows)]):
        first = bisect_right(starts, start) - 1
        origins.append(Origin(start, first, tuple(starts[first : bisect_right(starts, stop)])))
    return origins
