"""What the local steps are compiled from."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from typing import Any

from daskmlp.data.graphs import task
from daskmlp.data.scheduler import Scheduler
from daskmlp.network.architecture import MLPArchitecture
from daskmlp.network.losses import Loss, Quantile
from daskmlp.training.optimizers import Optimizer


@dataclass(frozen=True, eq=False)
class Learner:
    """A network, its loss and its optimizer.

    Attributes
    ----------
    dropout : float
        The share of hidden units dropped in each step.
    smoothing : float
        Label smoothing at the peak learning rate. It fades with the rate, so that the final
        probabilities are not flattened.
    fingerprint : str
        Equal for learners that compute the same thing, which then compare equal; see `identified`.
    """

    architecture: MLPArchitecture
    loss: Loss
    optimizer: Any
    dropout: float = 0.0
    smoothing: float = 0.0
    dtype: str = "float32"
    device: str = "cpu"
    fingerprint: str = ""

    def __post_init__(self) -> None:
        if any(layer.activation == "step" for layer in self.architecture.layers):
            raise ValueError(
                "A network with the step activation cannot be trained: its gradient is zero "
                "everywhere. Train with 'sigmoid', and keep 'step' for hand-set weights."
            )
        output = self.architecture.output
        if output.activation == "softmax" and output.units == 1:
            raise ValueError(
                "A softmax over one output is always 1, so nothing can be learned. "
                "Use 'sigmoid', or one output for each class."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Learner) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[Any, str]:
        return self.fingerprint or id(self), self.device

    @property
    def has_own_loss(self) -> bool:
        """Whether the loss is a user's function."""
        return not isinstance(self.loss, str | Quantile)

    @property
    def has_own_code(self) -> bool:
        """Whether any part is a user's function or an Optax optimizer."""
        own_activation = any(callable(layer.activation) for layer in self.architecture.layers)
        return own_activation or self.has_own_loss or not isinstance(self.optimizer, Optimizer)

    def settings(self) -> dict[str, Any]:
        """Describe the learner in words that stay the same from one process to the next."""
        return {
            "architecture": repr(self.architecture),
            "loss": "your own" if self.has_own_loss else self.loss,
            "optimizer": self.optimizer if isinstance(self.optimizer, Optimizer) else "Optax's",
            "dtype": self.dtype,
            "code__of__your__own__functions": self.fingerprint if self.has_own_code else None,
        }

    def identified(self, scheduler: Scheduler | None = None) -> Learner:
        """Return this learner with its fingerprint.

        A function from a notebook arrives as a new object in every task, so it is known by
        what it computes. Workers then compile it once, and checkpoints notice an edit.
        """
        if self.has_own_code:
            # Tracing starts JAX, which a driver leaves to its workers.
            traced = (
                scheduler.compute(task("trace", _trace, learner=self))
                if scheduler
                else _trace(self)
            )
            return replace(self, fingerprint=traced)
        parts = (
            astuple(self.architecture),
            self.loss,
            self.optimizer,
            self.dropout,
            self.smoothing,
            self.dtype,
        )
        return replace(self, fingerprint=repr(parts))


def _trace(learner: Learner) -> str:
    from daskmlp.training.compiled import traced_digest

    return traced_digest(learner)
