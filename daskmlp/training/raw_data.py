"""Checking that a trainer's data suits its network, which is all that is done to it."""

from dataclasses import replace
from functools import partial

import numpy as np

from daskmlp.data.checks import check_finite, mean_weight, refuse_rows, total_weight
from daskmlp.data.partitions import Origin, Partitions
from daskmlp.data.rows import Rows, without_weightless
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.tables import Matrix, is_sparse
from daskmlp.training.program import Program


def for_network(data: Partitions, program: Program, scheduler: Scheduler) -> Partitions:
    """Check each partition as it loads, and scale the weights to a mean of 1."""
    mean = 1.0
    if data.weights:
        mean = mean_weight(scheduler.compute(total_weight(data)), data.total_rows)
    check = partial(
        _checked,
        shape=(program.architecture.n_inputs, program.architecture.n_outputs),
        loss=program.loss if isinstance(program.loss, str) else None,
        dtype=program.dtype,
        mean=mean,
    )
    return replace(data.checked(check), weights=())


def _checked(
    rows: Rows, origin: Origin, shape: tuple[int, int], loss: str | None, dtype: str, mean: float
) -> Rows:
    n_inputs, n_outputs = shape
    if rows.x.shape[1] != n_inputs:
        raise ValueError(f"The network takes {n_inputs} inputs, but X has {rows.x.shape[1]} a row.")
    x, y = _numbers(rows.x, "X", dtype, origin), _numbers(rows.y, "y", dtype, origin)
    if y.ndim == 1 and n_outputs > 1:
        fix = f"Give numbers from 0 to {n_outputs - 1}, or a column for each output."
        refuse_rows(
            (y < 0) | (y >= n_outputs) | (y != y // 1), origin, "y is not a class number", fix
        )
    else:
        y = y.reshape(len(y), -1)
        if y.shape[1] != n_outputs:
            raise ValueError(f"The network has {n_outputs} outputs, but y has {y.shape[1]} a row.")
        problem = f"y does not suit the {loss} loss"
        if loss in ("log", "cross_entropy"):
            refuse_rows((y < 0) | (y > 1), origin, problem, "Targets must be from 0 to 1.")
        elif loss == "hinge":
            refuse_rows(
                ~np.isin(y, (-1, 0, 1)), origin, problem, "Targets must be -1 (or 0) and 1."
            )
        elif loss == "poisson":
            refuse_rows(y < 0, origin, problem, "Targets must not be negative.")
    if rows.weight is not None:
        y = without_weightless(y, rows.weight)
    return Rows(x, y, None if rows.weight is None else rows.weight / mean)


def _numbers(values: Matrix, name: str, dtype: str, origin: Origin) -> Matrix:
    if not is_sparse(values):
        values = np.asarray(values)
    if values.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}. {_ESTIMATORS}")
    try:
        with np.errstate(over="ignore"):  # Reported below, as infinity.
            values = values if values.dtype.kind in "iu" else values.astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}. {_ESTIMATORS}") from error
    check_finite(values, name, origin)
    return values


_ESTIMATORS = "MLPClassifier and MLPRegressor take text, dates and missing values."
