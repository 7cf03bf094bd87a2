"""Dense layers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from daskmlp.model.activations import Activation, Array, activate, checked_activation
from daskmlp.model.arguments import check_size
from daskmlp.model.blocks.base import Block, Parameter, Product, Weights


@dataclass(frozen=True)
class Layer(Block):
    """A dense layer, ``activation(W x + b)``, with `units` outputs and an optional bias.

    A `gated` one learns a factor for each input too, which can silence a useless input at once.
    """

    units: int
    activation: Activation = "relu"
    bias: bool = True
    gated: bool = False

    prefix = "layer{}"

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", check_size("A layer's number of units", self.units))
        object.__setattr__(self, "activation", checked_activation(self.activation))

    def width(self, inputs: int) -> int:
        return self.units

    def parameters(self, inputs: int) -> dict[str, Parameter]:
        bias = {"bias": Parameter((self.units,), "offset")} if self.bias else {}
        gate = {"gate": Parameter((inputs,), "gain")} if self.gated else {}
        return {"weight": Parameter((self.units, inputs), "matrix"), **bias, **gate}

    def initial(self, inputs: int, rng: np.random.Generator, noise: Weights) -> Weights:
        # Biases are random too: with zeros, small networks often start dead.
        fan_in = max(1, inputs)
        bounds = {"weight": min(1, math.sqrt(6 / fan_in)), "bias": math.sqrt(1 / fan_in)}
        return {
            name: rng.uniform(-bounds[name], bounds[name], shape)
            if name in bounds
            else np.ones(shape)
            for name, (shape, _) in self.parameters(inputs).items()
        }

    def apply(self, weights: Weights, x: Array, product: Product) -> Array:
        return activate(self.activation, self.logits(weights, x, product))

    def logits(self, weights: Weights, x: Array, product: Product) -> Array:
        """Return what the activation is applied to, of shape (n_rows, units)."""
        x = product(x, self._matrix(weights))
        if self.bias:
            x += weights["bias"]
        return x

    def settled(self, weights: Weights) -> tuple[Block, Weights]:
        return replace(self, gated=False), {**weights, "weight": self._matrix(weights)}

    def _matrix(self, weights: Weights) -> Array:
        # On the matrix and not on the rows, so that the rows need no gradient.
        return weights["weight"] * weights["gate"] if self.gated else weights["weight"]
