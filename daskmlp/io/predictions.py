"""Streaming a lazy frame to one file or store, through the driver and in row order."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from daskmlp.execution import sizes
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.chunks import lazy_chunks
from daskmlp.execution.graphs import task
from daskmlp.io.locations import Location
from daskmlp.io.outputs import staged
from daskmlp.io.sources import check_apart_from
from daskmlp.io.store_columns import is_masked
from daskmlp.io.zarr_writer import GroupWriter
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.frames import TEXT

# A spreadsheet runs a cell that begins like this, even in quotes.
_FORMULA = r"^(?:[\t\r]|\s*[-=+@＝＋－＠])"
_HARMLESS = r"^ *[-+](?:(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)?$"
_ZARR_CHUNK_ROWS = 2**18
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_COMPRESSIONS = (None, "gzip", "bz2", "zstd", "lz4")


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
    is_csv, is_store = place.suffix in _SEPARATORS, place.suffix == ".zarr"
    is_known = is_csv or is_store or place.suffix in (".parquet", ".parq", ".pq")
    if not is_known or place.compression not in (_COMPRESSIONS if is_csv else [None]):
        raise ValueError(f"{place} must end in .csv, .csv.gz, .tsv, .parquet or .zarr.")
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise ValueError(f"Two columns to write are both named {names[names.duplicated()][0]!r}.")

    with staged(place, overwrite, is_store) as draft, active_scheduler([frame]) as scheduler:
        chunks = lazy_chunks({"frame": frame}, scheduler.resources.remote)["frame"]
        check_apart_from(place, chunks.values)
        parts = scheduler.keep(chunks.values) if chunks.are_entangled else chunks.values
        if is_csv:
            to_csv = partial(_to_csv, separator=_SEPARATORS[place.suffix])
            texts = (task("format-csv", to_csv, p, header=i == 0) for i, p in enumerate(parts))
            return _write_csv(scheduler.map_in_order(texts), draft, place.compression)
        frames = scheduler.map_in_order(parts)
        # Only a frame that has rows has types that can be trusted.
        first = next(frames)
        first = first if len(first) else next(filter(len, frames), first)
        write = _write_zarr if is_store else _write_parquet
        return write(first, chain([first], filter(len, frames)), draft)


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    columns = {}
    for name, column in frame.items():
        values = pa.array(column)
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        is_text = values.type in (pa.null(), pa.string(), pa.string_view())
        columns[str(name)] = values.cast(TEXT) if is_text else values
    return pa.table(columns)


def _to_csv(frame: pd.DataFrame, separator: str, header: bool) -> tuple[bytes, int]:
    table = _to_arrow(frame)
    table = pa.table(
        [_as_text(c) if c.type == TEXT else c for c in table.columns],
        names=_as_text(pa.array(table.column_names, TEXT)).to_pylist(),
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


def _write_parquet(first: pd.DataFrame, frames: Iterator[pd.DataFrame], draft: Location) -> int:
    schema, total = _to_arrow(first).schema, 0
    with draft.fs.open(draft.path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
        for frame in frames:
            writer.write_table(_to_arrow(frame).cast(schema))
            total += len(frame)
    return total


def _write_zarr(first: pd.DataFrame, frames: Iterator[pd.DataFrame], draft: Location) -> int:
    rows = min(_ZARR_CHUNK_ROWS, max(1, sizes.PARTITION_BYTES // (8 * len(first.columns))))
    writer = GroupWriter(draft, rows)
    for frame in frames:
        writer.append(dict(_arrays(frame)))
    writer.finish({})
    return writer.n_rows


def _arrays(frame: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Yield an array for each column, and a mask for each whose type has no missing value."""
    table = _to_arrow(frame)
    for name, values, dtype in zip(table.column_names, table.columns, frame.dtypes, strict=True):
        # A name becomes a folder, so it must not lead anywhere else.
        name = re.sub(r"[%/\\]|^[.]|^_(?=_)|^z(?=arr\.json$)", lambda m: f"%{ord(m[0]):02X}", name)
        if values.type == TEXT:
            values = values.fill_null("")
        elif is_masked(dtype):
            mask = f"{name}_missing"
            while mask in table.column_names:
                mask += "_"
            yield mask, values.is_null().to_numpy()
            values = values.fill_null(pa.scalar(0).cast(values.type))
        yield name or "%", values.to_numpy()
