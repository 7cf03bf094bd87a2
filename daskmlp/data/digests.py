"""Hashing the values of rows in memory."""

import hashlib

import numpy as np
import pandas as pd

from daskmlp.data.rows import Rows
from daskmlp.model.frame_vectors import is_vector_column, lengths_and_values
from daskmlp.model.sparse import SparseFrame
from daskmlp.model.tables import Matrix, is_sparse


def digest_of(rows: Rows) -> str:
    """Hash rows in memory, and their order."""
    return hashed(*(piece for part in rows.parts for piece in _pieces(part)))


def _pieces(values: Matrix) -> list[str | np.ndarray]:
    if values is None:
        return []
    if isinstance(values, SparseFrame):
        return [str(values.columns), *_pieces(values.dense), *_pieces(values.matrix)]
    if isinstance(values, pd.DataFrame):
        return [str(list(values.columns)), *_frame_pieces(values)]
    if is_sparse(values):
        return [str(values.shape), values.data, values.indices, values.indptr]
    if values.dtype.kind not in "biuf":
        values = pd.util.hash_array(values.ravel().astype(str).astype(object))
    return [f"{values.dtype} {values.shape}", np.ascontiguousarray(values)]


def _frame_pieces(frame: pd.DataFrame) -> list[np.ndarray]:
    is_vector = np.array([is_vector_column(column) for _, column in frame.items()], bool)
    columns = (column for _, column in frame.iloc[:, is_vector].items())
    pieces = [piece for column in columns for piece in lengths_and_values(column)]
    if not is_vector.all():
        pieces.append(pd.util.hash_pandas_object(frame.iloc[:, ~is_vector], index=False).to_numpy())
    return pieces


def hashed(*pieces: str | np.ndarray) -> str:
    """Hash texts and arrays together."""
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece.encode() if isinstance(piece, str) else piece.data)
    return hasher.hexdigest()
