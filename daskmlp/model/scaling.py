"""Scaling that neither outliers nor near-constant columns can wreck."""

import numpy as np

# Scaled values grow only logarithmically past the first figure, and stop at the second.
LINEAR_RANGE = 5.0
MAX_VALUE = 20.0
_NORMAL_90TH = 1.645


def robust_scale(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's centre and spread, from rows of shape (n, n_columns) with NaN.

    For normal values these are the mean and the standard deviation. The spread is read from the
    90th percentile of the distances to the median, leaving out distances of 0: a column that is
    nearly always the same, such as a border pixel, is scaled by the size of its exceptions.
    It is 0 where the sample shows only one value.
    """
    values = np.sort(np.ascontiguousarray(sample.T), axis=1)  # NaN sorts last.
    columns, present = np.arange(len(values)), (~np.isnan(values)).sum(axis=1)
    median = np.nan_to_num(values[columns, np.maximum(present - 1, 0) // 2])
    offsets = values - median[:, None]
    offsets[np.isnan(offsets)] = 0
    distances = np.sort(abs(offsets), axis=1)
    spread = distances[columns, -1 - np.count_nonzero(distances, axis=1) // 10] / _NORMAL_90TH
    limit = LINEAR_RANGE * spread[:, None]
    return median + offsets.clip(-limit, limit).sum(axis=1) / np.maximum(present, 1), spread


def compress_tails(scaled: np.ndarray) -> None:
    """Draw in far values, in place. Their order is kept, so heavy tails can still be learned."""
    far = np.flatnonzero(abs(scaled) > LINEAR_RANGE)
    if len(far):
        values = scaled.flat[far]
        size = LINEAR_RANGE + np.log1p(abs(values) - LINEAR_RANGE)
        scaled.flat[far] = np.copysign(np.minimum(size, MAX_VALUE), values)
