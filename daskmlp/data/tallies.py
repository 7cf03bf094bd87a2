"""Summaries that are made for each partition and then merged, in bounded memory.

Each also measures how much the partitions differ, which tells ordered rows from mixed ones.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

# A tally's texts may be so long on average, and beyond that so long in all.
USUAL_CHARACTERS, SPARE_CHARACTERS = 64, 32_000_000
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
        values: list | pd.Index,
        weight: np.ndarray | None = None,
    ) -> Tally:
        """Count one partition's rows, given as positions in `values`."""
        count = np.bincount(codes, minlength=len(values))
        columns = {
            "count": count,
            "weight": np.bincount(codes, weight, minlength=len(values)),
            "squares": count**2 / max(1, len(codes)),
        }
        if isinstance(values, list):
            values = pd.Index(values, dtype=object, tupleize_cols=False)
        table = pd.DataFrame(columns, values)[count > 0]
        return cls(table if table.index.is_unique else _summed(table), len(codes))

    def merge(self, other: Tally) -> Tally:
        """Return the tally of both."""
        return Tally(_summed(pd.concat([self.table, other.table])), self.rows + other.rows)

    def largest(self, most: int) -> Tally:
        """Keep only the most frequent values."""
        return (
            Tally(self.table.nlargest(most, "count"), self.rows) if len(self.table) > most else self
        )

    def __sizeof__(self) -> int:
        return int(self.table.memory_usage().sum())

    def is_ordered(self, partitions: int, harmless_share: float = HARMLESS_SHARE) -> bool:
        """Tell whether any value is spread over the partitions less evenly than by chance."""
        return _beyond_chance(self._unevenness(10), partitions, harmless_share * self.rows)

    def is_grouped(self, partitions: int) -> bool:
        """Tell whether rare values keep to a few partitions each, as in rows sorted by an id."""
        statistic = self._unevenness(2)
        return len(statistic) >= 1000 and bool(statistic.mean() > 1.5 * (partitions - 1))

    def _unevenness(self, least: int) -> np.ndarray:
        """Return a chi-squared statistic for each value that occurs at least so often."""
        common = self.table[(self.table["count"] >= least) & (self.table["count"] < self.rows)]
        count, share = common["count"].to_numpy(), common["count"].to_numpy() / self.rows
        return (common["squares"].to_numpy() - count * share) / (share * (1 - share))


def most_frequent(tallies: Sequence[Tally], most: int) -> list[Tally]:
    """Keep at most `most` values in all, the most frequent of whichever column."""
    tallies = [_without_long_texts(tally) for tally in tallies]
    if sum(len(tally.table) for tally in tallies) <= most:
        return tallies
    counts = [tally.table["count"].to_numpy() for tally in tallies]
    least = -np.partition(-np.concatenate(counts), most)[most]
    # Values of the lowest count that is kept share the room that is left.
    room = most - sum(np.count_nonzero(count > least) for count in counts)
    share = room / sum(np.count_nonzero(count == least) for count in counts)
    kept = []
    for tally, count in zip(tallies, counts, strict=True):
        ties = np.cumsum(count == least)
        is_kept = (count > least) | ((count == least) & (ties <= share * ties.max(initial=0)))
        kept.append(Tally(tally.table[is_kept], tally.rows))
    return kept


def _summed(table: pd.DataFrame) -> pd.DataFrame:
    positions, values = table.index.factorize(use_na_sentinel=False)
    sums = {n: np.bincount(positions, column).astype(column.dtype) for n, column in table.items()}
    return pd.DataFrame(sums, values)


def _without_long_texts(tally: Tally) -> Tally:
    table = tally.table
    if table.index.nbytes <= SPARE_CHARACTERS + USUAL_CHARACTERS * len(table):
        return tally
    table = table.sort_values("count", ascending=False, kind="stable")
    excess = np.cumsum(table.index.str.len().to_numpy(np.int64) - USUAL_CHARACTERS)
    return Tally(table[np.maximum.accumulate(excess) <= SPARE_CHARACTERS], tally.rows)


def _beyond_chance(statistic: np.ndarray, partitions: int, harmless: np.ndarray | float) -> bool:
    """Test chi-squared statistics, with a margin that thousands of columns do not reach by luck."""
    excess = statistic - (partitions - 1)
    return bool(np.any((excess > 30 + 6 * math.sqrt(2 * (partitions - 1))) & (excess > harmless)))
