"""Permutation importance, computed chunk by chunk wherever the chunks are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse

from daskmlp.data.inputs import Inputs
from daskmlp.data.partitions import Partitions
from daskmlp.data.rows import Rows
from daskmlp.data.shuffle import shuffled, task_seed
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.graphs import constant, task, tree
from daskmlp.execution.process import as_dask_task
from daskmlp.inference.placement import model_of, placed
from daskmlp.inference.scoring import add_sums, labeled_partitions, matched, metrics_of, sums_of
from daskmlp.model.arguments import check_choice, check_count
from daskmlp.model.heads.base import Sums
from daskmlp.model.model import Model
from daskmlp.model.sparse import SparseFrame
from daskmlp.model.tables import Data, Matrix

# The columns of a partition are shared among this many tasks, so a small sample fills a cluster.
COLUMN_GROUPS = 16
MAX_SPARSE_COLUMNS = 20_000


@dataclass(frozen=True, eq=False)
class Importance:
    """How much a metric worsens when each column is shuffled.

    Attributes
    ----------
    names : tuple of str
        The columns; ``x0``, ``x1``, ... for an array.
    importances : ndarray of shape (n_features, n_repeats)
        Positive where the model relies on the column.
    metric : str
        What was measured.
    baseline : float
        Its value with nothing shuffled.
    """

    names: tuple[str, ...]
    importances: np.ndarray
    metric: str
    baseline: float

    @property
    def importances_mean(self) -> np.ndarray:
        """The mean over the repeats, of shape (n_features,)."""
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> np.ndarray:
        """The standard deviation over the repeats, of shape (n_features,)."""
        return self.importances.std(axis=1)


def permutation_importance(
    model: object,
    X: Data,
    y: Data,
    sample_weight: Data = None,
    *,
    metric: str | None = None,
    n_repeats: int = 3,
    max_rows: int | None = 50_000,
    random_state: int | None = 0,
) -> Importance:
    """Measure how much a model relies on each column, on the active cluster or on threads.

    Parameters
    ----------
    model : estimator, Model or MultilayerPerceptron
        A fitted model.
    X : array, sparse matrix or data frame of shape (n_rows, ...)
        Rows that the model was not trained on, lazy or not, in any order.
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
        Labels or targets.
    sample_weight : array-like of shape (n_rows,), optional
        Each row's influence.
    metric : str, optional
        ``"accuracy"`` (the default) or ``"log_loss"`` for labels; ``"r2"`` (the default),
        ``"rmse"`` or ``"mae"`` for quantities.
    n_repeats : int
        Shuffles of each column.
    max_rows : int or None
        The size of a sample from all chunks, or None for every row. Each row is predicted
        ``n_features * n_repeats`` times.
    random_state : int or None
        Fixes the sample and the shuffles.

    Returns
    -------
    Importance
    """
    model = placed(model_of(model))
    inputs = matched(model, Inputs(X, y, sample_weight))
    schema, metrics = model.schema, model.head.worsening
    if schema.n_sparse > MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"Each column costs a pass over the rows, so at most {MAX_SPARSE_COLUMNS:,} sparse "
            f"ones can be shuffled, not {schema.n_sparse:,}. Score with chosen columns zeroed."
        )
    metric = metric or next(iter(metrics))
    check_choice("metric", metric, metrics)
    check_count("n_repeats", n_repeats)
    if max_rows is not None:
        check_count("max_rows", max_rows)
    rng = np.random.default_rng(random_state)
    groups = np.array_split(np.arange(schema.width), min(COLUMN_GROUPS, schema.width))

    with active_scheduler(inputs) as scheduler:
        data = sample(labeled_partitions(scheduler, model, inputs), max_rows, rng)
        if len(data) > 1:
            # A column that the rows are sorted by hardly varies within a chunk. Once rows are
            # mixed between chunks, shuffling within each is as good as shuffling them all.
            data = shuffled(data, scheduler, task_seed(rng))
        shared = constant("model", model)
        seeded = [(part, task_seed(rng)) for part in data.parts]
        trials: list[list] = [[None], *(np.repeat(group, n_repeats).tolist() for group in groups)]
        totals = []
        for columns in trials:
            run = partial(_trial_sums, columns=columns)
            parts = [task("importance", run, part, shared, seed=seed) for part, seed in seeded]
            totals.append(tree("importance-sum", _add_trials, parts))
        sums = [trial for some in scheduler.stream(totals) for trial in some]

    baseline, *found = (metrics_of(trial, model.head) for trial in sums)
    values = np.reshape([trial[metric] for trial in found], (schema.width, n_repeats))
    worsening = metrics[metric] * (values - baseline[metric]) + 0.0  # Never -0.
    names = schema.names or tuple(f"x{index}" for index in range(schema.width))
    return Importance(names, worsening, metric, baseline[metric])


def sample(data: Partitions, max_rows: int | None, rng: np.random.Generator) -> Partitions:
    """Draw at most `max_rows` rows, evenly from all partitions."""
    if max_rows is None or data.total_rows <= max_rows:
        return data
    quotas = np.diff(np.cumsum([0, *data.rows]) * max_rows // data.total_rows).tolist()
    draws = [
        task("sample", _draw, part, count=quota, seed=task_seed(rng))
        for part, quota in zip(data.parts, quotas, strict=True)
    ]
    # The draws are joined, since a column cannot be shuffled well among a handful of rows.
    return data.gathered(draws, quotas)


def _draw(rows: Rows, count: int, seed: int) -> Rows:
    return rows.take(np.random.default_rng(seed).choice(len(rows), count, replace=False))


@as_dask_task()
def _trial_sums(rows: Rows, model: Model, columns: list[int | None], seed: int) -> list[Sums]:
    """Score rows once for each of `columns`, with that one shuffled; None shuffles none."""
    rng, trials = np.random.default_rng(seed), []
    for column in columns:
        x = rows.x
        if column is not None:
            x = _permuted(x, column, model.schema.names, rng.permutation(len(rows)))
        sums = sums_of(replace(rows, x=x), model)
        # These two are large, and no metric here needs them.
        trials.append({n: v for n, v in sums.items() if n not in ("histograms", "confusion")})
    return trials


def _permuted(x: Matrix, column: int, names: tuple[str, ...], order: np.ndarray) -> Matrix:
    if isinstance(x, SparseFrame):
        name = (names or x.columns)[column]
        if name in x.names:
            return replace(x, matrix=_permuted(x.matrix, x.names.index(name), (), order).tocsr())
        return replace(x, dense=_permuted(x.dense, 0, (name,), order))
    if scipy.sparse.issparse(x):
        return scipy.sparse.hstack([x[:, :column], x[:, [column]][order], x[:, column + 1 :]])
    if isinstance(x, pd.DataFrame):
        place = list(map(str, x.columns)).index(names[column]) if names else column
        x = x.copy(deep=False)
        x.isetitem(place, x.iloc[:, place].array.take(order))
        return x
    x = x.copy()
    x[:, column] = x[order, column]
    return x


def _add_trials(*parts: list[Sums]) -> list[Sums]:
    return [add_sums(*trial) for trial in zip(*parts, strict=True)]
