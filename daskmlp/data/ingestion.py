"""Writing a data set once, shuffled, in a form that trains fast."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.sizeof import sizeof

from daskmlp.data import alignment
from daskmlp.data.pairing import check_pairing
from daskmlp.data.partitions import Partitions
from daskmlp.data.rows import Rows
from daskmlp.data.shuffle import shuffled
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.chunks import lazy_chunks
from daskmlp.execution.graphs import task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.io.dataset import Dataset
from daskmlp.io.locations import Location
from daskmlp.io.outputs import staged
from daskmlp.io.sources import check_apart_from
from daskmlp.io.store_columns import ColumnEncoder
from daskmlp.io.zarr_writer import GroupWriter
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.schema import ReadAs, Schema
from daskmlp.model.tables import Matrix, is_frame

_UNALIGNED = "The parts of the data set must have the same partitions."


def ingest(
    dataset: Dataset,
    path: PathLike,
    *,
    seed: int = 0,
    overwrite: bool = False,
    storage_options: StorageOptions = None,
) -> int:
    """Write a data set to a Zarr store, shuffled, for `read_dataset` to open with no options.

    Workers read and shuffle the rows; this process writes them, so only it must reach `path`.
    The store appears there once it is whole.

    Parameters
    ----------
    dataset : Dataset
        From `read_dataset`, or any whose parts have the same partitions.
    path : str or path
        A path or an fsspec URL.
    seed : int, default 0
        Fixes the order of the rows.
    overwrite : bool, default False
        Whether a Zarr group at `path` may be replaced. Nothing else ever is.
    storage_options : mapping, optional
        Passed to fsspec.

    Returns
    -------
    int
        The number of rows written.
    """
    if not isinstance(dataset, Dataset):
        raise TypeError(f"ingest takes a Dataset from read_dataset, not {type(dataset).__name__}.")
    place = Location.of(path, storage_options)
    with (
        staged(place, overwrite, is_store=True) as draft,
        active_scheduler([dataset.X]) as scheduler,
    ):
        parts = _parts(dataset, scheduler)
        check_apart_from(place, parts)
        data = shuffled(_measured(parts, scheduler), scheduler, seed)
        writer = GroupWriter(draft, min(data.total_rows, data.useful_rows))
        write = _write_table if is_frame(dataset.X) else _write_arrays
        layout = write(writer, scheduler.map_in_order(data.parts))
        if "columns" in layout:
            features = Schema.of(dataset.X).features
            text = [column.name for column in features if column.declared]
            told = ReadAs.of(dataset.X)
            layout["read_as"] = {"missing": list(told.missing), "text": text, "units": told.units}
        writer.finish({"chunk_rows": writer.chunk_rows, "seed": int(seed), **layout})
    return writer.n_rows


def _parts(dataset: Dataset, scheduler: Scheduler) -> list[Delayed]:
    named = {"x": dataset.X, "y": dataset.y, "weight": dataset.sample_weight, "ids": dataset.ids}
    given = {name: values for name, values in named.items() if values is not None}
    lazy = lazy_chunks(given, scheduler.resources.remote)
    check_pairing(scheduler, given, lazy)
    if any(part.are_entangled for part in lazy.values()):
        lazy = alignment.staged(scheduler, lazy)
    chunks = [part.values for part in lazy.values()]
    if len(set(map(len, chunks))) > 1:
        raise ValueError(_UNALIGNED)
    return [task("ingest", _rows, *some, names=list(given)) for some in zip(*chunks, strict=True)]


def _rows(*chunks: Matrix, names: Sequence[str]) -> Rows:
    if len(set(map(len, chunks))) > 1:
        raise ValueError(_UNALIGNED)
    return Rows(**dict(zip(names, chunks, strict=True)))


def _measured(parts: list[Delayed], scheduler: Scheduler) -> Partitions:
    """Count the rows in file order, keeping them for the shuffle if there is room for both."""
    sizes: list[tuple[int, int]] = []
    step = scheduler.resources.threads
    for start in range(0, len(parts), step):
        batch = parts[start : start + step]
        if not sizes or scheduler.has_room(2.5 * len(parts) * max(size for _, size in sizes)):
            parts[start : start + step] = batch = scheduler.keep(batch)
        sizes += scheduler.stream([task("count", _size, part) for part in batch])
    rows = [n_rows for n_rows, _ in sizes]
    if not sum(rows):
        raise ValueError("The data set has no rows.")
    return Partitions(
        parts=[part for part, n_rows in zip(parts, rows, strict=True) if n_rows],
        rows=[n_rows for n_rows in rows if n_rows],
        row_bytes=max(1, sum(size for _, size in sizes) // sum(rows)),
    )


def _size(rows: Rows) -> tuple[int, int]:
    return len(rows), sizeof(rows)


def _write_table(writer: GroupWriter, partitions: Iterator[Rows]) -> dict:
    encoder = ColumnEncoder()
    for rows in partitions:
        roles = zip(("feature", "target", "weight", "id"), rows.parts, strict=True)
        frames = {role: pd.DataFrame(part) for role, part in roles if part is not None}
        writer.append(encoder.encode(frames))
    for name, texts in encoder.categories().items():
        writer.add(name, texts)
    return {"columns": encoder.entries}


def _write_arrays(writer: GroupWriter, partitions: Iterator[Rows]) -> dict:
    for rows in partitions:
        ids = {} if rows.ids is None else {str(name): column for name, column in rows.ids.items()}
        parts = {**ids, "X": rows.x, "y": rows.y, "sample_weight": rows.weight}
        writer.append({name: np.asarray(part) for name, part in parts.items() if part is not None})
    return {"ids": list(ids)}
