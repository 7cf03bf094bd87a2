"""Scaling that neither outliers nor near-constant columns can wreck."""

import numpy as np

# Scaled values grow only logarithmically past the first figure, and stop at the second.
LINEAR_RANGE = 5.0
MAX_VALUE = 20.0
_NORMAL_90TH = 1.645
# Past so many spreads from 0, float32 rounds a value by more than a ten-thousandth of a spread.
_FLOAT32_REACH = 1000
# A placeholder lies beyond a gap of so many times the range of the real values, if those are at
# least so many different ones.
_PLACEHOLDER_GAPS = ((8, 10), (300, 2))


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


def without_placeholders(sample: np.ndarray) -> np.ndarray:
    """Return rows of shape (n, n_columns) with NaN for codes, such as 999999, far from the rest.

    However many rows hold one, it says nothing about the scale of the real values.
    """
    sample, ordered = sample.copy(), np.sort(sample, axis=0)
    widest_gap = np.nan_to_num(np.diff(ordered, axis=0)).max(axis=0, initial=0)
    extent = np.nan_to_num(np.fmax.reduce(ordered, axis=0) - ordered[0])
    # With a code at either end, the wider gap is still a good part of the whole.
    for index in np.flatnonzero(widest_gap > 0.4 * extent):
        column = sample[:, index]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        for low, high in _trimmings(len(values)):
            real = values[low:high]
            gaps = [real[0] - values[low - 1]] if low else []
            gaps += [values[high] - real[-1]] if high < len(values) else []
            is_far = any(
                len(real) >= different and min(gaps) > times * np.ptp(real)
                for times, different in _PLACEHOLDER_GAPS
            )
            if is_far and counts[low:high].sum() >= max(10, 0.05 * counts.sum()):
                column[(column < real[0]) | (column > real[-1])] = np.nan
                break
    return sample


def _trimmings(count: int) -> list[tuple[int, int]]:
    """Return the ways to leave up to three values off each end, those that leave most off first."""
    ways = [(low, count - high) for low in range(4) for high in range(4) if low or high]
    kept = [(low, high) for low, high in ways if high - low > count / 2]
    return sorted(kept, key=lambda way: way[1] - way[0])


def needs_float64(centre: np.ndarray, factor: np.ndarray) -> bool:
    """Tell whether values lie so far from 0, beside their spread, that float32 would blur them."""
    return bool((abs(centre * factor) > _FLOAT32_REACH).any())


def compress_tails(scaled: np.ndarray) -> None:
    """Draw in far values, in place. Their order is kept, so heavy tails can still be learned."""
    far = np.flatnonzero(abs(scaled) > LINEAR_RANGE)
    if len(far):
        values = scaled.flat[far]
        size = LINEAR_RANGE + np.log1p(abs(values) - LINEAR_RANGE)
        scaled.flat[far] = np.copysign(np.minimum(size, MAX_VALUE), values)
