"""Numeric targets: their means, their quantiles, and counts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from daskmlp.model.activations import Array
from daskmlp.model.cells import all_numbers
from daskmlp.model.heads.base import Head, Metrics, Observed, Sums, Task, as_columns, heads_for
from daskmlp.model.losses import Loss, Quantile
from daskmlp.model.scaling import needs_float64, robust_scale

_NETWORK_LOSSES = {"squared_error": "mse", "absolute_error": "l1"}


@dataclass(frozen=True, eq=False)
class Quantities(Head):
    """Numeric targets, learned as ``(y - centre) / spread``.

    Attributes
    ----------
    centre, spread : ndarray of shape (n_targets,)
        The scaling.
    objective : str
        The one of its `losses` that it is trained with.
    logarithmic : bool
        Whether the network gives the logarithm of the scaled target.
    """

    centre: np.ndarray
    spread: np.ndarray
    objective: str = "squared_error"

    losses: ClassVar[tuple[str, ...]] = ("squared_error", "absolute_error", "huber")
    logarithmic: ClassVar[bool] = False
    worsening: ClassVar = {"r2": -1, "rmse": 1, "mae": 1}

    @classmethod
    def learn(cls, task: Task, observed: Observed) -> Self:
        centre, spread = cls.scaling(task, observed)
        if not task.preprocess:
            centre, spread = np.zeros(len(centre)), np.ones(len(centre))
        return cls.scaled(task, centre, spread)

    @classmethod
    def scaling(cls, task: Task, observed: Observed) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and spread. A loss that ignores outliers gets a scaling that does."""
        centre, spread = observed.mean, observed.deviation
        if task.loss != "squared_error":
            centre, spread = robust_scale(observed.sample)
            spread = np.where(spread > 0, spread, observed.deviation)
        if task.open_ended:
            spread = np.where(spread > 0, spread, np.maximum(1, abs(centre)))
        # A constant target gets a tiny spread, so that whatever the network says is that constant.
        return centre, np.maximum(spread, 1e-9 * abs(centre) + 1e-30)

    @classmethod
    def scaled(cls, task: Task, centre: np.ndarray, spread: np.ndarray) -> Self:
        """Return the head for a task, given its scaling."""
        return cls(centre, spread, task.loss)

    def continued(self, task: Task) -> Head:
        kind = heads_for(task.loss)[0]
        if not issubclass(kind, Quantities) or kind.logarithmic != self.logarithmic:
            raise ValueError(
                f"Cannot carry on from the {self.objective} loss with the {task.loss} loss, whose "
                "outputs mean something else. Fit anew instead."
            )
        return kind.scaled(task, self.centre, self.spread)

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def loss(self) -> Loss:
        return _NETWORK_LOSSES.get(self.objective, self.objective)

    def encode(self, y: np.ndarray) -> np.ndarray:
        y = all_numbers(as_columns(y, self.width))
        return ((y - self.centre) / self.spread).astype(np.float32)

    def decode(self, outputs: Array) -> Array:
        values = (np.exp(outputs) if self.logarithmic else outputs) * self.spread + self.centre
        dtype = np.float64 if needs_float64(self.centre, 1 / self.spread) else outputs.dtype
        return (values[:, 0] if self.width == 1 else values).astype(dtype)

    def sums(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Sums:
        y = as_columns(y, self.width).astype(np.float64)
        error = self.decode(outputs).reshape(y.shape) - y
        offset = y - self.centre  # Near the mean, so that the variance does not cancel away.
        return {
            "squared_error": weight @ error**2,
            "absolute_error": weight @ abs(error),
            "offsets": weight @ offset,
            "squares": weight @ offset**2,
        }

    def metrics(self, sums: Sums, weight: float) -> Metrics:
        variation = sums["squares"] - sums["offsets"] ** 2 / weight
        explained = 1 - sums["squared_error"] / np.where(variation > 0, variation, 1)
        # For a constant target, scikit-learn gives 1 to a perfect prediction and 0 to any other.
        r2 = np.where(variation > 1e-12 * sums["squares"], explained, sums["squared_error"] == 0)
        return {
            "rmse": float(np.sqrt(sums["squared_error"] / weight).mean()),
            "mae": float(sums["absolute_error"].mean() / weight),
            "r2": float(r2.mean()),
        }


@dataclass(frozen=True, eq=False)
class Quantiles(Quantities):
    """The quantile of each target at a `level` between 0 and 1."""

    level: float = 0.5

    losses = ("quantile",)

    @classmethod
    def scaled(cls, task: Task, centre: np.ndarray, spread: np.ndarray) -> Self:
        return cls(centre, spread, task.loss, float(task.quantile))

    @property
    def loss(self) -> Loss:
        return Quantile(self.level)


@dataclass(frozen=True, eq=False)
class Counts(Quantities):
    """Targets that are never negative, learned as the logarithm of their ratio to the mean."""

    losses: ClassVar[tuple[str, ...]] = ("poisson",)
    logarithmic = True

    @classmethod
    def scaling(cls, task: Task, observed: Observed) -> tuple[np.ndarray, np.ndarray]:
        if observed.lowest < 0 or not (observed.mean > 0).all():
            raise ValueError(
                f"The {task.loss.capitalize()} loss needs targets that are not negative, nor all 0."
            )
        return np.zeros(len(observed.mean)), observed.mean
