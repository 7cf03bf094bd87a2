"""A full shuffle of rows between partitions, in bounded memory.

A small group of partitions exchanges rows all to all. More partitions take several rounds,
as in a radix sort, so the number of tasks grows as n log n. Results are ordinary Dask values:
they spill to each worker's own disk, need no shared file system, are recomputed when a worker
is lost, and vanish with their last handle.
"""

from __future__ import annotations

import math

import numpy as np
from dask.delayed import Delayed
from dask.utils import format_bytes

from daskmlp.data.partitions import Partitions
from daskmlp.data.rows import Rows, join_rows
from daskmlp.execution.graphs import task
from daskmlp.execution.scheduler import PlanTooLargeError, Scheduler

MAX_GROUP = 24

_Part = tuple[Delayed, int]


def shuffled(
    data: Partitions, scheduler: Scheduler, seed: int, size: int | None = None
) -> Partitions:
    """Return the same rows in a seeded random order, in partitions of about equal size.

    Parameters
    ----------
    data : Partitions
        The rows.
    scheduler : Scheduler
        Keeps the result until its handles are dropped.
    seed : int
        Fixes the order.
    size : int, optional
        Bytes that the rows really take, where that is not ``data.nbytes``.
    """
    # One round's input is released as its output is made, a group at a time.
    needed = int(1.25 * (size or data.nbytes))
    if not scheduler.has_room(needed):
        raise PlanTooLargeError(
            f"Shuffling the rows needs {format_bytes(needed)} of scratch space, but only "
            f"{format_bytes(scheduler.free_scratch_bytes())} is free. Point Dask's "
            "temporary-directory setting (DASK_TEMPORARY_DIRECTORY) at a larger disk."
        )
    parts = list(zip(data.parts, data.rows, strict=True))
    parts = _shuffle(parts, scheduler, np.random.default_rng(seed))
    return Partitions([value for value, _ in parts], [rows for _, rows in parts], data.row_bytes)


def _shuffle(parts: list[_Part], scheduler: Scheduler, rng: np.random.Generator) -> list[_Part]:
    """Shuffle partitions, emptying the list as they are used so that their space is freed."""
    if len(parts) <= MAX_GROUP:
        return _exchange(parts, len(parts), scheduler, rng)
    rounds = math.ceil(math.log(len(parts), MAX_GROUP))
    width = math.ceil(len(parts) ** (1 / rounds))
    # Each bucket gets one partition from every group, so it is a fair sample of all rows.
    buckets: list[list[_Part]] = [[] for _ in range(width)]
    for groups_left in range(math.ceil(len(parts) / width), 0, -1):
        group = [parts.pop(0) for _ in range(len(parts) // groups_left)]
        for bucket, part in zip(buckets, _exchange(group, width, scheduler, rng), strict=False):
            bucket.append(part)
    return [part for bucket in buckets if bucket for part in _shuffle(bucket, scheduler, rng)]


def _exchange(
    parts: list[_Part], width: int, scheduler: Scheduler, rng: np.random.Generator
) -> list[_Part]:
    """Spread the rows of a few partitions evenly over `width` new ones."""
    total = sum(rows for _, rows in parts)
    width = min(width, total)
    scattered, rows_before = [], 0
    while parts:
        value, rows = parts.pop(0)
        how = {"width": width, "rows_before": rows_before, "seed": task_seed(rng)}
        scattered.append(task("shuffle-scatter", _scatter, value, **how))
        rows_before += rows
    outputs = []
    for index in range(width):
        shards = [task("shuffle-shard", _pick, some, index=index) for some in scattered]
        outputs.append(task("shuffle-mix", _mix, *shards, seed=task_seed(rng)))
    kept = scheduler.keep(outputs)
    scheduler.wait(kept)
    return [(value, len(range(index, total, width))) for index, value in enumerate(kept)]


def task_seed(rng: np.random.Generator) -> int:
    """Draw a seed on the driver, so that a task gives the same result however often it runs."""
    return int(rng.integers(1 << 62))


def _scatter(rows: Rows, width: int, rows_before: int, seed: int) -> list[Rows]:
    """Cut rows into a shard for each output, taking turns from where the partition before ended."""
    order = np.random.default_rng(seed).permutation(len(rows))
    return [rows.take(order[(index - rows_before) % width :: width]) for index in range(width)]


def _pick(shards: list[Rows], index: int) -> Rows:
    return shards[index]


def _mix(*shards: Rows, seed: int) -> Rows:
    rows = join_rows(*shards)
    return rows.take(np.random.default_rng(seed).permutation(len(rows)))
