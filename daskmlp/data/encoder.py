"""Turning partitions of raw rows into the numbers that training takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from daskmlp.data.partitions import Partitions
from daskmlp.data.rows import Rows, without_weightless
from daskmlp.data.statistics import OutOfFold
from daskmlp.execution.graphs import constant
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.encoding import Encoding
from daskmlp.model.heads.base import Head


class Weighting(NamedTuple):
    """What each row's weight is multiplied by, for its class, and then divided by."""

    by_class: np.ndarray | None
    mean: float


@dataclass(frozen=True, eq=False)
class Encoder:
    """What is done to the features, targets and weights. Only training rows have `folds`."""

    encoding: Encoding
    head: Head
    weighting: Weighting
    folds: OutOfFold | None = None

    def apply(self, scheduler: Scheduler, raw: Partitions) -> Partitions:
        """Return the encoded partitions, which are still lazy."""
        (shared,) = scheduler.keep([constant("encoding", self)])
        row_bytes = 4 * (self.encoding.width + self.head.encoded_width + 2)
        return replace(raw.map("encode", _encode, shared), row_bytes=row_bytes)


def _encode(rows: Rows, encoder: Encoder) -> Rows:
    y, weight, (by_class, mean) = encoder.head.encode(rows.y), rows.weight, encoder.weighting
    if weight is not None:
        y = without_weightless(y, weight)
    if by_class is not None:
        weight = by_class[y] * (1 if weight is None else weight)
    x = encoder.encoding.encode(rows.x)
    if encoder.folds:
        encoder.folds.write(x)
    return Rows(x, y, None if weight is None else weight / mean)
