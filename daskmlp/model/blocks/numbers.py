"""Embeddings of numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from daskmlp.model.activations import Array, namespace
from daskmlp.model.blocks.base import Block, Parameter, Product, Weights


@dataclass(frozen=True)
class Curves(Block):
    """A learned broken line in place of each rank, which turns it into a short vector.

    It is one look-up in a table, and one interpolation. While it trains, the table is a sum of
    lines with fewer corners, so that broad shapes are learned from many rows, and first.

    Attributes
    ----------
    columns : int
        The inputs that are ranks, from 0 to 1. They come last, but for `codes` category codes.
    bins, units : int
        The straight parts of a line, and the values that it gives.
    ramps : int
        The straight parts of the broadest line, which learns their slopes; or 0 for none.
    coarser : tuple of int
        The straight parts of each line in between.
    """

    columns: int
    bins: int
    units: int
    codes: int = 0
    ramps: int = 0
    coarser: tuple[int, ...] = ()

    prefix = "curves"

    def width(self, inputs: int) -> int:
        return inputs + self.columns * (self.units - 1)

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        found = {"table": Parameter((self.columns * (self.bins + 1), self.units), "detail")}
        for name, basis in self._bases.items():
            shape = (self.columns, basis.shape[1], self.units)
            found[name] = Parameter(shape, "curve" if name == "slopes" else "detail")
        return found

    def initial(self, inputs: int, rng: np.random.Generator, noise: Weights) -> Weights:
        return {name: np.zeros_like(values) for name, values in noise.items()}

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        xp, stop = namespace(x), x.shape[1] - self.codes
        start, table = stop - self.columns, self._table(weights)
        position = x[:, start:stop] * self.bins
        corner = xp.minimum(xp.floor(position), self.bins - 1)
        row = corner.astype("int32") + np.arange(self.columns, dtype="int32") * (self.bins + 1)
        low = table[row]
        values = low + (table[row + 1] - low) * (position - corner)[:, :, None]
        parts = [x[:, :start], values.reshape(len(x), self.columns * self.units)]
        return xp.concatenate([*parts, x[:, stop:]] if self.codes else parts, axis=1)

    def settled(self, weights: Weights) -> tuple[Block, Weights]:
        return replace(self, ramps=0, coarser=()), {"table": self._table(weights)}

    def _table(self, weights: Weights) -> Array:
        table = weights["table"]
        if not self._bases:
            return table
        xp = namespace(table)
        basis = np.concatenate(list(self._bases.values()), axis=1).astype(table.dtype)
        lines = xp.concatenate([weights[name] for name in self._bases], axis=1)
        return table + xp.einsum("bk,cku->cbu", basis, lines, optimize=True).reshape(table.shape)

    @cached_property
    def _bases(self) -> dict[str, np.ndarray]:
        """What each value of a coarser line adds at each corner of the table."""
        corners, bases = np.linspace(0, 1, self.bins + 1)[:, None], {}
        if self.ramps:
            ramps = np.clip(corners * self.ramps - np.arange(self.ramps), 0, 1)
            bases["slopes"] = ramps - ramps.mean(axis=0)
        for bins in self.coarser:
            bases[f"line{bins}"] = np.maximum(0, 1 - abs(corners * bins - np.arange(bins + 1)))
        return bases


@dataclass(frozen=True)
class Waves(Block):
    """Periodic features of learned frequency, phase and gain.

    Models and checkpoints of format 1 hold them.

    Attributes
    ----------
    columns, waves : int
        The first `columns` inputs each give `waves` features.
    codes : int
        How many of the last inputs are category codes. The features go in before those.
    """

    columns: int
    waves: int
    codes: int = 0

    # In turns for each unit of a column, which is about one standard deviation.
    lowest_frequency: ClassVar[float] = 0.1
    highest_frequency: ClassVar[float] = 16.0

    def width(self, inputs: int) -> int:
        return inputs + self.columns * self.waves

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        shape = (self.waves, self.columns)
        return {
            "frequency": Parameter(shape, "offset"),
            "phase": Parameter(shape, "offset"),
            "gain": Parameter(shape, "gain"),
        }

    def initial(self, inputs: int, rng: np.random.Generator, noise: Weights) -> Weights:
        shape, lowest = (self.waves, self.columns), self.lowest_frequency
        octave = (np.arange(self.waves)[:, None] + rng.random(shape)) / self.waves
        frequency = lowest * (self.highest_frequency / lowest) ** octave
        # Fast waves start faint, and grow only in columns that have such fine detail.
        return {"frequency": frequency, "phase": rng.random(shape), "gain": lowest / frequency}

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        xp, first_code = namespace(x), x.shape[1] - self.codes
        turns = x[:, None, : self.columns] * weights["frequency"] + weights["phase"]
        # Two parabolas that stay within 0.06 of sin(2 pi turns), at a fraction of its cost.
        t = turns - xp.rint(turns)
        waves = weights["gain"] * (8 * t * (1 - 2 * abs(t)))
        parts = [x[:, :first_code], waves.reshape(len(x), self.columns * self.waves)]
        return xp.concatenate([*parts, x[:, first_code:]] if self.codes else parts, axis=1)
