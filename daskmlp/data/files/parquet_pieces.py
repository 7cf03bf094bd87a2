"""Decoding Parquet: what a worker does with its pieces of a file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from daskmlp.data.files import cursors
from daskmlp.data.files.locations import Location
from daskmlp.data.files.typed_columns import TypedColumn

# Shared among the columns: large enough for an object store, and bounded however wide the table.
_BUFFER_BYTES = 2**24


@dataclass(frozen=True)
class Piece:
    """A row group, or the `index`-th run of `step` rows in one that is too big for a partition."""

    file: Location
    #: The file's own spelling of each wanted column, or the value that its folder gives.
    sources: Mapping[str, str | pa.Scalar]
    group: int
    index: int
    step: int
    n_rows: int
    first_row: int
    is_last: bool
    token: str


def read_pieces(pieces: Sequence[Piece], columns: Sequence[TypedColumn]) -> pd.DataFrame:
    """Return one partition."""
    frames = []
    for piece in pieces:
        piece.file.check_unchanged()
        cells = cells_of(_decode(piece), piece.sources)
        frames.append(to_frame(columns, cells, str(piece.file), piece.first_row))
    return pd.concat(frames, ignore_index=True)


def _decode(piece: Piece) -> pa.RecordBatch:
    key = (piece.token, piece.group)
    with reporting(piece.file):
        position, reader = cursors.take(key, piece.index)
        reader = reader or batches(piece.file, piece.sources, piece.group, piece.step)
        for _ in range(position, piece.index + 1):
            batch = next(reader)
    if batch.num_rows != piece.n_rows:
        raise ValueError(
            f"Row group {piece.group} of {piece.file} gave {batch.num_rows:,} rows where "
            f"{piece.n_rows:,} were expected. Write the file again with smaller row groups."
        )
    if not piece.is_last:
        cursors.leave(key, piece.index + 1, reader)
    return batch


def batches(file: Location, sources: Mapping, group: int, step: int) -> Iterator[pa.RecordBatch]:
    """Yield a row group in runs of `step` rows, holding a few pages of each column at a time."""
    names = [own for own in sources.values() if isinstance(own, str)]
    # Reading ahead would fetch the bytes of other columns.
    with file.fs.open(file.path, "rb", cache_type="none") as stream:
        buffer_size = max(2**14, _BUFFER_BYTES // max(8, len(names)))
        parquet = pq.ParquetFile(stream, buffer_size=buffer_size, pre_buffer=False)
        if step >= parquet.metadata.row_group(group).num_rows:
            # All of it is wanted, so a few large requests will do.
            parquet = pq.ParquetFile(stream, metadata=parquet.metadata, pre_buffer=True)
        yield from parquet.iter_batches(step, [group], names, use_threads=False)


def cells_of(batch: pa.RecordBatch, sources: Mapping) -> dict[str, pa.Array]:
    """Return the wanted columns of a batch, with those that its folder gives."""
    return {
        name: batch[own] if isinstance(own, str) else pa.repeat(own, batch.num_rows)
        for name, own in sources.items()
    }


def to_frame(
    columns: Sequence[TypedColumn], cells: Mapping[str, pa.Array], where: str, first_row: int
) -> pd.DataFrame:
    """Convert the columns that begin at row `first_row` of `where`."""
    return pd.DataFrame(
        {c.column.name: c(cells[c.column.source], where, first_row) for c in columns}
    )


@contextmanager
def reporting(file: Location) -> Iterator[None]:
    """Name the file in Arrow's errors."""
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if isinstance(error, FileNotFoundError | PermissionError | ConnectionError):
            raise
        raise ValueError(
            f"{file} cannot be read as Parquet ({error}). Copy or write it again."
        ) from error
