"""Metrics as reductions: each block gives sums, sums add up, and the total gives the figures."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from typing import Any

import numpy as np

from daskmlp.data.blocks import Block
from daskmlp.data.checks import check_weights, mean_weight
from daskmlp.data.partitions import Origin
from daskmlp.data.targets import Classes, Flags, Quantities, Target, as_columns, check_targets
from daskmlp.estimators.predictor import Predictor

Sums = dict[str, Any]

# AUC is read from histograms of the scores' log-odds, which share this many bins.
AUC_BINS = 1 << 17
AUC_RANGE = 40.0
# With more classes than this, AUC and the confusion matrix are left out.
MAX_DETAILED_CLASSES = 256


def block_sums(block: Block, predictor: Predictor, origin: Origin) -> Sums:
    """Return what one block adds to every metric of the predictor's task."""
    target = predictor.target
    check_weights(block.weight, origin)
    block = check_targets(block, origin, classify=not isinstance(target, Quantities))
    return reduce(add_sums, (_sums(part, predictor) for part in predictor.portions(block)))


def _sums(block: Block, predictor: Predictor) -> Sums:
    target, y = predictor.target, block.y
    weight = np.ones(len(y)) if block.weight is None else block.weight
    outputs = predictor.outputs(block.x).astype(np.float64)
    if isinstance(target, Classes):
        sums = _class_sums(target, y, outputs, weight)
    elif isinstance(target, Flags):
        sums = _flag_sums(target.encode(y), outputs, weight)
    else:
        sums = _quantity_sums(target, y, outputs, weight)
    return sums | {"rows": len(y), "weight": weight.sum()}


def add_sums(*parts: Sums) -> Sums:
    """Add the sums of several blocks."""
    return {name: sum((part[name] for part in parts[1:]), parts[0][name]) for name in parts[0]}


def finalize(sums: Sums, target: Target) -> dict[str, Any]:
    """Turn total sums into metrics, as plain Python values."""
    weight = mean_weight(sums["weight"], 1)
    metrics: dict[str, Any] = {"rows": sums["rows"]}
    if isinstance(target, Quantities):
        variation = sums["squares"] - sums["offsets"] ** 2 / weight
        explained = 1 - sums["squared_error"] / np.where(variation > 0, variation, 1)
        # For a constant target, scikit-learn gives 1 to a perfect prediction and 0 to any other.
        r2 = np.where(variation > 1e-12 * sums["squares"], explained, sums["squared_error"] == 0)
        return metrics | {
            "rmse": float(np.sqrt(sums["squared_error"] / weight).mean()),
            "mae": float(sums["absolute_error"].mean() / weight),
            "r2": float(r2.mean()),
        }
    metrics["accuracy"] = float(sums["correct"] / weight)
    metrics["log_loss"] = float(sums["log_loss"] / sums["known"]) if sums["known"] else None
    if "histograms" in sums:
        metrics["auc"] = _auc(sums["histograms"])
    if isinstance(target, Classes) and "confusion" in sums:
        whole = (sums["confusion"] % 1 == 0).all()
        metrics["classes"] = target.values.tolist()
        metrics["confusion_matrix"] = sums["confusion"].astype(int if whole else float).tolist()
    if sums.get("unknown"):
        metrics["unknown_labels"] = dict(sums["unknown"].most_common(100))
    return metrics


def _class_sums(target: Classes, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Sums:
    if y.ndim != 1:
        raise ValueError(f"The model gives one label a row, but y has shape {y.shape}.")
    actual, count = target.positions(y), target.width
    known = actual >= 0
    unknown = Counter(dict(Counter(y[~known].tolist()).most_common(100)))
    actual, outputs, weight = actual[known], outputs[known], weight[known]
    predicted = outputs.argmax(axis=1)
    sums = {
        "unknown": unknown,
        "known": weight.sum(),
        "correct": weight @ (predicted == actual),
        "log_loss": weight @ -_log(outputs[np.arange(len(actual)), actual]),
    }
    if count <= MAX_DETAILED_CLASSES:
        cells = np.bincount(actual * count + predicted, weight, count * count)
        sums["confusion"] = cells.reshape(count, count)
        truth = actual[:, None] == np.arange(count)
        if count == 2:  # The ratio keeps apart scores that both round to 1.
            sums["histograms"] = _histograms(truth[:, 1:], np.diff(_log(outputs)), weight)
        else:
            sums["histograms"] = _histograms(truth, _log(outputs) - _log(1 - outputs), weight)
    return sums


def _flag_sums(y: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Sums:
    truth = y == 1
    sums = {
        "known": weight.sum(),
        "correct": weight @ ((outputs > 0.5) == truth).all(axis=1),
        "log_loss": weight @ -_log(np.where(truth, outputs, 1 - outputs)).mean(axis=1),
    }
    if y.shape[1] <= MAX_DETAILED_CLASSES:
        sums["histograms"] = _histograms(truth, _log(outputs) - _log(1 - outputs), weight)
    return sums


def _quantity_sums(
    target: Quantities, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray
) -> Sums:
    y = as_columns(y, target.width).astype(np.float64)
    error = target.decode(outputs).reshape(y.shape) - y
    offset = y - target.centre  # Near the mean, so that the variance does not cancel away.
    return {
        "squared_error": weight @ error**2,
        "absolute_error": weight @ abs(error),
        "offsets": weight @ offset,
        "squares": weight @ offset**2,
    }


def _log(probability: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probability, np.finfo(np.float64).eps))


def _histograms(truth: np.ndarray, log_odds: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weight in each (column, truth, score bin)."""
    columns = truth.shape[1]
    bins = max(4096, AUC_BINS // columns)
    place = np.clip((log_odds / AUC_RANGE + 1) * (bins / 2), 0, bins - 1).astype(np.int64)
    cells = (np.arange(columns) * 2 + truth) * bins + place
    totals = np.bincount(cells.ravel(), np.repeat(weight, columns), columns * 2 * bins)
    return totals.reshape(columns, 2, bins)


def _auc(histograms: np.ndarray) -> float | None:
    """Return the mean AUC of the columns that have both outcomes."""
    negative, positive = histograms[:, 0], histograms[:, 1]
    wins = (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1)
    pairs = positive.sum(axis=1) * negative.sum(axis=1)
    return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else None
