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

from daskmlp.data.blocks import Block, join, take
from daskmlp.data.graphs import task
from daskmlp.data.partitions import Partitions
from daskmlp.data.scheduler import PlanTooLargeError, Scheduler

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
    parts = list(zip(data.blocks, data.rows, strict=True))
    parts = _shuffle(parts, scheduler, np.random.default_rng(seed))
    return Partitions([block for block, _ in parts], [rows for _, rows in parts], data.row_bytes)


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
    """Deal the rows of a few partitions into `width` new ones, like cards."""
    total = sum(rows for _, rows in parts)
    width = min(width, total)
    hands, dealt = [], 0
    while parts:
        block, rows = parts.pop(0)
        hands.append(
            task("shuffle-deal", _deal, block, width=width, dealt=dealt, seed=task_seed(rng))
        )
        dealt += rows
    outputs = []
    for index in range(width):
        shards = [task("shuffle-shard", _pick, hand, index=index) for hand in hands]
        outputs.append(task("shuffle-mix", _mix, *shards, seed=task_seed(rng)))
    kept = scheduler.keep(outputs)
    scheduler.wait(kept)
    return [(block, len(range(index, total, width))) for index, block in enumerate(kept)]


def task_seed(rng: np.random.Generator) -> int:
    """Draw a seed on the driver, so that a task gives the same result however often it runs."""
    return int(rng.integers(1 << 62))


def _deal(block: Block, width: int, dealt: int, seed: int) -> list[Block]:
    order = np.random.default_rng(seed).permutation(len(block))
    return [take(block, order[(index - dealt) % width :: width]) for index in range(width)]


def _pick(hand: list[Block], index: int) -> Block:
    return hand[index]


def _mix(*shards: Block, seed: int) -> Block:
    block = join(*shards)
    return take(block, np.random.default_rng(seed).permutation(len(block)))
