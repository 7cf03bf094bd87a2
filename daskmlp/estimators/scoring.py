"""Scoring a predictor chunk by chunk, wherever the chunks are."""

import warnings
from typing import Any

from daskmlp.data.blocks import Block, as_block
from daskmlp.data.chunks import is_lazy, unwrap
from daskmlp.data.graphs import constant, task, tree
from daskmlp.data.partitions import Origin, check_inputs, partition
from daskmlp.data.scheduler import active_scheduler
from daskmlp.data.targets import Classes, Target, in_order
from daskmlp.estimators.metrics import Sums, add_sums, block_sums, finalize
from daskmlp.estimators.predictor import Predictor
from daskmlp.network.process import as_dask_task


def evaluate(predictor: Predictor, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
    """Return every metric of the predictor's task. Data in memory is scored right here."""
    if y is None:
        raise ValueError("Scoring needs targets, but y is None.")
    metrics = finalize(
        _sums(
            predictor, [unwrap(v) for v in (X, in_order(y, predictor.target_names), sample_weight)]
        ),
        predictor.target,
    )
    report_unknown_labels(metrics, predictor.target)
    return metrics


def report_unknown_labels(metrics: dict[str, Any], target: Target) -> None:
    """Warn of labels that are not classes; if most rows have one, they are misspelled."""
    if isinstance(target, Classes) and (unknown := metrics.get("unknown_labels")):
        message = target.describe_unknown(list(unknown))
        if metrics["log_loss"] is None or sum(unknown.values()) > metrics["rows"] / 2:
            raise ValueError(message)
        warnings.warn(f"{message} Their rows count as wrong.", stacklevel=5)


@as_dask_task()
def _score_chunk(block: Block, predictor: Predictor, origin: Origin) -> Sums:
    return block_sums(block, predictor, origin)


def _sums(predictor: Predictor, inputs: list[Any]) -> Sums:
    if not any(map(is_lazy, inputs)):
        check_inputs(*inputs)
        return block_sums(as_block(*inputs), predictor, Origin(0, 0, (0,)))
    with active_scheduler(inputs) as scheduler:
        data = partition(scheduler, *inputs, stage=False)
        shared = constant("model", predictor)
        pairs = zip(data.blocks, data.origins, strict=True)
        parts = [
            task("score", _score_chunk, block, shared, origin=origin) for block, origin in pairs
        ]
        return scheduler.compute(tree("score-sum", add_sums, parts))
