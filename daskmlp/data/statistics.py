"""Target statistics: what the targets are like for each value of a category column.

A training row must not see its own target, or the network would learn to trust the statistic far
more than it deserves. So the rows fall into folds, and each gets the statistic of the other folds.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from daskmlp.data.partitions import Partitions
from daskmlp.data.rows import Rows
from daskmlp.execution.graphs import add, task, tree
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.encoding import Encoding
from daskmlp.model.heads.base import Summarise
from daskmlp.model.schema import CATEGORY

FOLDS = 8
# A value's mean is drawn towards that of all rows, as if it had so many more average rows.
PRIOR_ROWS = 10


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """The statistics that training rows get.

    Attributes
    ----------
    tables : dict of int to ndarray of shape (FOLDS, n_values + 1, n_statistics)
        By the place of the column's code in an encoded row.
    columns : slice
        Where the statistics lie in an encoded row.
    seed : int
        Fixes the folds.
    """

    tables: dict[int, np.ndarray]
    columns: slice
    seed: int

    def write(self, x: np.ndarray) -> None:
        """Replace the statistics in a partition's encoded rows."""
        folds = _folds(len(x), self.seed)
        found = [table[folds, x[:, code].astype(int)] for code, table in self.tables.items()]
        x[:, self.columns] = np.hstack(found)

    def __sizeof__(self) -> int:
        return sum(table.nbytes for table in self.tables.values())


def learn_statistics(
    scheduler: Scheduler,
    encoded: Partitions,
    encoding: Encoding,
    names: list[str],
    summarise: Summarise,
    seed: int,
) -> tuple[Encoding, OutOfFold]:
    """Take the statistics of some columns in one pass, whose memory follows their values.

    Parameters
    ----------
    scheduler : Scheduler
        Does the work.
    encoded : Partitions
        The training rows, whose last values are the codes that `encoding` gives.
    encoding : Encoding
        If it has statistics, those stay for the values that these rows lack.
    names : list of str
        The columns.
    summarise : callable
        `Head.summaries`, as a function of the targets alone.
    seed : int
        Fixes the folds.
    """
    known = dict(zip(encoding.schema.named(CATEGORY), encoding.vocabularies, strict=True))
    sizes = {encoding.code_column(name) - encoding.width: len(known[name]) + 1 for name in names}
    how = {"sizes": sizes, "summarise": summarise, "seed": seed}
    parts = [task("target-statistics", _sums, part, **how) for part in encoded.parts]
    sums = scheduler.compute(tree("target-statistics-merge", add, parts))

    whole, folded = {}, {}
    ends = np.cumsum(list(sizes.values()))[:-1]
    for name, some in zip(names, np.split(sums, ends, axis=1), strict=True):
        whole[name], folded[name] = _statistics(some)
        if name in encoding.statistics:
            is_absent = some[:, :, :1].sum(axis=0) == 0
            whole[name] = np.where(is_absent, encoding.statistics[name], whole[name])
    encoding = replace(encoding, statistics=whole)
    tables = {encoding.code_column(name): table for name, table in folded.items()}
    return encoding, OutOfFold(tables, encoding.layout.statistics, seed)


def _folds(rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, rows, 4]).integers(FOLDS, size=rows)


def _sums(rows: Rows, sizes: dict[int, int], summarise: Summarise, seed: int) -> np.ndarray:
    """Sum 1, each summary and its square, by weight; of shape (FOLDS, all codes, 1 + 2 n)."""
    summaries, folds = summarise(rows.y), _folds(len(rows), seed)
    values = np.column_stack([np.ones(len(rows)), summaries, summaries**2])
    values *= 1 if rows.weight is None else rows.weight[:, None]
    sums = []
    for column, size in sizes.items():
        cells = folds * size + rows.x[:, column].astype(int)
        found = [np.bincount(cells, value, FOLDS * size) for value in values.T]
        sums.append(np.stack(found, axis=1).reshape(FOLDS, size, -1))
    return np.concatenate(sums, axis=1)


def _statistics(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one column's scaled statistics from all folds, and from all but each one."""
    weight, (totals, squares) = sums[:, :, :1], np.split(sums[:, :, 1:], 2, axis=2)
    mean = totals.sum(axis=(0, 1)) / weight.sum()
    deviation = np.sqrt(np.maximum(squares.sum(axis=(0, 1)) / weight.sum() - mean**2, 1e-12))
    excess = totals - weight * mean
    all_excess, all_weight = excess.sum(axis=0), weight.sum(axis=0)
    whole = all_excess / (all_weight + PRIOR_ROWS)
    folded = (all_excess - excess) / (all_weight - weight + PRIOR_ROWS)
    # Statistics that hardly vary are noise, and stay small.
    spread = np.sqrt((all_weight * whole**2).sum(axis=0) / weight.sum()) + 0.1 * deviation
    return (whole / (2 * spread)).astype(np.float32), (folded / (2 * spread)).astype(np.float32)
