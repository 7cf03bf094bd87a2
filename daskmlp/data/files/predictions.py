"""Streaming a lazy frame to one file or store, through the driver and in row order."""

import re
from collections.abc import Iterator
from itertools import chain

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from daskmlp.data.chunks import lazy_chunks
from daskmlp.data.files import limits
from daskmlp.data.files.locations import Location, PathLike, StorageOptions
from daskmlp.data.files.outputs import staged
from daskmlp.data.files.store import FORMAT_VERSION
from daskmlp.data.files.zarr_writer import GroupWriter
from daskmlp.data.graphs import task
from daskmlp.data.scheduler import active_scheduler

# A spreadsheet runs a cell that begins like this, even in quotes.
_FORMULA = r"^(?:[\t\r]|\s*[-=+@＝＋－＠])"
_HARMLESS = r"^ *[-+](?:(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)?$"
_ZARR_CHUNK_ROWS = 2**18


def write_predictions(
    frame: dd.DataFrame | dd.Series,
    path: PathLike,
    *,
    overwrite: bool = False,
    storage_options: StorageOptions = None,
) -> int:
    """Compute a frame partition by partition, and write it in order to one file or store.

    Only this process must reach `path`. The output appears there once it is whole.

    Parameters
    ----------
    frame : dask DataFrame or Series of shape (n_rows, n_columns)
        Its index is not written.
    path : str or path
        A path or fsspec URL that ends in ``.csv``, ``.tsv`` (either with ``.gz``, ``.bz2``,
        ``.zst`` or ``.lz4`` after it), ``.parquet`` or ``.zarr``.
    overwrite : bool, default False
        Whether an existing file or Zarr group may be replaced.
    storage_options : mapping, optional
        Passed to fsspec.

    Returns
    -------
    int
        The number of rows written.
    """
    if not isinstance(frame, dd.DataFrame | dd.Series):
        kind = f"{type(frame).__module__.partition('.')[0]} {type(frame).__name__}"
        raise TypeError(f"write_predictions takes a Dask DataFrame or Series, not a {kind}.")
    frame = frame.to_frame() if isinstance(frame, dd.Series) else frame
    place = Location.of(path, storage_options)
    streamable = (None, "gzip", "bz2", "zstd", "lz4") if place.format == "csv" else (None,)
    if place.format is None or place.compression not in streamable:
        raise ValueError(f"{place} must end in .csv, .csv.gz, .tsv, .parquet or .zarr.")
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise ValueError(f"Two columns to write are both named {names[names.duplicated()][0]!r}.")

    with (
        staged(place, overwrite, is_store=place.format == "zarr") as draft,
        active_scheduler([frame]) as scheduler,
    ):
        parts = lazy_chunks({"frame": frame}, scheduler.resources.remote)["frame"].values
        if place.format == "csv":
            separator = "\t" if ".tsv" in place.name.lower() else ","
            texts = (
                task("format-csv", _to_csv, part, separator=separator, header=index == 0)
                for index, part in enumerate(parts)
            )
            return _write_csv(scheduler.map_in_order(texts), draft, place.compression)
        frames = scheduler.map_in_order(parts)
        return (_write_parquet if place.format == "parquet" else _write_zarr)(frames, draft)


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    columns = {}
    for name, column in frame.items():
        values = pa.array(column)
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        is_text = values.type in (pa.null(), pa.string(), pa.string_view())
        columns[str(name)] = values.cast(pa.large_string()) if is_text else values
    return pa.table(columns)


def _to_csv(frame: pd.DataFrame, separator: str, header: bool) -> tuple[bytes, int]:
    table = _to_arrow(frame)
    table = pa.table(
        [_as_text(c) if c.type == pa.large_string() else c for c in table.columns],
        names=_as_text(pa.array(table.column_names, pa.large_string())).to_pylist(),
    )
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header, delimiter=separator)
    pyarrow.csv.write_csv(table, sink, options)
    return sink.getvalue().to_pybytes(), len(table)


def _as_text(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run, but not before -1.5."""
    risky = pc.and_not(*(pc.match_substring_regex(texts, p) for p in (_FORMULA, _HARMLESS)))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _write_csv(texts: Iterator[tuple[bytes, int]], draft: Location, compression: str | None) -> int:
    total = 0
    with (
        draft.fs.open(draft.path, "wb") as file,
        pa.output_stream(pa.PythonFile(file, "w"), compression) as stream,
    ):
        for text, n_rows in texts:
            stream.write(text)
            total += n_rows
    return total


def _with_first(frames: Iterator[pd.DataFrame]) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
    """Return the first frame that has rows, whose types can be trusted, and all from it on."""
    first = next(frames)
    if not len(first):
        first = next(filter(len, frames), first)
    return first, chain([first], filter(len, frames))


def _write_parquet(frames: Iterator[pd.DataFrame], draft: Location) -> int:
    first, frames = _with_first(frames)
    schema, total = _to_arrow(first).schema, 0
    with draft.fs.open(draft.path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
        for frame in frames:
            writer.write_table(_to_arrow(frame).cast(schema))
            total += len(frame)
    return total


def _write_zarr(frames: Iterator[pd.DataFrame], draft: Location) -> int:
    first, frames = _with_first(frames)
    rows = min(_ZARR_CHUNK_ROWS, max(1, limits.PARTITION_BYTES // (8 * len(first.columns))))
    writer = GroupWriter(draft, rows)
    for frame in frames:
        writer.append(dict(_arrays(frame)))
    writer.finish({"format_version": FORMAT_VERSION})
    return writer.n_rows


def _arrays(frame: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Yield an array for each column, and a mask for each whose type has no missing value."""
    table = _to_arrow(frame)
    for name, values, dtype in zip(table.column_names, table.columns, frame.dtypes, strict=True):
        # A name becomes a folder, so it must not lead anywhere else.
        name = re.sub(r"[%/\\]|^[.]|^_(?=_)|^z(?=arr\.json$)", lambda m: f"%{ord(m[0]):02X}", name)
        if values.type == pa.large_string():
            values = values.fill_null("")
        elif dtype.kind in "biu" and not isinstance(dtype, np.dtype):
            yield f"{name}_missing", values.is_null().to_numpy()
            values = values.fill_null(pa.scalar(0).cast(values.type))
        yield name or "%", values.to_numpy()
