"""Learning from a tally which sparse columns a network takes, and how they are scaled."""

import numpy as np

from daskmlp.data.tallies import Tally
from daskmlp.model.sparse import SparseEncoding

MIN_ROWS = 2
# A column in so many rows, or in such a share of them, cannot be learned by heart.
COMMON_ROWS, COMMON_SHARE = 2000, 0.25
# Columns within this factor of the usual size share a unit, as the words of a text do.
SAME_UNIT = 4.0


def learn_sparse(tally: Tally, rows: int, width: int, open_ended: bool) -> SparseEncoding:
    """Keep the columns that recur, and scale their values to a root mean square of 1.

    Parameters
    ----------
    tally : Tally
        By column, the number of its values, with their squares as the weight.
    rows, width : int
        The training rows, and the sparse columns.
    open_ended : bool
        Whether more rows are yet to come, so that every column must be kept.
    """
    table = tally.table.sort_index().sort_values("count", ascending=False, kind="stable")
    table = table[table["count"] >= (1 if open_ended else MIN_ROWS)]
    if table.empty and not open_ended:
        return SparseEncoding(np.zeros(1, np.int32), np.zeros(1), 1.0, 0, float(not tally.rows))
    columns, count = table.index.to_numpy(np.int32), table["count"].to_numpy()
    size = np.sqrt(table["weight"].to_numpy() / count)
    usual = np.median(size) if len(size) else 1.0
    # A rare column tells more than a frequent one, and has fewer steps in which to say so.
    rarity = np.sqrt(np.log1p(rows / count))
    factor = rarity / np.clip(usual, size / SAME_UNIT, size * SAME_UNIT)
    spread = np.sqrt(np.average((factor * size) ** 2, weights=count)) if len(size) else 1.0
    entries = float(max(1, count.sum() / rows))
    common = int(np.count_nonzero(count >= min(COMMON_ROWS, COMMON_SHARE * rows)))
    if open_ended:
        unseen = np.setdiff1d(np.arange(width, dtype=np.int32), columns, assume_unique=True)
        columns = np.r_[columns, unseen]
        factor = np.r_[factor, np.full(len(unseen), np.sqrt(np.log1p(rows)) / usual)]
    coverage = float(count.sum() / tally.rows) if tally.rows else 1.0
    return SparseEncoding(columns, factor / spread, entries, common, coverage)
