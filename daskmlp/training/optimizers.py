"""Optimizers, as plain values that compare, print and travel well, over Optax."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from daskmlp.training.arguments import check_number


class Optimizer(ABC):
    """The settings of an optimizer for the local steps."""

    @abstractmethod
    def to_optax(self) -> Any:
        """Return the ``optax.GradientTransformation`` that does the work."""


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

    def to_optax(self) -> Any:
        import optax

        return optax.sgd(self.learning_rate)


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

    def to_optax(self) -> Any:
        import optax

        return optax.sgd(self.learning_rate, self.momentum, nesterov=True)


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

    def to_optax(self) -> Any:
        # Optax's rprop applies each update one step late, so this one is our own.
        import jax.numpy as jnp
        import optax
        from jax import tree

        # Steps are kept as logarithms, so replicas take their geometric mean. In a plain mean,
        # the one replica whose step grew would drown out the many where it shrank.
        def init(parameters: Any) -> Any:
            steps = tree.map(lambda p: jnp.full_like(p, math.log(self.initial_step)), parameters)
            return steps, tree.map(jnp.zeros_like, parameters)

        def resize(step: Any, agreement: Any) -> Any:
            factor = jnp.where(agreement > 0, self.grow, jnp.where(agreement < 0, self.shrink, 1))
            return jnp.clip(
                step + jnp.log(factor), math.log(self.min_step), math.log(self.max_step)
            )

        def update(gradients: Any, state: Any, parameters: Any = None) -> Any:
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

    def to_optax(self) -> Any:
        import optax

        return optax.adamw(
            self.learning_rate,
            self.beta_1,
            self.beta_2,
            self.epsilon,
            weight_decay=self.weight_decay,
            mask=lambda parameters: {
                name: name.endswith((".weight", ".gain")) for name in parameters
            },
        )
