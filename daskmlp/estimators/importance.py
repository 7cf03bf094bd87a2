"""Permutation importance, computed chunk by chunk wherever the chunks are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from daskmlp.data.blocks import Block, take
from daskmlp.data.checks import check_weights
from daskmlp.data.graphs import constant, task, tree
from daskmlp.data.partitions import Origin, Partitions, gathered, partition
from daskmlp.data.scheduler import Scheduler, active_scheduler
from daskmlp.data.shuffle import shuffled, task_seed
from daskmlp.data.targets import Quantities, check_targets, in_order
from daskmlp.estimators.metrics import Sums, add_sums, block_sums, finalize
from daskmlp.estimators.predictor import Predictor, predictor_of
from daskmlp.estimators.scoring import report_unknown_labels
from daskmlp.network.process import as_dask_task
from daskmlp.training.arguments import check_choice, check_count

# For each metric, the direction in which it gets worse. The first is what `score` gives.
LABEL_METRICS = {"accuracy": -1, "log_loss": 1}
QUANTITY_METRICS = {"r2": -1, "rmse": 1, "mae": 1}
# The columns of a partition are shared among this many tasks, so a small sample fills a cluster.
COLUMN_GROUPS = 16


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
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    metric: str | None = None,
    n_repeats: int = 3,
    max_rows: int | None = 50_000,
    random_state: int | None = 0,
) -> Importance:
    """Measure how much a model relies on each column, on the active cluster or on threads.

    Parameters
    ----------
    model : estimator or MultilayerPerceptron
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
    predictor = predictor_of(model, X)
    target, schema = predictor.target, predictor.features.schema
    metrics = QUANTITY_METRICS if isinstance(target, Quantities) else LABEL_METRICS
    metric = metric or next(iter(metrics))
    check_choice("metric", metric, metrics)
    check_count("n_repeats", n_repeats)
    if max_rows is not None:
        check_count("max_rows", max_rows)
    rng, inputs = np.random.default_rng(random_state), (X, y, sample_weight)
    groups = np.array_split(np.arange(schema.width), min(COLUMN_GROUPS, schema.width))

    with active_scheduler(inputs) as scheduler:
        data = sample(scheduler, predictor, inputs, max_rows, rng)
        if len(data) > 1:
            # A column that the rows are sorted by hardly varies within a chunk. Once rows are
            # mixed between chunks, shuffling within each is as good as shuffling them all.
            data = shuffled(data, scheduler, task_seed(rng))
        shared = constant("model", predictor)
        seeded = [(block, task_seed(rng)) for block in data.blocks]
        trials: list[Any] = [[None], *(np.repeat(group, n_repeats).tolist() for group in groups)]
        totals = []
        for columns in trials:
            run = partial(_trial_sums, columns=columns)
            parts = [task("importance", run, block, shared, seed=seed) for block, seed in seeded]
            totals.append(tree("importance-sum", _add_trials, parts))
        baseline, *found = (finalize(s, target) for sums in scheduler.stream(totals) for s in sums)

    report_unknown_labels(baseline, target)
    values = np.reshape([trial[metric] for trial in found], (schema.width, n_repeats))
    worsening = metrics[metric] * (values - baseline[metric]) + 0.0  # Never -0.
    return Importance(
        tuple(schema.names or schema.number_names), worsening, metric, baseline[metric]
    )


def sample(
    scheduler: Scheduler,
    predictor: Predictor,
    inputs: tuple[Any, Any, Any],
    max_rows: int | None,
    rng: np.random.Generator,
) -> Partitions:
    """Draw at most `max_rows` checked rows of (X, y, sample_weight), evenly from all chunks."""
    if inputs[1] is None:
        raise ValueError("This needs targets, but y is None.")
    classify = not isinstance(predictor.target, Quantities)
    X, y, weight = inputs
    data = partition(
        scheduler, X, in_order(y, predictor.target_names), weight, stage=False
    ).checked(partial(_check, classify=classify))
    if max_rows is None or data.total_rows <= max_rows:
        return data
    quotas = np.diff(np.cumsum([0, *data.rows]) * max_rows // data.total_rows).tolist()
    draws = [
        task("sample", _draw, block, count=quota, seed=task_seed(rng))
        for block, quota in zip(data.blocks, quotas, strict=True)
    ]
    # The draws are joined, since a column cannot be shuffled well among a handful of rows.
    return gathered(draws, quotas, data.row_bytes)


def _check(block: Block, origin: Origin, classify: bool) -> Block:
    check_weights(block.weight, origin)
    return check_targets(block, origin, classify)


def _draw(block: Block, count: int, seed: int) -> Block:
    return take(block, np.random.default_rng(seed).choice(len(block), count, replace=False))


@as_dask_task()
def _trial_sums(block: Block, predictor: Predictor, columns: list, seed: int) -> list[Sums]:
    """Score a block once for each of `columns`, with that one shuffled; None shuffles none."""
    rng, trials = np.random.default_rng(seed), []
    for column in columns:
        x = block.x
        if column is not None:
            x = _permuted(x, column, predictor.features.schema.names, rng.permutation(len(block)))
        sums = block_sums(Block(x, block.y, block.weight), predictor, Origin(0, 0, (0,)))
        # These two are large, and no metric here needs them.
        trials.append({n: v for n, v in sums.items() if n not in ("histograms", "confusion")})
    return trials


def _permuted(x: Any, column: int, names: tuple[str, ...], order: np.ndarray) -> Any:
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
