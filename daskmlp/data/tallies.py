"""Summaries that are made for each partition and then merged, in bounded memory.

Each also measures how much the partitions differ, which tells ordered rows from mixed ones.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

# Past this many distinct values, or this much text in them, a tally keeps the most frequent ones.
MAX_TALLIED = 50_000
MAX_TALLIED_CHARACTERS = 32_000_000
# Differences between partitions that explain less of a column's variance do no harm.
HARMLESS_SHARE = 0.001


@dataclass(frozen=True)
class Moments:
    """The mean and spread of each column, leaving out NaN.

    Attributes
    ----------
    count, mean : ndarray of shape (n_columns,)
        Values, and their mean.
    within, between : ndarray of shape (n_columns,)
        Squared deviations inside the partitions, and of the partitions' means.
    """

    count: np.ndarray
    mean: np.ndarray
    within: np.ndarray
    between: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Moments:
        """Summarise one partition's values, of shape (n_rows, n_columns)."""
        values = values.astype(np.float64)
        missing = np.isnan(values)
        count = len(values) - missing.sum(axis=0)
        values[missing] = 0
        mean = values.sum(axis=0) / np.maximum(count, 1)
        values -= mean
        values[missing] = 0
        return cls(count, mean, np.einsum("ij,ij->j", values, values), np.zeros(len(mean)))

    def merge(self, other: Moments) -> Moments:
        """Return the moments of both."""
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        between = self.between + other.between + gap**2 * self.count * share
        return Moments(count, self.mean + gap * share, self.within + other.within, between)

    @property
    def deviation(self) -> np.ndarray:
        """The standard deviation, of shape (n_columns,)."""
        return np.sqrt((self.within + self.between) / np.maximum(self.count, 1))

    def is_ordered(self, partitions: int) -> bool:
        """Tell whether any column's mean differs between partitions by more than chance."""
        varies = self.deviation > 1e-12 * abs(self.mean)
        statistic = self.between[varies] / self.deviation[varies] ** 2
        return _beyond_chance(statistic, partitions, HARMLESS_SHARE * self.count[varies])


@dataclass(frozen=True)
class Tally:
    """How often each value of a column occurs.

    Attributes
    ----------
    table : DataFrame
        By value: its ``count``, its total ``weight``, and ``squares``, the sum over partitions
        of its count squared over the partition's rows.
    rows : int
        All rows, including those of values that were too rare to keep.
    """

    table: pd.DataFrame
    rows: int

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        values: list,
        weight: np.ndarray | None = None,
    ) -> Tally:
        """Count one partition's rows, given as positions in `values`."""
        count = np.bincount(codes, minlength=len(values))
        columns = {
            "count": count,
            "weight": np.bincount(codes, weight, minlength=len(values)),
            "squares": count**2 / max(1, len(codes)),
        }
        index = pd.Index(values, dtype=object, tupleize_cols=False)
        return cls(_frequent(pd.DataFrame(columns, index)[count > 0]), len(codes))

    def merge(self, other: Tally) -> Tally:
        """Return the tally of both."""
        table = _frequent(pd.concat([self.table, other.table]))
        return Tally(table, self.rows + other.rows)

    def is_ordered(self, partitions: int, harmless_share: float = HARMLESS_SHARE) -> bool:
        """Tell whether any value is spread over the partitions less evenly than by chance."""
        common = self.table[(self.table["count"] >= 10) & (self.table["count"] < self.rows)]
        count, share = common["count"].to_numpy(), common["count"].to_numpy() / self.rows
        statistic = (common["squares"].to_numpy() - count * share) / (share * (1 - share))
        return _beyond_chance(statistic, partitions, harmless_share * self.rows)


def _frequent(table: pd.DataFrame) -> pd.DataFrame:
    if not table.index.is_unique:
        table = table.groupby(level=0, sort=False).sum()
    if len(table) > MAX_TALLIED:
        table = table.nlargest(MAX_TALLIED, "count")
    if sum(map(_length, table.index)) > MAX_TALLIED_CHARACTERS:
        table = table.sort_values("count", ascending=False, kind="stable")
        table = table[np.cumsum(table.index.map(_length)) <= MAX_TALLIED_CHARACTERS]
    return table


def _length(value: object) -> int:
    return len(value) if isinstance(value, str) else 0


def _beyond_chance(statistic: np.ndarray, partitions: int, harmless: np.ndarray | float) -> bool:
    """Test chi-squared statistics, with a margin that thousands of columns do not reach by luck."""
    excess = statistic - (partitions - 1)
    return bool(np.any((excess > 30 + 6 * math.sqrt(2 * (partitions - 1))) & (excess > harmless)))
