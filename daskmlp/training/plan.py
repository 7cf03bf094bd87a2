"""Which rows each replica trains on, and when. All of it follows from the seed and settings.

The rows are cut once into *lanes*, one for each replica. A lane is a list of *pieces*: whole
partitions, or random parts of one that two lanes share. In each epoch a replica goes through
its pieces in a new order, and through each piece's rows in a new order.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np

# Each use of randomness has a stream of its own.
INITIAL_WEIGHTS, _LANES, _CUT, _PIECE_ORDER, _ROW_ORDER, _DROPOUT = range(6)


def generator(seed: int, *stream: int) -> np.random.Generator:
    """Return the random generator for one use of a fit's seed."""
    return np.random.default_rng([seed, *stream])


def member_seed(seed: int, member: int) -> int:
    """Return the seed of a member's first weights, batches and dropout."""
    return seed + (member << 96)


@dataclass(frozen=True)
class Piece:
    """Rows `start` to `start + rows` of a partition, counted in a seeded order."""

    partition: int
    start: int
    rows: int

    def select(self, partition_rows: int, seed: int) -> np.ndarray | slice:
        """Return the piece's positions in its partition."""
        if self.rows == partition_rows:
            return slice(None)
        order = generator(seed, _CUT, self.partition).permutation(partition_rows)
        return np.sort(order[self.start : self.start + self.rows])


@dataclass(frozen=True)
class Visit:
    """Consecutive steps on one piece. `first` counts all steps ever taken on that piece."""

    piece: Piece
    first: int
    steps: int

    def batches(self, batch_size: int, seed: int) -> np.ndarray:
        """Return each step's rows, of shape (steps, batch_size); -1 pads a short batch."""
        per_epoch = math.ceil(self.piece.rows / batch_size)
        first_epoch, offset = divmod(self.first, per_epoch)
        epochs = range(first_epoch, first_epoch + math.ceil((offset + self.steps) / per_epoch))
        tables = [_epoch_batches(self.piece, batch_size, seed, epoch) for epoch in epochs]
        return (tables[0] if len(tables) == 1 else np.concatenate(tables))[offset:][: self.steps]

    def dropout_seeds(self, seed: int) -> np.ndarray:
        """Return a seed for each step, of shape (steps,)."""
        rng = generator(seed, _DROPOUT, self.piece.partition, self.piece.start)
        return (rng.integers(1 << 32) + self.first + np.arange(self.steps)).astype(np.uint32)


class Lane:
    """One replica's rows, as an endless sequence of steps."""

    def __init__(self, number: int, pieces: list[Piece], batch_size: int, seed: int) -> None:
        self.number = number
        self.pieces = pieces
        self.rows = sum(piece.rows for piece in pieces)
        self._seed = seed
        self._steps = [math.ceil(piece.rows / batch_size) for piece in pieces]
        self.steps_per_epoch = sum(self._steps)
        self._epoch = lru_cache(maxsize=2)(self._arrange)

    @property
    def mean_batch(self) -> float:
        """Rows in a step. Losses are divided by it, so a row in a short batch counts no more."""
        return self.rows / self.steps_per_epoch

    def visits(self, first: int, stop: int) -> Iterator[Visit]:
        """Yield the visits that make up the lane's steps from `first` to `stop`."""
        if len(self.pieces) == 1:
            yield Visit(self.pieces[0], first, stop - first)
            return
        while first < stop:
            epoch, step = divmod(first, self.steps_per_epoch)
            order, starts = self._epoch(epoch)
            place = bisect_right(starts, step) - 1
            index, offset = order[place], step - starts[place]
            steps = min(stop - first, self._steps[index] - offset)
            yield Visit(self.pieces[index], epoch * self._steps[index] + offset, steps)
            first += steps

    def _arrange(self, epoch: int) -> tuple[list[int], list[int]]:
        rng = generator(self._seed, _PIECE_ORDER, self.number, epoch)
        order = rng.permutation(len(self.pieces)).tolist()
        return order, [0, *accumulate(self._steps[index] for index in order)]


@dataclass(frozen=True)
class Plan:
    """The whole course of a fit.

    Attributes
    ----------
    lanes : list of Lane
        One for each replica.
    batch_size : int
        The most rows in a step.
    local_steps : int
        Steps that each replica takes in a global iteration; the last one may have fewer.
    steps : int
        Steps that each replica takes in all.
    seed : int
        Fixes every random choice.
    pause : int, optional
        The step that ends the first round, and with it a global iteration, whose rest is skipped.
        The steps after it are a second round, for a fit that still gains.
    epoch : int, optional
        The steps in an epoch, if each epoch is to end a global iteration.
    """

    lanes: list[Lane]
    batch_size: int
    local_steps: int
    steps: int
    seed: int
    pause: int | None = None
    epoch: int | None = None

    @classmethod
    def over(
        cls, rows: Sequence[int], replicas: int | str, batch_size: int, local_steps: int, seed: int
    ) -> Plan:
        """Plan one epoch over partitions of the given sizes; ``"all"`` gives each its own lane."""
        shares = _shares(rows, replicas, seed)
        pieces = [piece for share in shares for piece in share]
        # Pieces are padded to one shape, so that they compile once. A giant among small ones
        # would make that padding huge.
        longest = max(batch_size, 4 * math.ceil(sum(rows) / len(pieces)))
        batch_size = min(batch_size, round_up(max(piece.rows for piece in pieces)))
        lanes = [
            Lane(
                number,
                [part for piece in share for part in _split(piece, longest)],
                batch_size,
                seed,
            )
            for number, share in enumerate(shares)
        ]
        steps = max(lane.steps_per_epoch for lane in lanes)
        return cls(lanes, batch_size, local_steps, steps, seed)

    def for_epochs(self, epochs: int, extra: int = 0, aligned: bool = False) -> Plan:
        """Lengthen a plan of one epoch; any `extra` ones come after a pause.

        If it is `aligned`, each epoch has whole global iterations, of about equal length.
        """
        plan = replace(self, steps=self.steps * (epochs + extra), pause=self.steps * epochs)
        if not aligned:
            return plan
        local_steps = math.ceil(self.steps / math.ceil(self.steps / self.local_steps))
        return replace(plan, local_steps=local_steps, epoch=self.steps)

    @property
    def iterations(self) -> int:
        """Global iterations in all."""
        return self._iterations_in(self.steps)

    @property
    def first_round(self) -> range:
        """The global iterations before the pause."""
        return range(self._iterations_in(self.pause or self.steps))

    @property
    def stride(self) -> int:
        """The global iterations in an epoch, if they are aligned; and otherwise 1."""
        return math.ceil(self.epoch / self.local_steps) if self.epoch else 1

    def starts_later_epoch(self, iteration: int) -> bool:
        """Tell whether the plan is aligned, and an epoch but the first begins with an iteration."""
        return bool(self.epoch and iteration and iteration % self.stride == 0)

    def round_of(self, iteration: int) -> range:
        """Return the global iterations on the same side of the pause as one."""
        first = self.first_round
        return first if iteration in first else range(first.stop, self.iterations)

    @cached_property
    def rows_per_step(self) -> float:
        """Rows that all replicas together see in a step."""
        return sum(lane.mean_batch for lane in self.lanes)

    @cached_property
    def rows(self) -> int:
        """Rows in an epoch."""
        return sum(lane.rows for lane in self.lanes)

    def steps_of(self, iteration: int) -> range:
        """Return the steps of a global iteration, which are counted from 0."""
        if self.epoch:
            epochs, within = divmod(iteration, self.stride)
            first, end = epochs * self.epoch + within * self.local_steps, (epochs + 1) * self.epoch
        else:
            first = iteration * self.local_steps
            end = self.pause if self.pause and first < self.pause else self.steps
        return range(first, min(end, first + self.local_steps))

    def _iterations_in(self, steps: int) -> int:
        return (
            steps // self.epoch * self.stride if self.epoch else math.ceil(steps / self.local_steps)
        )


@dataclass(frozen=True)
class Schedule:
    """The learning rate as a share of its peak: up from 0 in a line, and down again."""

    warmup: float = 0.0
    decay: bool = False

    def factors(self, steps: range, whole: range) -> np.ndarray:
        """Return the share at each of `steps`, out of a `whole`; of shape (len(steps),)."""
        done = (np.arange(steps.start, steps.stop) - whole.start + 0.5) / len(whole)
        rising = np.minimum(1, done / self.warmup) if self.warmup else np.ones(len(steps))
        return np.minimum(rising, (1 - done) / (1 - self.warmup)) if self.decay else rising


def pulls(steps: range) -> np.ndarray:
    """Return how far the mean of the weights moves at each step, to span the latest tenth."""
    return 1 / (1 + 0.1 * np.arange(steps.start, steps.stop))


def round_up(size: int) -> int:
    """Round to three significant bits, so that fits of similar size share compiled code."""
    unit = 1 << max(0, size.bit_length() - 3)
    return math.ceil(size / unit) * unit


def _shares(rows: Sequence[int], replicas: int | str, seed: int) -> list[list[Piece]]:
    if isinstance(replicas, str):
        return [[Piece(index, 0, count)] for index, count in enumerate(rows)]
    total = sum(rows)
    replicas = min(replicas, total)
    order = generator(seed, _LANES).permutation(len(rows)).tolist()
    starts = [0, *accumulate(rows[index] for index in order)]
    shares = []
    for start, stop in pairwise(total * lane // replicas for lane in range(replicas + 1)):
        share = []
        while start < stop:
            place = bisect_right(starts, start) - 1
            end = min(stop, starts[place + 1])
            share.append(Piece(order[place], start - starts[place], end - start))
            start = end
        shares.append(share)
    return shares


def _split(piece: Piece, longest: int) -> list[Piece]:
    parts = math.ceil(piece.rows / longest)
    bounds = pairwise(piece.rows * part // parts for part in range(parts + 1))
    return [Piece(piece.partition, piece.start + start, stop - start) for start, stop in bounds]


@lru_cache(maxsize=16)
def _epoch_batches(piece: Piece, batch_size: int, seed: int, epoch: int) -> np.ndarray:
    """Deal a piece's rows into batches whose sizes differ by at most one."""
    steps = math.ceil(piece.rows / batch_size)
    table = np.full(steps * batch_size, -1, np.int32)
    rng = generator(seed, _ROW_ORDER, piece.partition, piece.start, epoch)
    table[: piece.rows] = rng.permutation(piece.rows)
    return table.reshape(batch_size, steps).T
