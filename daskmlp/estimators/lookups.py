"""Which columns are looked up in tables, and how wide their vectors are."""

import math

import numpy as np

from daskmlp.model.blocks import Bag, Block, Ids, OneHot
from daskmlp.model.encoding import Encoding

# A column of up to so many values is one-hot, unless all such columns have too many together.
ONE_HOT_LIMIT, MOST_FLAGS, ALWAYS_ONE_HOT = 16, 512, 2
UNITS = 8
# A column of so many values, with so many rows for each, has vectors of twice the width.
DOUBLE_VALUES, DOUBLE_ROWS = 100, 500
# Past this many values for all columns, the vectors of different columns are added up.
MOST_WIDTH = 256
BAG_UNITS, BAG_UNITS_PER_OUTPUT, LEAST_BAG_UNITS = (32, 128), 3, 8
# Training holds several copies of a table.
MEMORY_SHARE = 1 / 20


def categories(encoding: Encoding, rows: int) -> list[Block]:
    """Return the blocks for the category columns: flags for those of few values, or vectors."""
    counts = [len(known) for known in encoding.vocabularies]
    flags = sum(count for count in counts if count <= ONE_HOT_LIMIT)
    limit = ONE_HOT_LIMIT if flags <= MOST_FLAGS else ALWAYS_ONE_HOT
    blocks: list[Block] = [OneHot(tuple(n * (n <= limit) for n in counts))] if counts else []
    embedded = [(i, n) for i, n in enumerate(counts, encoding.layout.codes.start) if n > limit]
    doubled = [(i, n) for i, n in embedded if DOUBLE_VALUES <= n <= rows / DOUBLE_ROWS]
    if embedded:
        reads = embedded + doubled[: max(0, MOST_WIDTH // UNITS - len(embedded))]
        inputs, highest = zip(*reads, strict=True)
        blocks.append(Ids(UNITS, inputs, highest, math.ceil(len(reads) * UNITS / MOST_WIDTH)))
    return blocks


def bag(encoding: Encoding, outputs: int, memory: int) -> list[Block]:
    """Return the block for the sparse columns: wider for more classes, as far as memory allows."""
    if not (sparse := encoding.sparse):
        return []
    wanted = np.clip(BAG_UNITS_PER_OUTPUT * outputs, *BAG_UNITS)
    affordable = max(LEAST_BAG_UNITS, MEMORY_SHARE * memory / 4 / len(sparse.columns))
    units = 8 * int(min(wanted + 7, affordable) // 8)
    return [Bag(units, len(sparse.columns), sparse.entries, sparse.common)]
