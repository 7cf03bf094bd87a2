"""The place of a number among the values of its column, from 0 to 1."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: A column has at most one knot more than this, which is a power of two.
INTERVALS = 1024
# Scaled values that are closer than this differ by rounding, as float32 sees them.
_LEAST_GAP = 1e-4


@dataclass(frozen=True, eq=False)
class Ranks:
    """For some columns, a rising broken line from scaled values to places.

    Attributes
    ----------
    columns : ndarray of shape (n_ranked,)
        Which numbers are ranked.
    knots, places : ndarray of shape (n_knots,)
        The corners of each column's line, one column after another.
    stops : ndarray of shape (n_ranked,)
        Where each column's corners end.
    """

    columns: np.ndarray
    knots: np.ndarray
    places: np.ndarray
    stops: np.ndarray

    @classmethod
    def learn(cls, sample: np.ndarray) -> Ranks:
        """Rank each column with over two values, in scaled rows of shape (n, n_numbers)."""
        lines = {int(i): _line(sample[:, i]) for i in np.flatnonzero(sample.any(axis=0))}
        lines = {index: line for index, line in lines.items() if line.shape[1] > 2}
        knots, places = np.concatenate([np.zeros((2, 0)), *lines.values()], axis=1)
        stops = np.cumsum([line.shape[1] for line in lines.values()], dtype=np.int64)
        return cls(np.array(list(lines), np.int64), knots, places, stops)

    @classmethod
    def none(cls) -> Ranks:
        """Return the ranks of no column."""
        return cls.learn(np.zeros((0, 0)))

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def lines(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each column's knots and places."""
        knots, places = (np.split(part, self.stops)[:-1] for part in (self.knots, self.places))
        return list(zip(knots, places, strict=True))

    def write(self, scaled: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, of shape (n_rows, n_ranked), from rows of shape (n_rows, n_numbers)."""
        for index, (column, line) in enumerate(zip(self.columns, self.lines, strict=True)):
            out[:, index] = np.interp(scaled[:, column], *line)


def _line(values: np.ndarray) -> np.ndarray:
    """Return one column's knots and places, of shape (2, n_knots)."""
    ordered = np.sort(values)
    knots = ordered[np.linspace(0, len(ordered) - 1, INTERVALS + 1).round().astype(int)]
    knots = knots[np.unique(np.round(knots / _LEAST_GAP), return_index=True)[1]]
    if len(knots) < 2:
        return np.zeros((2, 0))
    below = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    by_rows = (below - below[0]) / (below[-1] - below[0])
    # By rows alone, one frequent value would leave little room for all the others.
    return np.stack([knots, (by_rows + np.linspace(0, 1, len(knots))) / 2])
