"""What every block does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from daskmlp.model.activations import Array
from daskmlp.model.registry import stored_kind
from daskmlp.model.storage import Stored

Weights = Mapping[str, Array]
Product = Callable[[Array, Array], Array]
#: Given a shape and a probability, returns random booleans that are True so often.
Chance = Callable[[tuple[int, ...], float], Array]
Group = Literal["matrix", "output", "gain", "offset", "table", "curve", "detail", "rows"]


class Parameter(NamedTuple):
    """A learned array's shape, and its group, which tells an optimizer how to treat it."""

    shape: tuple[int, ...]
    group: Group


def weigh(x: Array, weights: Array) -> Array:
    """Multiply rows of shape (n_rows, inputs) by weights of shape (units, inputs)."""
    return x @ weights.T


@dataclass(frozen=True)
class Block(ABC):
    """One stage of a network. Its fields are its stored form, and `inputs` is the width before it.

    Attributes
    ----------
    prefix : str
        What the names of its arrays begin with. ``{}`` is its number among those of its kind.
    """

    prefix: ClassVar[str] = "embedding"

    def width(self, inputs: int) -> int:
        """Return the values in a row of its output."""
        return inputs

    @abstractmethod
    def parameters(self, inputs: int) -> dict[str, Parameter]:
        """Describe each learned array, by name."""

    def initial(self, inputs: int, rng: np.random.Generator, noise: Weights) -> Weights:
        """Return the first values of the learned arrays.

        A block of the embedding is offered small random ones, as `noise`.
        """
        return noise

    @abstractmethod
    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        """Turn `x` of shape (n_rows, inputs) into shape (n_rows, width).

        `product` stands in for `weigh`, to give it a quicker gradient.
        """

    def disturbed(self, x: Array, chance: Chance) -> Array:
        """Return its input as training should see it, with any random changes."""
        return x

    def settled(self, weights: Weights) -> tuple[Block, Weights]:
        """Return a block and arrays that compute the same, without what only training needs."""
        return self, weights

    def stored(self) -> Stored:
        """Describe the block for a file."""
        return {"kind": type(self).__name__, **asdict(self)}

    @staticmethod
    def restored(stored: Stored) -> Block:
        """Undo `stored`."""
        values = {name: _frozen(value) for name, value in stored.items()}
        return stored_kind(Block, str(values.pop("kind")))(**values)


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
