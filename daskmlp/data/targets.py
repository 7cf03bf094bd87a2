"""The survey of labels and targets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskmlp.data.rows import Rows
from daskmlp.data.tallies import Moments, Tally
from daskmlp.model.frames import distinct
from daskmlp.model.heads.base import Observed

MAX_CLASSES = 10_000


@dataclass(frozen=True)
class TargetSurvey:
    """The targets of some partitions: a sample, and a tally of labels or else moments.

    Attributes
    ----------
    labels : Tally, optional
        Counts are of all rows, so that a class seen only in validation is known. Weights are of
        the training rows.
    dtype : dtype
        The type of the labels.
    sample : ndarray of shape (n,) or (n, n_targets)
        Those of the rows in the survey's sample.
    """

    dtype: np.dtype
    sample: np.ndarray
    labels: Tally | None = None
    moments: Moments | None = None
    lowest: float = 0.0

    @classmethod
    def of(
        cls, rows: Rows, has_labels: bool, training: np.ndarray | slice, sampled: np.ndarray
    ) -> TargetSurvey:
        """Summarise checked rows. `sampled` counts among those that are for `training`."""
        y = rows.y
        if has_labels and y.ndim == 1:
            weight = np.zeros(len(y))
            weight[training] = 1 if rows.weight is None else rows.weight[training]
            labels = _limited(Tally.of(*distinct(y), weight))
            return cls(y.dtype, y[training][sampled], labels)
        counted = y if rows.weight is None else y[rows.weight > 0]
        values = y[training].reshape(-1, y.size // len(y)).astype(np.float64)
        lowest = float(counted.min(initial=0))
        return cls(y.dtype, values[sampled], None, Moments.of(values), lowest)

    def merge(self, other: TargetSurvey) -> TargetSurvey:
        """Return the survey of both."""
        dtype = np.result_type(self.dtype, other.dtype)
        sample = np.concatenate([self.sample, other.sample])
        if self.labels and other.labels:
            return TargetSurvey(dtype, sample, _limited(self.labels.merge(other.labels)))
        assert self.moments and other.moments  # noqa: PT018
        lowest = min(self.lowest, other.lowest)
        return TargetSurvey(dtype, sample, None, self.moments.merge(other.moments), lowest)

    def is_ordered(self, partitions: int) -> bool:
        """Tell whether partitions differ in their targets; even a rare class must be spread."""
        if self.labels:
            return self.labels.is_ordered(partitions, harmless_share=0)
        return self.moments is not None and self.moments.is_ordered(partitions)

    def observed(self) -> Observed:
        """Return what a head learns from."""
        if self.labels:
            nothing = np.zeros(0)
            weights = dict(self.labels.table["weight"].items())
            return Observed(self.dtype, weights, nothing, nothing, nothing, 0.0)
        assert self.moments
        mean, deviation = self.moments.mean, self.moments.deviation
        return Observed(self.dtype, {}, mean, deviation, self.sample, self.lowest)


def _limited(labels: Tally) -> Tally:
    if len(labels.table) > MAX_CLASSES:
        raise ValueError(
            f"y holds more than {MAX_CLASSES:,} classes, the most that daskmlp takes. "
            "If it is a quantity, use MLPRegressor."
        )
    return labels
