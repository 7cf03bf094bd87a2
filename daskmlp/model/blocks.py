"""The blocks that a network is made of. Each is written once, for NumPy, JAX and ONNX alike."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from daskmlp.model.activations import Activation, Array, activate, checked_activation, namespace
from daskmlp.model.arguments import check_size
from daskmlp.model.registry import stored_kind
from daskmlp.model.storage import Stored

Weights = Mapping[str, Array]
Product = Callable[[Array, Array], Array]


class Parameter(NamedTuple):
    """A learned array's shape, and its group, which tells an optimizer how to treat it."""

    shape: tuple[int, ...]
    group: Literal["matrix", "gain", "offset", "table"]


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

    def stored(self) -> Stored:
        """Describe the block for a file."""
        return {"kind": type(self).__name__, **asdict(self)}

    @staticmethod
    def restored(stored: Stored) -> Block:
        """Undo `stored`."""
        values = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
        return stored_kind(Block, str(values.pop("kind")))(**values)


@dataclass(frozen=True)
class Layer(Block):
    """A dense layer, ``activation(W x + b)``, with `units` outputs and an optional bias."""

    units: int
    activation: Activation = "relu"
    bias: bool = True

    prefix = "layer{}"

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", check_size("A layer's number of units", self.units))
        object.__setattr__(self, "activation", checked_activation(self.activation))

    def width(self, inputs: int) -> int:
        return self.units

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        bias = {"bias": Parameter((self.units,), "offset")} if self.bias else {}
        return {"weight": Parameter((self.units, inputs), "matrix"), **bias}

    def initial(self, inputs: int, rng: np.random.Generator, noise: Weights) -> Weights:
        # Biases are random too: with zeros, small networks often start dead.
        fan_in = max(1, inputs)
        bounds = {"weight": min(1, math.sqrt(6 / fan_in)), "bias": math.sqrt(1 / fan_in)}
        return {
            name: rng.uniform(-bounds[name], bounds[name], parameter.shape)
            for name, parameter in self.parameters(inputs).items()
        }

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        return activate(self.activation, self.logits(weights, x, product))

    def logits(self, weights: Weights, x: Array, product: Product) -> Array:
        """Return what the activation is applied to, of shape (n_rows, units)."""
        x = product(x, weights["weight"])
        if self.bias:
            x += weights["bias"]
        return x


@dataclass(frozen=True)
class Waves(Block):
    """Periodic features of learned frequency, phase and gain.

    They let a small network follow sharp turns in one column.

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


@dataclass(frozen=True)
class Categories(Block):
    """A learned vector, or a one-hot one, in place of each category code in the last inputs.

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
