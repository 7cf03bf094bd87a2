"""Holding out a seeded random share of the rows for validation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskmlp.data.blocks import Block, take
from daskmlp.data.graphs import task
from daskmlp.data.partitions import Partitions, gathered


@dataclass(frozen=True)
class Split:
    """Which rows of each partition are held out. Every partition keeps a training row."""

    fraction: float
    seed: int

    def held_out(self, index: int, rows: int) -> int:
        """Return how many of a partition's rows are held out."""
        # Rounding at random keeps the share right even when it is under one row a partition.
        dither = np.random.default_rng([self.seed, index, 2]).random()
        return min(rows - 1, int(self.fraction * rows + dither))

    def training_rows(self, index: int, rows: int) -> np.ndarray | slice:
        """Return the positions of a partition's training rows."""
        return np.flatnonzero(~self._mask(index, rows)) if self.fraction else slice(None)

    def training(self, data: Partitions) -> Partitions:
        """Return the partitions without their held-out rows."""
        blocks = [task("split", self._training, b, index=i) for i, b in enumerate(data.blocks)]
        rows = [count - self.held_out(index, count) for index, count in enumerate(data.rows)]
        return Partitions(blocks, rows, data.row_bytes)

    def validation(self, data: Partitions) -> Partitions | None:
        """Return the held-out rows, gathered into partitions of a useful size, if there are any."""
        blocks = [task("hold-out", self._validation, b, index=i) for i, b in enumerate(data.blocks)]
        rows = [self.held_out(index, count) for index, count in enumerate(data.rows)]
        return gathered(blocks, rows, data.row_bytes) or None

    def _mask(self, index: int, rows: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, index, 3])
        mask = np.zeros(rows, bool)
        mask[rng.choice(rows, self.held_out(index, rows), replace=False)] = True
        return mask

    def _training(self, block: Block, index: int) -> Block:
        return take(block, self.training_rows(index, len(block)))

    def _validation(self, block: Block, index: int) -> Block:
        return take(block, np.flatnonzero(self._mask(index, len(block))))
