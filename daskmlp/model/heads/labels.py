"""What the heads that give probabilities share: accuracy, log loss and AUC."""

from typing import ClassVar

import numpy as np

from daskmlp.model.heads.base import Head, Metrics, Sums

# AUC is read from histograms of the scores' log-odds, which share this many bins.
AUC_BINS = 1 << 17
AUC_RANGE = 40.0
# With more classes than this, AUC and the confusion matrix are left out.
MAX_DETAILED_CLASSES = 256


class Labels(Head):
    """A head whose sums are ``correct``, ``known``, ``log_loss`` and perhaps ``histograms``."""

    has_labels = True
    worsening: ClassVar = {"accuracy": -1, "log_loss": 1}

    def metrics(self, sums: Sums, weight: float) -> Metrics:
        metrics: Metrics = {"accuracy": float(sums["correct"] / weight)}
        metrics["log_loss"] = float(sums["log_loss"] / sums["known"]) if sums["known"] else None
        if "histograms" in sums:
            metrics["auc"] = _auc(sums["histograms"])
        return metrics


def safe_log(probability: np.ndarray) -> np.ndarray:
    """Return a logarithm that is finite at 0."""
    return np.log(np.maximum(probability, np.finfo(np.float64).eps))


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Return the logarithm of p / (1 - p)."""
    return safe_log(probability) - safe_log(1 - probability)


def histograms(truth: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weight in each (column, truth, bin), for log-odds of shape (n_rows, n_columns)."""
    columns = truth.shape[1]
    bins = max(4096, AUC_BINS // columns)
    place = np.clip((scores / AUC_RANGE + 1) * (bins / 2), 0, bins - 1).astype(np.int64)
    cells = (np.arange(columns) * 2 + truth) * bins + place
    totals = np.bincount(cells.ravel(), np.repeat(weight, columns), columns * 2 * bins)
    return totals.reshape(columns, 2, bins)


def _auc(weights: np.ndarray) -> float | None:
    """Return the mean AUC of the columns that have both outcomes."""
    negative, positive = weights[:, 0], weights[:, 1]
    wins = (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1)
    pairs = positive.sum(axis=1) * negative.sum(axis=1)
    return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else None
