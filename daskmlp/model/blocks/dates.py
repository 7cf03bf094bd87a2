"""Keeping a network sound on dates that training never saw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from daskmlp.model.activations import Array, namespace
from daskmlp.model.blocks.base import Block, Chance, Parameter, Product, Weights


@dataclass(frozen=True)
class Horizons(Block):
    """Hides the exact date from rows that are flagged as outside the period of training.

    Training flags some rows at random, so the network also learns to do without the exact date.

    Attributes
    ----------
    flags : tuple of int
        For each date, the input that holds its flag.
    hidden : tuple of tuple of int
        For each date, the inputs that become 0 under its flag.
    """

    flags: tuple[int, ...]
    hidden: tuple[tuple[int, ...], ...]

    flagged_in_training: ClassVar[float] = 0.15

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        return {}

    def disturbed(self, x: Array, chance: Chance) -> Array:
        for number, flag in enumerate(self.flags):
            # Each date has a draw of its own, since one may be outside while another is not.
            drawn = chance((len(x), len(self.flags)), self.flagged_in_training)[:, number, None]
            x = namespace(x).where(drawn & (np.arange(x.shape[1]) == flag), 1, x)
        return x

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        for flag, hidden in zip(self.flags, self.hidden, strict=True):
            is_hidden = np.zeros(x.shape[1], x.dtype)
            is_hidden[list(hidden)] = 1
            x = x * (1 - x[:, flag, None] * is_hidden)
        return x
