"""Checks of the values in a block, and the digest by which a checkpoint knows its data."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from dask.delayed import Delayed

from daskmlp.data.blocks import Block
from daskmlp.data.graphs import task, tree
from daskmlp.data.partitions import Origin, Partitions


def refuse_rows(bad: np.ndarray, origin: Origin, problem: str, fix: str) -> None:
    """Raise for the first row where `bad`, of shape (n_rows, ...), holds anywhere."""
    if bad.any():
        row = int(bad.reshape(len(bad), -1).any(axis=1).argmax())
        raise ValueError(f"{problem} in {origin.of(row)}. {fix}")


def check_finite(values: Any, name: str, origin: Origin, allow_nan: bool = False) -> None:
    """Refuse infinity, and NaN unless allowed, in an array or sparse matrix."""
    sparse = scipy.sparse.issparse(values)
    numbers = values.data if sparse else values
    if numbers.dtype.kind != "f" or np.isfinite(numbers).all():
        return
    bad = np.isinf(numbers) if allow_nan else ~np.isfinite(numbers)
    if sparse:
        bad = np.isin(np.arange(values.shape[0]), values.tocoo().row[bad])
    what = "infinity" if allow_nan else "NaN or infinity"
    refuse_rows(bad, origin, f"{name} contains {what}", "Replace those values or drop the rows.")


def check_weights(weight: np.ndarray | None, origin: Origin) -> None:
    """Refuse sample weights that are negative or not finite."""
    if weight is not None:
        check_finite(weight, "sample_weight", origin)
        refuse_rows(weight < 0, origin, "sample_weight is negative", "Weights must be 0 or more.")


def mean_weight(total: float, rows: int) -> float:
    """Return the mean sample weight, which training divides by."""
    if total <= 0:
        raise ValueError("All sample weights are zero; at least one weight must be positive.")
    return total / rows


def digest(data: Partitions) -> Delayed:
    """Hash all values, so that new data at the same path and shape is told from the old."""
    return tree("digest", _hash, [task("digest", _hash_block, block) for block in data.blocks])


def _hash_block(block: Block) -> str:
    return _hash(*(part for values in (block.x, block.y, block.weight) for part in _bytes(values)))


def _bytes(values: Any) -> list[Any]:
    if values is None:
        return []
    if isinstance(values, pd.DataFrame):
        hashed = pd.util.hash_pandas_object(values, index=False).to_numpy()
        return [str(list(values.columns)), hashed]
    if scipy.sparse.issparse(values):
        return [str(values.shape), values.data, values.indices, values.indptr]
    if values.dtype.kind not in "biuf":
        values = pd.util.hash_array(values.ravel().astype(str).astype(object))
    return [f"{values.dtype} {values.shape}", np.ascontiguousarray(values)]


def _hash(*parts: Any) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part.encode() if isinstance(part, str) else part)
    return hasher.hexdigest()
