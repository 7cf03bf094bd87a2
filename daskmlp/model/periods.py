"""What a network is told of a date even when it lies outside the period of training."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from daskmlp.model.activations import Array

#: The names of what `Period.features` returns.
FEATURES = ("outside", "era", "season's cosine", "season's sine")
#: The year is told in so many steps. Finer ones would let single days of the past be memorised.
SEASONS = 12


@dataclass(frozen=True)
class Period:
    """The stretch of time that a date column covered in training.

    Attributes
    ----------
    first, last : float
        Its ends, in days since 1970.
    eras : int
        The equal parts that it is cut into, if the target has a trend; otherwise 1. A later date
        counts as being in the last of them.
    seasonal : bool
        Whether the time of year told something that came true again in another year.
    """

    first: float
    last: float
    eras: int = 1
    seasonal: bool = False

    def era(self, days: Array) -> Array:
        """Return the number of each date's era, from 0."""
        share = (days - self.first) / ((self.last - self.first) or 1)
        return np.minimum(np.maximum(np.floor(share * self.eras), 0), self.eras - 1)

    def features(self, days: Array, day_of_year: Array) -> list[Array]:
        """Return the `FEATURES`, in arithmetic that ONNX can follow. A missing date's are 0."""
        outside = (days > self.last).astype(days.dtype) + (self.first > days).astype(days.dtype)
        era = (2 * self.era(days) - (self.eras - 1)) * (1.5 / self.eras)
        # ONNX Runtime has a cosine of float32 only.
        angle = (season(day_of_year) * (2 * math.pi / SEASONS)).astype(np.float32)
        waves = [wave(angle) * float(self.seasonal) for wave in (np.cos, np.sin)]
        return [np.where(np.isnan(days), 0, feature) for feature in (outside, era, *waves)]


def season(day_of_year: Array) -> Array:
    """Return the number of each day's season, from 0."""
    return np.floor(day_of_year * (SEASONS / 366))
