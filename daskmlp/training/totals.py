"""Making predictions add up to the targets, by one shift of the logits.

At a minimum of these losses they do so anyway. Dropout and early stopping end a fit short of one.
"""

from collections.abc import Callable

import numpy as np

from daskmlp.model.activations import linear, sigmoid, softmax
from daskmlp.model.losses import Loss

#: For each loss that learns a mean, what turns logits into that mean.
MEANS: dict[Loss, Callable[[np.ndarray], np.ndarray]] = {
    "cross_entropy": softmax,
    "log": sigmoid,
    "poisson": np.exp,
    "mse": linear,
}
TOLERANCE = 0.02
MAX_PASSES = 8
# Among many outputs, one with less than so many rows' worth is not worth another pass.
LEAST_TOTAL = 50
# Keeps the shift of an output that never occurs finite.
NUDGE = 0.01


def sums(loss: Loss, logits: np.ndarray, targets: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weighted totals of predictions, targets and 1, of shape (3, n_outputs)."""
    parts = (weight @ MEANS[loss](logits), weight @ targets, weight.sum())
    return np.array(np.broadcast_arrays(*parts), np.float64)


def correction(loss: Loss, totals: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the shift that `sums` call for, and whether it will do without another look."""
    predicted, actual, weight = totals
    if loss == "mse":
        return (actual - predicted) / weight, True
    shift = np.log((actual + NUDGE) / (predicted + NUDGE))
    if loss == "poisson":
        return shift, True
    if loss == "log":
        shift -= np.log((weight - actual + NUDGE) / (weight - predicted + NUDGE))
    least = min(LEAST_TOTAL, np.sort(actual)[-2:][0])
    error = abs(shift[(actual >= least) & (actual > 0)]).max(initial=0)
    # Rows that are predicted with confidence barely move, so a shift falls short.
    return shift * (error > TOLERANCE), bool(error < 1.5 * TOLERANCE)
