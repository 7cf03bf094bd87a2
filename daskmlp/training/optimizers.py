"""Optimizers, as plain values that compare, print and travel well, over Optax."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from daskmlp.model.activations import Array
from daskmlp.model.arguments import check_number
from daskmlp.model.blocks import Weights

if TYPE_CHECKING:
    from optax import GradientTransformation

#: The group of each learned array, as its block declared it.
Groups = Mapping[str, str]


@dataclass(frozen=True)
class Optimizer:
    """The settings of an optimizer for the local steps. Every field is a number.

    Attributes
    ----------
    to_optax : static method
        Given the groups and then each field, returns the transformation that does the work. The
        fields reach it as arguments of the compiled program, so it must not branch on them.
    """

    to_optax: ClassVar[Callable[..., GradientTransformation]]


@dataclass(frozen=True)
class SGD(Optimizer):
    """Plain gradient descent.

    Parameters
    ----------
    learning_rate : float
        The step, as a multiple of the gradient.
    """

    learning_rate: float = 0.1

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, positive=True)

    @staticmethod
    def to_optax(groups: Groups, learning_rate: Array) -> GradientTransformation:
        import optax

        return optax.sgd(learning_rate)


@dataclass(frozen=True)
class Nesterov(Optimizer):
    """Gradient descent with Nesterov's momentum.

    Parameters
    ----------
    learning_rate : float
        The step, as a multiple of the gradient.
    momentum : float
        The share of the velocity that each step keeps.
    """

    learning_rate: float = 0.1
    momentum: float = 0.9

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("momentum", self.momentum, below=1)

    @staticmethod
    def to_optax(groups: Groups, learning_rate: Array, momentum: Array) -> GradientTransformation:
        import optax

        return optax.sgd(learning_rate, momentum, nesterov=True)


@dataclass(frozen=True)
class RProp(Optimizer):
    """Resilient propagation: each parameter moves against its gradient's sign by its own step.

    It suits large batches.

    Parameters
    ----------
    initial_step : float
        Every parameter's first step.
    grow, shrink : float
        What a step is multiplied by when the sign stays, and when it flips.
    min_step, max_step : float
        The bounds of a step.
    """

    initial_step: float = 0.1
    grow: float = 1.2
    shrink: float = 0.5
    min_step: float = 1e-6
    max_step: float = 50.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, positive=True)

    @staticmethod
    def to_optax(
        groups: Groups,
        initial_step: Array,
        grow: Array,
        shrink: Array,
        min_step: Array,
        max_step: Array,
    ) -> GradientTransformation:
        # Optax's rprop applies each update one step late, so this one is our own.
        import jax.numpy as jnp
        import optax
        from jax import tree

        # Steps are kept as logarithms, so replicas take their geometric mean. In a plain mean,
        # the one replica whose step grew would drown out the many where it shrank.
        def init(parameters: Weights) -> tuple:
            steps = tree.map(lambda p: jnp.full_like(p, jnp.log(initial_step)), parameters)
            return steps, tree.map(jnp.zeros_like, parameters)

        def resize(step: Array, agreement: Array) -> Array:
            factor = jnp.where(agreement > 0, grow, jnp.where(agreement < 0, shrink, 1))
            return jnp.clip(step + jnp.log(factor), jnp.log(min_step), jnp.log(max_step))

        def update(gradients: Weights, state: tuple, parameters: Weights | None = None) -> tuple:
            steps, last_signs = state
            agreement = tree.map(lambda g, last: jnp.sign(g) * last, gradients, last_signs)
            steps = tree.map(resize, steps, agreement)
            # After a flip the parameter rests for a step (iRprop-).
            signs = tree.map(lambda g, a: jnp.where(a < 0, 0, jnp.sign(g)), gradients, agreement)
            return tree.map(lambda sign, step: -sign * jnp.exp(step), signs, steps), (steps, signs)

        return optax.GradientTransformation(init, update)


@dataclass(frozen=True)
class AdamW(Optimizer):
    """Adam with decoupled weight decay.

    Parameters
    ----------
    learning_rate : float
        About how far a parameter moves in a step.
    weight_decay : float
        The layers' weights shrink by ``learning_rate * weight_decay`` a step. Biases do not.
    beta_1, beta_2 : float
        The memory of the gradient's mean, and of its square's.
    epsilon : float
        Added to the denominator.
    """

    learning_rate: float = 1e-3
    weight_decay: float = 1e-4
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("weight_decay", self.weight_decay)
        check_number("beta_1", self.beta_1, below=1)
        check_number("beta_2", self.beta_2, below=1)
        check_number("epsilon", self.epsilon, positive=True)

    @staticmethod
    def to_optax(
        groups: Groups,
        learning_rate: Array,
        weight_decay: Array,
        beta_1: Array,
        beta_2: Array,
        epsilon: Array,
    ) -> GradientTransformation:
        import optax

        decays = {name: group in ("matrix", "output", "gain") for name, group in groups.items()}
        return optax.adamw(
            learning_rate, beta_1, beta_2, epsilon, weight_decay=weight_decay, mask=decays
        )


@dataclass(frozen=True)
class Muon(Optimizer):
    """Orthogonalised momentum for the hidden layers' weights, and Adam for all the rest.

    With layers of 128 units, a step costs as much as 400 more rows, so it suits large batches.

    Parameters
    ----------
    learning_rate : float
        On the scale of `AdamW`'s.
    weight_decay : float
        The hidden weights shrink by ``learning_rate * weight_decay`` a step. Biases do not.
    momentum : float
        The memory of the gradient's mean.
    detail : float
        The share of the rate for the fine bins of an estimator's embedded numbers.
    """

    learning_rate: float = 0.01
    weight_decay: float = 0.1
    momentum: float = 0.9
    detail: float = 0.3

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("weight_decay", self.weight_decay)
        check_number("momentum", self.momentum, below=1)
        check_number("detail", self.detail)

    @staticmethod
    def to_optax(groups: Groups, *settings: Array) -> GradientTransformation:
        from daskmlp.training.muon import muon

        return muon(dict(groups), *settings)
