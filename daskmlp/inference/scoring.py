"""Metrics as reductions: each partition gives sums, sums add up, and the head gives the figures."""

from functools import partial, reduce

import numpy as np

from daskmlp.data.checks import check_labeled, mean_weight
from daskmlp.data.inputs import Inputs
from daskmlp.data.partitions import Origin, Partitions, partition
from daskmlp.data.rows import Rows
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.graphs import constant, task, tree
from daskmlp.execution.process import as_dask_task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.inference.placement import placed
from daskmlp.model.heads.base import Head, Metrics, Sums
from daskmlp.model.model import Model
from daskmlp.model.tables import is_lazy


def evaluate(model: Model, inputs: Inputs) -> Metrics:
    """Return every metric of the model's head. Data in memory is scored right here."""
    inputs = matched(model, inputs)
    if not any(map(is_lazy, inputs)):
        inputs.checked(bool(model.schema.n_sparse))
        rows = check_labeled(Rows.of(*inputs), Origin(0, 0, (0,)), model.head.has_labels)
        return metrics_of(sums_of(rows, model), model.head)
    with active_scheduler(inputs) as scheduler:
        shared = constant("model", placed(model))
        data = labeled_partitions(scheduler, model, inputs)
        sums = [task("score", _score, part, shared) for part in data.parts]
        return metrics_of(scheduler.compute(tree("score-sum", add_sums, sums)), model.head)


def matched(model: Model, inputs: Inputs) -> Inputs:
    """Check that rows suit a model and have targets, and put those in the model's order."""
    if inputs.y is None:
        raise ValueError("Scoring needs targets, but y is None.")
    inputs = inputs.unwrapped()
    model.schema.admit(inputs.X, model.kind)
    return inputs.with_targets(model.schema.target_names)


def labeled_partitions(scheduler: Scheduler, model: Model, inputs: Inputs) -> Partitions:
    """Return `matched` rows for one pass, with their targets and weights checked as they load."""
    check = partial(check_labeled, has_labels=model.head.has_labels)
    return partition(scheduler, inputs, schema=model.schema, stage=False).checked(check)


def sums_of(rows: Rows, model: Model) -> Sums:
    """Return what checked rows add to every metric."""
    return reduce(add_sums, (_sums(rows.take(some), model) for some in model.portions(len(rows))))


def add_sums(*parts: Sums) -> Sums:
    """Add the sums of different rows."""
    return {name: sum((part[name] for part in parts[1:]), parts[0][name]) for name in parts[0]}


def metrics_of(sums: Sums, head: Head) -> Metrics:
    """Turn the sums of all rows into metrics."""
    return {"rows": sums["rows"], **head.metrics(sums, mean_weight(sums["weight"], 1))}


@as_dask_task()
def _score(rows: Rows, model: Model) -> Sums:
    return sums_of(rows, model)


def _sums(rows: Rows, model: Model) -> Sums:
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    sums = model.head.sums(rows.y, model.outputs(rows.x).astype(np.float64), weight)
    return sums | {"rows": len(rows), "weight": weight.sum()}
