"""Finding out what a date tells about the future, by trying it on the past."""

from dataclasses import replace

import numpy as np

from daskmlp.model.periods import SEASONS, Period, season

ERAS = 8
# A stray date, far from the rest, must not make the future count as known.
STRAY_SHARE = 0.001
YEAR = 365.25


def learn_period(days: np.ndarray, day_of_year: np.ndarray, targets: np.ndarray) -> Period:
    """Return a date column's period, from a sample of rows.

    Parameters
    ----------
    days, day_of_year : ndarray of shape (n,)
        Two of the date's parts; NaN where it is missing.
    targets : ndarray of shape (n, n_summaries)
        As `Head.summaries` gives them.
    """
    present = ~np.isnan(days)
    if not present.any():
        return Period(0.0, 0.0)
    days, day_of_year, targets = days[present], day_of_year[present], targets[present]
    strays, ordered = int(STRAY_SHARE * len(days)), np.sort(days)
    period = Period(float(ordered[strays]), float(ordered[-1 - strays]), ERAS)
    has_trend = _has_trend(period.era(days).astype(int), targets)
    if has_trend:  # Within each year it would pass for a season.
        offsets = days - days.mean()
        targets = targets - np.outer(offsets, offsets @ targets / (offsets @ offsets))
    is_recent = days > period.last - YEAR
    seasonal = _repeats(season(day_of_year).astype(int), is_recent, targets)
    return replace(period, eras=ERAS if has_trend else 1, seasonal=seasonal)


def _has_trend(eras: np.ndarray, targets: np.ndarray) -> bool:
    """Tell whether the latest era foretold the next two far better than all earlier ones did."""
    counts, means = _group_means(eras, targets, ERAS)
    counts, means = counts[counts > 0], means[counts > 0]
    by_latest = by_all = 0.0
    for now in range(3, len(counts)):
        later, overall = slice(now, now + 2), np.average(means[:now], 0, counts[:now])
        by_latest += counts[later] @ ((means[later] - means[now - 1]) ** 2).sum(axis=1)
        by_all += counts[later] @ ((means[later] - overall) ** 2).sum(axis=1)
    return bool(by_latest < 0.6 * by_all)


def _repeats(seasons: np.ndarray, is_recent: np.ndarray, targets: np.ndarray) -> bool:
    """Tell whether the seasons of earlier years foretold those of the last one."""
    (counts, recent), (earlier_counts, earlier) = (
        _group_means(seasons[rows], targets[rows], SEASONS) for rows in (is_recent, ~is_recent)
    )
    shared = (counts > 0) & (earlier_counts > 0)
    if shared.sum() < SEASONS / 2:
        return False
    recent, earlier = (means[shared] - means[shared].mean(axis=0) for means in (recent, earlier))
    return bool(((recent - earlier) ** 2).sum() < 0.8 * (recent**2).sum())


def _group_means(
    groups: np.ndarray, values: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(groups, minlength=size)
    sums = np.column_stack([np.bincount(groups, column, size) for column in values.T])
    return counts, sums / np.maximum(counts, 1)[:, None]
