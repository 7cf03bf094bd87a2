"""One streaming pass over the training rows, which learns all that preparation needs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from daskmlp.data.checks import check_finite, check_labeled
from daskmlp.data.partitions import Origin, Partitions
from daskmlp.data.rows import Rows
from daskmlp.data.split import Split
from daskmlp.data.tallies import Moments, Tally
from daskmlp.data.targets import TargetSurvey
from daskmlp.execution.graphs import task, tree
from daskmlp.model.frame_texts import from_texts
from daskmlp.model.reading import Typed, read_rows
from daskmlp.model.schema import Schema
from daskmlp.model.tables import Matrix, dense, is_sparse, take

# Quantiles come from a random sample of about this many values, within these numbers of rows.
SAMPLE_VALUES = 1_500_000
SAMPLE_ROWS = (200, 20_000)
# So does the test for order, from each partition.
ORDER_VALUES = 250_000
# Long vectors must not leave too few rows to rank the other numbers by.
SAMPLE_ROWS_WITH_VECTORS = 2000

#: Given a tally for each column, returns them cut down to a bounded size.
Prune = Callable[[list[Tally]], list[Tally]]


@dataclass(frozen=True)
class Survey:
    """What is known of some partitions' rows.

    Attributes
    ----------
    sample : ndarray of shape (n, n_numbers), or None for sparse data
        Random rows of the numeric columns.
    low, high : ndarray of shape (n_numbers,)
        Their extremes over all rows; NaN where a column has no value.
    has_missing : ndarray of shape (n_numbers,)
        Which of them lack a value somewhere.
    moments : Moments
        Of some rows from each partition.
    tallies : list of Tally
        One for each category column. Then, if columns stay sparse, one of those: how many values
        each has, with their squares as the weight.
    target : TargetSurvey
        The labels or targets.
    weight : float
        The total sample weight.
    sparse_bytes : int
        The size of the rows, if they are sparse; otherwise 0.
    """

    sample: np.ndarray | None
    low: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray
    moments: Moments
    tallies: list[Tally]
    target: TargetSurvey
    weight: float
    sparse_bytes: int

    def merge(self, other: Survey) -> Survey:
        """Return the survey of both."""
        return Survey(
            None if self.sample is None else np.concatenate([self.sample, other.sample]),
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.has_missing | other.has_missing,
            self.moments.merge(other.moments),
            [a.merge(b) for a, b in zip(self.tallies, other.tallies, strict=True)],
            self.target.merge(other.target),
            self.weight + other.weight,
            self.sparse_bytes + other.sparse_bytes,
        )

    def is_ordered(self, partitions: int, first_rules: bool = False) -> bool:
        """Tell whether partitions differ in any column. Order inside one never matters."""
        if self.target.is_ordered(partitions) or self.moments.is_ordered(partitions):
            return True
        if any(tally.is_ordered(partitions) for tally in self.tallies):
            return True
        return not first_rules and any(tally.is_grouped(partitions) for tally in self.tallies)

    def __sizeof__(self) -> int:
        return getattr(self.sample, "nbytes", 0) + sum(map(sys.getsizeof, self.tallies))


def survey(
    data: Partitions, split: Split, schema: Schema, has_labels: bool, weightless: bool, prune: Prune
) -> Delayed:
    """Build the pass; it computes to a `Survey` of the rows that `split` leaves for training.

    Rows of weight 0 count as absent, unless `weightless` ones are asked for.
    """
    wanted = np.clip(SAMPLE_VALUES // max(1, len(schema.number_names)), *SAMPLE_ROWS)
    wanted = max(wanted, SAMPLE_ROWS_WITH_VECTORS) if schema.vectors else wanted
    share = float(wanted / data.total_rows)
    settings: dict = {"split": split, "schema": schema, "has_labels": has_labels, "share": share}
    settings |= {"weightless": weightless, "prune": prune}
    parts = [
        task("statistics", _survey_rows, part, index=index, origin=origin, **settings)
        for index, (part, origin) in enumerate(zip(data.parts, data.origins, strict=True))
    ]
    return tree("statistics-merge", partial(_merge, prune=prune), parts)


def check_rows(rows: Rows, origin: Origin, schema: Schema, has_labels: bool) -> Rows:
    """Refuse what a survey would refuse, in rows that are only validated on."""
    _read_finite(rows, origin, schema, "The validation X")
    return check_labeled(rows, origin, has_labels)


def _read_finite(rows: Rows, origin: Origin, schema: Schema, name: str) -> Typed:
    typed = read_rows(schema, rows.x)
    for numbers in (typed.numbers, typed.sparse):
        if numbers is not None:
            check_finite(numbers, name, origin, allow_nan=True)
    return typed


def _merge(*surveys: Survey, prune: Prune) -> Survey:
    def merge(first: Survey, second: Survey) -> Survey:
        both = first.merge(second)
        return replace(both, tallies=prune(both.tallies))

    return reduce(merge, surveys)


def _survey_rows(
    rows: Rows,
    index: int,
    origin: Origin,
    split: Split,
    schema: Schema,
    has_labels: bool,
    share: float,
    weightless: bool,
    prune: Prune,
) -> Survey:
    numbers, categories, sparse = _read_finite(rows, origin, schema, "X")
    rows = check_labeled(rows, origin, has_labels)
    training = split.training_rows(index, len(rows))
    if rows.weight is not None and not weightless and not rows.weight.all():
        training = np.arange(len(rows))[training][rows.weight[training] > 0]
    numbers = take(numbers, training)
    count = numbers.shape[0]

    rng = np.random.default_rng([split.seed, index, 1])
    order = rng.permutation(count)
    sampled = order[: max(1, round(share * count))]
    for_order = order[: max(32, ORDER_VALUES // max(1, numbers.shape[1]))]
    tallies = [Tally.of(positions[training], from_texts(names)) for positions, names in categories]
    tallies += [] if sparse is None else [_sparse_tally(sparse[training])]
    return Survey(
        None if is_sparse(numbers) else numbers[sampled].astype(np.float64),
        *_extremes(numbers),
        Moments.of(dense(numbers[for_order])),
        prune(tallies),
        TargetSurvey.of(rows, has_labels, training, sampled),
        count if rows.weight is None else float(rows.weight[training].sum()),
        sys.getsizeof(rows) if is_sparse(numbers) else 0,
    )


def _sparse_tally(matrix: Matrix) -> Tally:
    squares = np.square(matrix.data, dtype=np.float64)
    is_filled = squares > 0  # Neither a stored 0 nor NaN.
    positions, columns = pd.factorize(matrix.indices[is_filled])
    return Tally.of(positions, pd.Index(columns, np.int32), squares[is_filled])


def _extremes(numbers: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's lowest and highest value, and whether it has NaN."""
    if not numbers.shape[0]:
        nothing = np.full(numbers.shape[1], np.nan)
        return nothing, nothing, np.zeros(numbers.shape[1], bool)
    low, high = (
        dense(end).astype(np.float64).ravel() for end in (numbers.min(axis=0), numbers.max(axis=0))
    )
    has_missing = np.isnan(low)
    if has_missing.any():
        gappy = pd.DataFrame(dense(numbers[:, has_missing]))
        low[has_missing], high[has_missing] = gappy.min(), gappy.max()
    return low, high, has_missing
