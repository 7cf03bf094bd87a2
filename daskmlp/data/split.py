"""Holding out a seeded random share of the rows for validation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskmlp.data.partitions import Partitions
from daskmlp.data.rows import Rows
from daskmlp.execution.graphs import task


def auto_fraction(data: Partitions) -> float:
    """Hold out a tenth, but no more than gives a steady loss. Tiny data can spare none."""
    rows = data.total_rows
    if rows < 200:
        return 0.0
    enough = np.clip(rows // 50, 3000, max(3000, min(50_000, data.useful_rows)))
    return float(min(0.1, enough / rows))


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
        parts = [task("split", self._training, p, index=i) for i, p in enumerate(data.parts)]
        rows = [count - self.held_out(index, count) for index, count in enumerate(data.rows)]
        return Partitions(parts, rows, data.row_bytes)

    def validation(self, data: Partitions) -> Partitions | None:
        """Return the held-out rows, gathered into partitions of a useful size, if there are any."""
        parts = [task("hold-out", self._validation, p, index=i) for i, p in enumerate(data.parts)]
        rows = [self.held_out(index, count) for index, count in enumerate(data.rows)]
        return data.gathered(parts, rows) or None

    def _mask(self, index: int, rows: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, index, 3])
        mask = np.zeros(rows, bool)
        mask[rng.choice(rows, self.held_out(index, rows), replace=False)] = True
        return mask

    def _training(self, rows: Rows, index: int) -> Rows:
        return rows.take(self.training_rows(index, len(rows)))

    def _validation(self, rows: Rows, index: int) -> Rows:
        return rows.take(np.flatnonzero(self._mask(index, len(rows))))
