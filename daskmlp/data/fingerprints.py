"""How a checkpoint knows its data: by its partitions, and a hash of their values."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from daskmlp.data.partitions import Layout, Partitions
from daskmlp.data.rows import Rows
from daskmlp.execution.graphs import task, tree
from daskmlp.model.tables import Matrix, is_sparse


class OtherDataError(ValueError):
    """The data is not that which was prepared before."""


@dataclass(frozen=True, kw_only=True)
class Fingerprint(Layout):
    """A layout, and the `digest` of the values in it."""

    digest: str


def fingerprint(data: Partitions) -> Delayed:
    """Hash all values, so that new data at the same path and shape is told from the old."""
    digest = tree("digest", _hash, [task("digest", _hash_rows, part) for part in data.parts])
    layout = {"partition_bytes": data.partition_bytes, "rows": tuple(data.rows)}
    return task("digest", _fingerprint, digest, **layout)


def check_same(earlier: Sequence[Fingerprint], now: Sequence[Fingerprint]) -> None:
    """Refuse training and validation data that differ from earlier ones, if there were any."""
    before, after = ([found.digest for found in some] for some in (earlier, now))
    if before and before != after:
        raise OtherDataError(
            f"the {'validation data' if before[0] == after[0] else 'data'} differs"
        )


def _fingerprint(digest: str, partition_bytes: int, rows: tuple[int, ...]) -> Fingerprint:
    return Fingerprint(partition_bytes, rows, digest=digest)


def _hash_rows(rows: Rows) -> str:
    return _hash(*(piece for part in rows.parts for piece in _pieces(part)))


def _pieces(values: Matrix) -> list[str | np.ndarray]:
    if values is None:
        return []
    if isinstance(values, pd.DataFrame):
        hashed = pd.util.hash_pandas_object(values, index=False).to_numpy()
        return [str(list(values.columns)), hashed]
    if is_sparse(values):
        return [str(values.shape), values.data, values.indices, values.indptr]
    if values.dtype.kind not in "biuf":
        values = pd.util.hash_array(values.ravel().astype(str).astype(object))
    return [f"{values.dtype} {values.shape}", np.ascontiguousarray(values)]


def _hash(*pieces: str | np.ndarray) -> str:
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece.encode() if isinstance(piece, str) else piece.data)
    return hasher.hexdigest()
