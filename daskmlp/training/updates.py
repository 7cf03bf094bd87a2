"""The state of training, and how the replicas' updates combine into the next one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.arguments import check_choice, check_number
from daskmlp.model.blocks import Weights
from daskmlp.model.storage import Stored
from daskmlp.training.blend import Blend
from daskmlp.training.optimizers import Optimizer
from daskmlp.training.tables import Patch, TableState, combined

if TYPE_CHECKING:
    import optax


@dataclass(frozen=True)
class State:
    """All that one global iteration hands to the next. A replica's update is a state too.

    Attributes
    ----------
    parameters : ndarray of shape (n_parameters,)
        The weights, but for the tables.
    moments : ndarray of shape (n,), optional
        The optimizer's floating-point state, averaged with the weights; None at the start.
    counters : tuple of ndarray
        The rest of the optimizer's state, which is the same in every replica.
    velocity : ndarray of shape (n_parameters,), optional
        The outer momentum.
    mean : ndarray of shape (n_parameters,), optional
        The running mean of the weights over the latest steps, if the fit keeps one.
    tables : dict of TableState
        By the names of their arrays.
    patches : dict of Patch
        What an update has in their place.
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
    tables: dict[str, TableState] = field(default_factory=dict)
    patches: dict[str, Patch] = field(default_factory=dict)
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

    def weights(self, architecture: MLPArchitecture) -> Weights:
        """Return the `result` and the tables, by name."""
        tables = {name: table.vectors for name, table in self.tables.items()}
        return architecture.unflatten(self.result, tables=False) | tables

    def is_finite(self) -> bool:
        """Tell whether the weights and the loss are free of NaN and infinity."""
        return bool(np.isfinite(self.totals).all() and np.isfinite(self.parameters).all())

    def stored(self) -> Stored:
        """Describe the state for a file."""
        names = ("parameters", "moments", "counters", "velocity", "mean")
        return {name: getattr(self, name) for name in names} | {"tables": self.tables}

    @classmethod
    def restored(cls, stored: Stored) -> State:
        """Undo `stored`."""
        tables = {name: TableState(*arrays) for name, arrays in stored["tables"].items()}
        return replace(cls(**stored), counters=tuple(stored["counters"]), tables=tables)

    def __sizeof__(self) -> int:
        arrays = [self.parameters, self.moments, self.velocity, self.mean]
        arrays += chain(*self.tables.values(), *self.patches.values())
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


def touched(before: State, after: State) -> State:
    """Return a replica's update, with only the rows of its tables that it changed."""
    with np.errstate(all="ignore"):
        patches = {name: table.patch(before.tables[name]) for name, table in after.tables.items()}
    return replace(after, tables={}, patches=patches)


def faded(state: State, blend: Blend, start: State | None = None) -> State:
    """Return the state with its tables `TableState.faded`."""
    tables = {
        name: table.faded(blend.noise, start.tables[name] if start else None)
        for name, table in state.tables.items()
    }
    return replace(state, tables=tables)


def average(*updates: State) -> State:
    """Average updates by their shares. Associative, so it can run in a tree."""
    if len(updates) == 1:
        return updates[0]
    share = sum(update.share for update in updates)
    shares = [update.share / share for update in updates]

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
            patches={
                n: combined([u.patches[n] for u in updates], shares) for n in updates[0].patches
            },
            totals=mean("totals"),
            share=share,
        )


def global_update(before: State, *updates: State, gain: float, momentum: float) -> State:
    """Apply the average of the replicas' updates to the state that they started from."""
    after = average(*updates)
    with np.errstate(all="ignore"):
        tables = {name: before.tables[name].patched(patch) for name, patch in after.patches.items()}
        after = replace(after, tables=after.tables | tables, patches={})
        if gain == 1 and not momentum:
            return after
        change = after.parameters - before.parameters
        velocity = change if before.velocity is None else momentum * before.velocity + change
        parameters = before.parameters + gain * (change + momentum * velocity)
    return replace(after, parameters=parameters, velocity=velocity if momentum else None)
