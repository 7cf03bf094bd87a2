"""Labeled data as row-aligned partitions of a useful size."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from dask.delayed import Delayed

from daskmlp.data.alignment import cut_up, measured, real_bytes, realigned, staged
from daskmlp.data.inputs import Inputs, agreed_rows
from daskmlp.data.pairing import check_pairing
from daskmlp.data.rows import Rows, check_indexes, count_rows, join_rows
from daskmlp.execution import sizes
from daskmlp.execution.chunks import lazy_chunks
from daskmlp.execution.graphs import task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.schema import Schema
from daskmlp.model.tables import Data, Matrix, flattened, is_frame, is_lazy

# Rows of so many times the size of as many numbers hold long text.
HEAVY_TEXT = 16


@dataclass(frozen=True)
class Layout:
    """How rows are cut into partitions: the size that is aimed at, and the lengths if known.

    With `weighs_text`, long text counts at its real size.
    """

    partition_bytes: int = field(default_factory=lambda: sizes.PARTITION_BYTES)
    rows: Sequence[int] = ()
    weighs_text: bool = True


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
    """Lazy, non-empty partitions.

    Attributes
    ----------
    parts : list of Delayed
        Each computes to `Rows`.
    rows : list of int
        The length of each.
    row_bytes : int
        About how much memory a dense row takes.
    origins : list of Origin
        Where each came from; empty once rows have been moved.
    weights : list of Delayed
        The sample weights as they were given, to be read without the features.
    partition_bytes : int
        The size that was aimed at.
    """

    parts: list[Delayed]
    rows: list[int]
    row_bytes: int
    origins: Sequence[Origin] = ()
    weights: Sequence[Delayed] = ()
    partition_bytes: int = field(default_factory=lambda: sizes.PARTITION_BYTES)

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def total_rows(self) -> int:
        """Rows in all partitions."""
        return sum(self.rows)

    @property
    def nbytes(self) -> int:
        """About how much memory all partitions take."""
        return self.total_rows * self.row_bytes

    @property
    def useful_rows(self) -> int:
        """How many such rows make a partition of a useful size."""
        return _useful_rows(self.row_bytes, self.partition_bytes)

    def map(self, name: str, function: Callable[..., Rows], *shared: Delayed) -> Partitions:
        """Apply ``function(rows, *shared)``, which keeps their number, to each partition."""
        return replace(self, parts=[task(name, function, part, *shared) for part in self.parts])

    def checked(self, check: Callable[..., Rows]) -> Partitions:
        """Pass each partition through ``check(rows, origin=...)``, which can name a bad row."""
        pairs = zip(self.parts, self.origins, strict=True)
        return replace(self, parts=[task("check", check, p, origin=o) for p, o in pairs])

    def gathered(self, parts: Sequence[Delayed], rows: Sequence[int]) -> Partitions:
        """Join small selections from these partitions, of the given lengths, into useful sizes."""
        groups: list[list[Delayed]] = []
        lengths: list[int] = []
        for part, count in zip(parts, rows, strict=True):
            if count:
                if not lengths or lengths[-1] + count > self.useful_rows:
                    groups.append([])
                    lengths.append(0)
                groups[-1].append(part)
                lengths[-1] += count
        joined = [task("gather", join_rows, *group) for group in groups]
        return Partitions(joined, lengths, self.row_bytes)


def partition(
    scheduler: Scheduler,
    inputs: Inputs,
    layout: Layout | None = None,
    schema: Schema | None = None,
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
    inputs : Inputs
        The rows, in any form.
    layout : Layout, optional
        How the same rows were cut before.
    schema : Schema, optional
        Tells of vectors, and of columns that stay sparse.
    resize : bool
        Whether to join small chunks of a lazy `X` and split large ones.
    min_rows : int
        Resizing aims at no fewer rows than this.
    stage : bool
        Whether to keep costly chunks even if their sizes are known. One pass gains nothing.
    """
    is_sparse = bool(schema and schema.n_sparse)
    given, layout = inputs.unwrapped(resize).checked(is_sparse), layout or Layout()
    widths = {name: _row_bytes(values) for name, values in given.items()}
    if schema and (is_sparse or schema.vectors):
        widths["X"] = 8 * len(schema.dense_names) + 4 * len(schema.number_names) + 4
    row_bytes, remote = sum(widths.values()), scheduler.resources.remote

    lazy = lazy_chunks({name: values for name, values in given.items() if is_lazy(values)}, remote)
    check_pairing(scheduler, given, lazy)
    for name, chunks in lazy.items():
        scheduler.check_memory(max(chunks.rows or [0]) * widths[name], f"A chunk of {name}")
    if is_sparse and "X" in lazy:
        lazy["X"] = replace(lazy["X"], rows=None)  # Only counting tells what its chunks take.
    elif is_sparse:
        for other in given.values():
            check_indexes(given["X"], other)
        given["X"] = flattened(given["X"])
    if stage or any(chunks.rows is None for chunks in lazy.values()):
        lazy = measured(scheduler, staged(scheduler, lazy))
    total = agreed_rows(
        {n: sum(lazy[n].rows or []) if n in lazy else count_rows(v) for n, v in given.items()}
    )

    if is_sparse or (layout.weighs_text and is_frame(given["X"])):
        size = lazy["X"].nbytes if "X" in lazy else real_bytes(given["X"])
        if is_sparse:
            row_bytes += size // total
        # Ordinary text is left out, so that the same rows are cut alike however they are held.
        elif size > HEAVY_TEXT * row_bytes * total:
            row_bytes = size // total

    chunk_rows = (lazy["X"].rows or []) if "X" in lazy else [total]
    rows = [count for count in chunk_rows if count]
    if sum(layout.rows) == total:
        rows = list(layout.rows)
    elif resize or "X" not in lazy:
        rows = _useful_sizes(rows, max(min_rows, _useful_rows(row_bytes, layout.partition_bytes)))

    aligned = {
        name: realigned(lazy[name], rows) if name in lazy else cut_up(values, rows, remote)
        for name, values in given.items()
    }
    aligned = staged(scheduler, aligned)
    columns = zip(*(chunks.values for chunks in aligned.values()), strict=True)
    parts = [task("partition", _assemble, *chunks, names=tuple(aligned)) for chunks in columns]
    weights = aligned["sample_weight"].values if "sample_weight" in aligned else []
    origins = _origins(rows, chunk_rows)
    return Partitions(parts, rows, row_bytes, origins, weights, layout.partition_bytes)


def _assemble(*chunks: Matrix, names: tuple[str, ...]) -> Rows:
    return Rows.of(*Inputs(**dict(zip(names, chunks, strict=True))))


def _row_bytes(values: Data) -> int:
    if is_frame(values):
        return 8 * max(1, len(values.columns))
    itemsize = max(4, getattr(values.dtype, "itemsize", 8))
    return itemsize * (math.prod(values.shape[1:]) if values.ndim > 1 else 1)


def _useful_rows(row_bytes: int, partition_bytes: int) -> int:
    return max(1, min(sizes.PARTITION_ROWS, partition_bytes // row_bytes))


def _useful_sizes(rows: list[int], target: int) -> list[int]:
    """Join runs of small chunks up to `target` rows, and split those well past it evenly."""
    lengths: list[int] = []
    for count in rows:
        if lengths and lengths[-1] + count <= target:
            lengths[-1] += count
        else:
            parts = max(1, round(count / target))
            lengths.extend(count // parts + (i < count % parts) for i in range(parts))
    return lengths


def _origins(rows: list[int], chunk_rows: list[int]) -> list[Origin]:
    starts = [0, *accumulate(chunk_rows[:-1])]
    origins = []
    for start, stop in pairwise([0, *accumulate(rows)]):
        first = bisect_right(starts, start) - 1
        origins.append(Origin(start, first, tuple(starts[first : bisect_right(starts, stop)])))
    return origins
