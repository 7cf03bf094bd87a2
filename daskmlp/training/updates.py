"""The state of training, and how the replicas' updates combine into the next one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from daskmlp.model.arguments import check_choice, check_number
from daskmlp.model.storage import Stored
from daskmlp.training.optimizers import Optimizer

if TYPE_CHECKING:
    import optax


@dataclass(frozen=True)
class State:
    """All that one global iteration hands to the next. A replica's update is a state too.

    Attributes
    ----------
    parameters : ndarray of shape (n_parameters,)
        The weights.
    moments : ndarray of shape (n,), optional
        The optimizer's floating-point state, averaged with the weights; None at the start.
    counters : tuple of ndarray
        The rest of the optimizer's state, which is the same in every replica.
    velocity : ndarray of shape (n_parameters,), optional
        The outer momentum.
    mean : ndarray of shape (n_parameters,), optional
        The running mean of the weights over the latest steps, if the fit keeps one.
    totals : ndarray of shape (2,)
        The weighted loss, and the weight, of the batches that led here.
    share : float
        How much this update counts among others: the rows that it stands for.
    """

    parameters: np.ndarray
    moments: np.ndarray | None = None
    counters: tuple[np.ndarray, ...] = ()
    velocity: np.ndarray | None = None
    mean: np.ndarray | None = None
    totals: np.ndarray = field(default_factory=lambda: np.zeros(2))
    share: float = 1.0

    @property
    def result(self) -> np.ndarray:
        """The weights that count: their mean, if there is one, since it is less noisy."""
        return self.parameters if self.mean is None else self.mean

    @property
    def loss(self) -> float:
        """The mean training loss over the last global iteration."""
        return float(self.totals[0] / (self.totals[1] or 1))

    def is_finite(self) -> bool:
        """Tell whether the weights and the loss are free of NaN and infinity."""
        return bool(np.isfinite(self.totals).all() and np.isfinite(self.parameters).all())

    def stored(self) -> Stored:
        """Describe the state for a file."""
        names = ("parameters", "moments", "counters", "velocity", "mean")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def restored(cls, stored: Stored) -> State:
        """Undo `stored`."""
        return replace(cls(**stored), counters=tuple(stored["counters"]))

    def __sizeof__(self) -> int:
        arrays = (self.parameters, self.moments, self.velocity, self.mean)
        return sum(array.nbytes for array in arrays if array is not None)


@dataclass(frozen=True)
class UpdatesStrategy:
    """How local steps are taken, combined and applied.

    Parameters
    ----------
    optimizer : SGD, Nesterov, RProp, AdamW or optax.GradientTransformation
        Takes the local steps.
    combine : {"average", "sum"}
        Either way each replica counts by its rows; the sum is the average times their number.
    outer_learning_rate : float
        What the combined update is multiplied by.
    outer_momentum : float
        Nesterov momentum across global iterations, which makes up for averaging many replicas.
    """

    optimizer: Optimizer | optax.GradientTransformation
    combine: str = "average"
    outer_learning_rate: float = 1.0
    outer_momentum: float = 0.0

    def __post_init__(self) -> None:
        from_optax = hasattr(self.optimizer, "init") and hasattr(self.optimizer, "update")
        if not (isinstance(self.optimizer, Optimizer) or from_optax):
            raise TypeError(
                "The optimizer must be one such as SGD(0.1), Nesterov(), RProp(), AdamW() or "
                f"optax.adam(1e-3), not {self.optimizer!r}."
            )
        check_choice("combine", self.combine, ("average", "sum"))
        check_number("outer_learning_rate", self.outer_learning_rate, positive=True)
        check_number("outer_momentum", self.outer_momentum, below=1)

    @property
    def compiled_optimizer(self) -> type[Optimizer] | optax.GradientTransformation:
        """What a program is compiled from: of one of ours, only its kind."""
        return type(self.optimizer) if isinstance(self.optimizer, Optimizer) else self.optimizer

    def gain(self, replicas: int) -> float:
        """Return what the average update is multiplied by."""
        return self.outer_learning_rate * (replicas if self.combine == "sum" else 1)


def average(*updates: State) -> State:
    """Average updates by their shares. Associative, so it can run in a tree."""
    if len(updates) == 1:
        return updates[0]
    share = sum(update.share for update in updates)

    def mean(name: str) -> np.ndarray:
        first, *others = updates
        total = getattr(first, name) * (first.share / share)
        for other in others:
            total += getattr(other, name) * (other.share / share)
        return total

    with np.errstate(all="ignore"):  # The driver reports divergence, and better than NumPy.
        return State(
            mean("parameters"),
            mean("moments"),
            updates[0].counters,
            mean=None if updates[0].mean is None else mean("mean"),
            totals=mean("totals"),
            share=share,
        )


def global_update(before: State, *updates: State, gain: float, momentum: float) -> State:
    """Apply the average of the replicas' updates to the state that they started from."""
    after = average(*updates)
    if gain == 1 and not momentum:
        return after
    with np.errstate(all="ignore"):
        change = after.parameters - before.parameters
        velocity = change if before.velocity is None else momentum * before.velocity + change
        parameters = before.parameters + gain * (change + momentum * velocity)
    return replace(after, parameters=parameters, velocity=velocity if momentum else None)
