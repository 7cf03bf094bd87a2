"""The schema of lazy features, where their types alone do not tell it."""

import pandas as pd

from daskmlp.data.inputs import MAX_COLUMNS
from daskmlp.execution.chunks import lazy_chunks
from daskmlp.execution.graphs import task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model import tables
from daskmlp.model.schema import EMPTY, VECTOR, Column, Schema
from daskmlp.model.sparse import MOST_MADE_DENSE
from daskmlp.model.tables import Data


def schema_of(scheduler: Scheduler, X: Data) -> Schema:
    """Describe any features. A look at the first rows finds sparse blocks and vectors."""
    schema = Schema.of(X)
    if tables.is_lazy(X) and tables.is_frame(X):
        schema = _with_vectors(scheduler, schema, X)
    elif tables.is_lazy(X) and schema.width > MOST_MADE_DENSE:
        return Schema(schema.width, is_sparse=_has_sparse_blocks(scheduler, X))
    unfilled = [c.name for c in schema.features if c.kind == VECTOR and not c.length]
    return schema.with_columns([Column(name, EMPTY) for name in unfilled])


def _has_sparse_blocks(scheduler: Scheduler, X: Data) -> bool:
    if tables.is_sparse(X._meta):
        return True
    # Unless it is told, Dask takes the blocks that a function makes for NumPy's.
    chunks, width = lazy_chunks({"X": X})["X"], tables.width_of(X)
    dense_bytes = (chunks.rows or [0])[0] * width * X.dtype.itemsize
    is_safe = dense_bytes < scheduler.resources.data_bytes or width > MAX_COLUMNS
    if not (chunks.costly and is_safe):
        return False
    return scheduler.compute(task("inspect", tables.is_sparse, chunks.values[0]))


def _with_vectors(scheduler: Scheduler, schema: Schema, X: Data) -> Schema:
    pairs = zip(schema.features, X.dtypes, strict=True)
    unknown = {
        c.name for c, dtype in pairs if dtype == "object" or (c.kind == VECTOR and not c.length)
    }
    for chunk in lazy_chunks({"X": X}, scheduler.resources.remote)["X"].values if unknown else ():
        seen = scheduler.compute(task("inspect", _filled_columns, chunk, names=unknown))
        schema = schema.with_columns([column for column in seen if column.kind == VECTOR])
        if not (unknown := unknown - {column.name for column in seen}):
            break
    return schema


def _filled_columns(frame: pd.DataFrame, names: set[str]) -> list[Column]:
    filled = [label for label in frame if str(label) in names and frame[label].notna().any()]
    return [c for c in Schema.of(frame[filled]).features if c.kind != VECTOR or c.length]
