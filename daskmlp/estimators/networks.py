"""The network that an estimator trains: what embeds each column, and the layers after that."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from daskmlp.estimators import lookups
from daskmlp.estimators.recipe import VERY_WIDE
from daskmlp.model import periods
from daskmlp.model.activations import Activation
from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.blocks import Block, Categories, Curves, Horizons, Layer, Waves
from daskmlp.model.encoding import Encoding
from daskmlp.model.heads.base import Head

RAMPS = 24
# The curves of all columns give about so many values. Few columns can afford many each.
CURVE_VALUES, CURVE_UNITS = 128, (4, 16)
# The finest bins hold about so many rows each, unless the table would slow each step.
ROWS_PER_BIN, TABLE_VALUES = 50, (48_000, 200_000)


def embedding(encoding: Encoding, rows: int, outputs: int, memory: int) -> tuple[Block, ...]:
    """Return the blocks that come before the layers, given a worker's `memory` in bytes."""
    blocks: list[Block] = []
    if len(encoding.ranks):
        blocks.append(_curves(encoding, rows))
    if encoding.periods:
        blocks.append(_horizons(encoding))
    return (*blocks, *lookups.categories(encoding, rows), *lookups.bag(encoding, outputs, memory))


def first_embedding(encoding: Encoding, rows: int, periodic: bool | str) -> tuple[Block, ...]:
    """Return the blocks of a checkpoint of format 1, which did not keep them."""
    numbers = len(encoding.centre)
    if periodic == "auto":
        periodic = encoding.enabled and numbers <= 48 and rows >= max(1500, 200 * numbers)
    waves = [Waves(numbers, 8, codes=len(encoding.vocabularies))] if periodic and numbers else []
    counts = tuple(map(len, encoding.vocabularies))
    widths = tuple(8 if count > 16 else 0 for count in counts)
    return (*waves, *[Categories(counts, widths)] * bool(counts))


def auto_layer_sizes(encoding: Encoding, rows: int) -> tuple[int, ...]:
    """Take narrow layers, which afford the most passes, unless rows are many or very wide."""
    if encoding.dense_width > VERY_WIDE:
        return (256, 256)
    return (256, 256, 128) if rows >= 2_000_000 else (128, 128, 128)


def architecture(
    encoding: Encoding,
    blocks: tuple[Block, ...],
    sizes: Sequence[int],
    activation: Activation,
    head: Head,
    gated: bool = False,
) -> MLPArchitecture:
    """Return one member's architecture."""
    hidden = [Layer(n, activation, gated=gated and not index) for index, n in enumerate(sizes)]
    return MLPArchitecture(encoding.width, (*hidden, Layer(head.width, head.activation)), blocks)


def _curves(encoding: Encoding, rows: int) -> Curves:
    columns = len(encoding.ranks)
    wanted = min(rows / ROWS_PER_BIN, np.clip(rows / 5, *TABLE_VALUES) / columns / _units(encoding))
    bins = int(np.clip(2 ** round(math.log2(wanted)), 64, 1024))
    coarser = (min(bins // 2, 128),)
    return Curves(columns, bins, _units(encoding), len(encoding.vocabularies), RAMPS, coarser)


def _units(encoding: Encoding) -> int:
    return int(np.clip(4 * (CURVE_VALUES // 4 // max(1, len(encoding.ranks))), *CURVE_UNITS))


def _horizons(encoding: Encoding) -> Horizons:
    """Find each date's flag, and all that tells its exact day, in the output of `_curves`."""
    layout, ranked = encoding.layout, encoding.ranks.columns.tolist()
    hidden, units = [], _units(encoding)
    for time in encoding.times:
        exact = [time, time + 1]
        curves = [layout.ranks.start + units * ranked.index(n) for n in exact if n in ranked]
        hidden.append((*exact, *(first + unit for first in curves for unit in range(units))))
    flags = range(layout.periods.start, layout.periods.stop, len(periods.FEATURES))
    return Horizons(tuple(flags), tuple(hidden))
