"""Getting pieces to the replicas: cached when they all fit, streamed when they do not."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
from dask.delayed import Delayed

from daskmlp.data.partitions import Partitions
from daskmlp.execution.graphs import merged_graph, task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.training import tasks
from daskmlp.training.job import Job
from daskmlp.training.plan import Piece, Plan, round_up
from daskmlp.training.segments import usual_bytes

# While streaming, each lane holds at most this many pieces: those in use and the next one.
PIECES_IN_FLIGHT = 6
SMALLEST_CAPACITY = 64


class Feed:
    """Holds the pieces of a plan on the workers. Only ever an optimisation.

    Parameters
    ----------
    data : Partitions
        Numbers, ready for the network.
    plan : Plan
        How they are cut into pieces.
    job : Job
        Gives their width, precision and device.
    scheduler : Scheduler
        Holds them.
    budget : float
        Bytes that they may take in all.
    """

    def __init__(
        self, data: Partitions, plan: Plan, job: Job, scheduler: Scheduler, budget: float
    ) -> None:
        self._data, self._plan, self._program, self._scheduler = data, plan, job.program, scheduler
        self.lane_of = {piece: lane.number for lane in plan.lanes for piece in lane.pieces}
        self._capacity = max(SMALLEST_CAPACITY, round_up(max(p.rows for p in self.lane_of)))
        architecture = job.program.architecture
        width = architecture.dense_inputs + job.target_width + 1  # The 1 is the weight.
        piece_bytes = self._capacity * width * np.dtype(job.program.dtype).itemsize
        piece_bytes += usual_bytes(architecture.bag, self._capacity) if architecture.bag else 0
        scheduler.check_memory(piece_bytes, "A partition")
        self._room = int(budget // piece_bytes)
        self.fits = len(self.lane_of) <= self._room
        if not self.fits:
            self._room = min(self._room, PIECES_IN_FLIGHT * len(plan.lanes))
        self.nbytes = piece_bytes * min(self._room, len(self.lane_of))
        self._held: dict[Piece, Delayed] = {}

    def __getitem__(self, piece: Piece) -> Delayed:
        return self._held[piece] if piece in self._held else self._load(piece)

    def holds(self, piece: Piece) -> bool:
        """Tell whether a piece is on a worker, or on its way there."""
        return piece in self._held

    def advance(self, first: int, most: int) -> range:
        """Hold the pieces of up to `most` iterations from `first`, and return those iterations.

        Pieces of the iteration after them start loading too, so reading overlaps training.
        """
        iterations = range(first, min(first + most, self._plan.iterations))
        if self.fits and len(self._held) == len(self.lane_of):
            return iterations
        wanted: dict[Piece, None] = {}
        stop = first
        while stop < min(iterations.stop + 1, self._plan.iterations):
            more = wanted | dict.fromkeys(self._pieces_of(stop))
            if len(more) > self._room:
                break
            wanted, stop = more, stop + 1
        self.hold(wanted)
        ahead = stop < self._plan.iterations
        return range(first, min(iterations.stop, max(first + 1, stop - ahead)))

    def hold(self, wanted: Iterable[Piece]) -> None:
        """Start loading pieces; unless all fit, let go of any others."""
        wanted = dict.fromkeys(wanted)
        if not self.fits:
            self._held = {piece: held for piece, held in self._held.items() if piece in wanted}
        loads = {piece: self._load(piece) for piece in wanted if piece not in self._held}
        if loads:
            hints: dict[Hashable, int] = {}
            if len(self._plan.lanes) > 1:
                for piece, load in loads.items():
                    hints |= dict.fromkeys(merged_graph([load]), self.lane_of[piece])
            kept = self._scheduler.keep(list(loads.values()), hints, hot=True)
            self._held.update(zip(loads, kept, strict=True))

    def _pieces_of(self, iteration: int) -> list[Piece]:
        steps = self._plan.steps_of(iteration)
        return [v.piece for lane in self._plan.lanes for v in lane.visits(steps.start, steps.stop)]

    def _load(self, piece: Piece) -> Delayed:
        return task(
            "load",
            tasks.load,
            self._data.parts[piece.partition],
            piece=piece,
            capacity=self._capacity,
            seed=self._plan.seed,
            dtype=self._program.dtype,
            device=self._program.device,
            bag=self._program.architecture.bag,
        )
