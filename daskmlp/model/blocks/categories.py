"""Embeddings of categories."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskmlp.model.activations import Array, namespace
from daskmlp.model.blocks.base import Block, Parameter, Product, Weights


@dataclass(frozen=True)
class OneHot(Block):
    """A flag for each category, in place of the codes in the last inputs.

    Attributes
    ----------
    counts : tuple of int
        The flags of each column, for its codes from 1. A column that `Ids` embeds has none.
    """

    counts: tuple[int, ...]

    def width(self, inputs: int) -> int:
        return inputs - len(self.counts) + sum(self.counts)

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        return {}

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        first_code = x.shape[1] - len(self.counts)
        columns, codes = self._flags
        flags = (x[:, first_code + columns] == codes).astype(x.dtype)
        return namespace(x).concatenate([x[:, :first_code], flags], axis=1)

    @cached_property
    def _flags(self) -> tuple[np.ndarray, np.ndarray]:
        """Each flag's column, and its code."""
        codes = np.concatenate([np.arange(1, count + 1) for count in self.counts])
        return np.repeat(np.arange(len(self.counts)), self.counts), codes.astype(np.float32)


@dataclass(frozen=True)
class Categories(Block):
    """A learned vector, or a one-hot one, in place of each category code in the last inputs.

    Models and checkpoints of format 1 hold them.

    Attributes
    ----------
    counts : tuple of int
        The categories of each column. Codes run from 1, and 0 is "any other".
    widths : tuple of int
        The width of each column's learned vectors; 0 means one-hot.
    """

    counts: tuple[int, ...]
    widths: tuple[int, ...]

    def width(self, inputs: int) -> int:
        return inputs + sum((width or count) - 1 for _, count, width in self._columns())

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        return {
            f"table{index}": Parameter((count + 1, width), "table")
            for index, count, width in self._columns()
            if width
        }

    def initial(self, inputs: int, rng: np.random.Generator, noise: Weights) -> Weights:
        for table in noise.values():
            table[0] = 0  # "Any other" stays neutral if training never meets it.
        return noise

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        xp, first_code = namespace(x), x.shape[1] - len(self.counts)
        features = [x[:, :first_code]]
        for index, count, width in self._columns():
            code = x[:, first_code + index].astype("int32")
            if width:
                features.append(weights[f"table{index}"][code])
            elif count:
                features.append((code[:, None] == xp.arange(1, count + 1)).astype(x.dtype))
        return xp.concatenate(features, axis=1)

    def _columns(self) -> list[tuple[int, int, int]]:
        return list(zip(range(len(self.counts)), self.counts, self.widths, strict=True))
