"""Writing a data set once, shuffled, in a form that trains fast."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.sizeof import sizeof

from daskmlp.data.blocks import Block
from daskmlp.data.chunks import is_frame, lazy_chunks
from daskmlp.data.files.dataset import Dataset
from daskmlp.data.files.locations import Location, PathLike, StorageOptions
from daskmlp.data.files.outputs import staged
from daskmlp.data.files.store import FORMAT_VERSION
from daskmlp.data.files.store_columns import ColumnEncoder, Frames
from daskmlp.data.files.zarr_writer import GroupWriter
from daskmlp.data.graphs import task
from daskmlp.data.partitions import Partitions, partition_rows
from daskmlp.data.scheduler import Scheduler, active_scheduler
from daskmlp.data.shuffle import shuffled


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
        data = shuffled(_measured(_blocks(dataset, scheduler), scheduler), scheduler, seed)
        chunk_rows = min(data.total_rows, partition_rows(data.row_bytes))
        writer = GroupWriter(draft, chunk_rows)
        write = _write_table if is_frame(dataset.X) else _write_arrays
        layout = write(writer, scheduler.map_in_order(data.blocks))
        about = {"format_version": FORMAT_VERSION, "chunk_rows": chunk_rows, "seed": int(seed)}
        writer.finish(about | layout)
    return writer.n_rows


def _blocks(dataset: Dataset, scheduler: Scheduler) -> list[Delayed]:
    parts = {name: part for name, part in vars(dataset).items() if part is not None}
    chunks = [part.values for part in lazy_chunks(parts, scheduler.resources.remote).values()]
    if len(set(map(len, chunks))) > 1:
        raise ValueError("The parts of the data set must have the same partitions.")
    names = tuple(parts)
    return [task("ingest", _block, *values, names=names) for values in zip(*chunks, strict=True)]


def _block(*values: Any, names: Sequence[str]) -> Block:
    if len(set(map(len, values))) > 1:
        raise ValueError("The parts of the data set must have the same partitions.")
    parts = dict(zip(names, values, strict=True))
    # A shuffle moves blocks, which have no place for ids, so these ride along with the target.
    return Block(parts["X"], Block(parts.get("y"), parts.get("ids")), parts.get("sample_weight"))


def _measured(blocks: list[Delayed], scheduler: Scheduler) -> Partitions:
    """Count the rows in file order, keeping them for the shuffle if there is room for both."""
    sizes: list[tuple[int, int]] = []
    step = scheduler.resources.threads
    for start in range(0, len(blocks), step):
        batch = blocks[start : start + step]
        if not sizes or scheduler.has_room(2.5 * len(blocks) * max(size for _, size in sizes)):
            blocks[start : start + step] = batch = scheduler.keep(batch)
        sizes += scheduler.stream([task("count", _size, block) for block in batch])
    rows = [n_rows for n_rows, _ in sizes]
    if not sum(rows):
        raise ValueError("The data set has no rows.")
    return Partitions(
        blocks=[block for block, n_rows in zip(blocks, rows, strict=True) if n_rows],
        rows=[n_rows for n_rows in rows if n_rows],
        row_bytes=max(1, sum(size for _, size in sizes) // sum(rows)),
    )


def _size(block: Block) -> tuple[int, int]:
    return len(block), sizeof(block)


def _write_table(writer: GroupWriter, blocks: Iterator[Block]) -> dict[str, Any]:
    tables = map(_frames, blocks)
    first = next(tables)
    encoder = ColumnEncoder(first)
    for frames in chain([first], tables):
        writer.append(encoder.encode(frames))
    for name, texts in encoder.categories().items():
        writer.add(name, texts)
    return {"columns": encoder.entries}


def _frames(block: Block) -> Frames:
    parts = {"feature": block.x, "target": block.y.x, "weight": block.weight, "id": block.y.y}
    return {role: pd.DataFrame(part) for role, part in parts.items() if part is not None}


def _write_arrays(writer: GroupWriter, blocks: Iterator[Block]) -> dict[str, Any]:
    ids = {}
    for block in blocks:
        ids = {} if block.y.y is None else {str(n): column for n, column in block.y.y.items()}
        parts = {**ids, "X": block.x, "y": block.y.x, "sample_weight": block.weight}
        writer.append({name: np.asarray(part) for name, part in parts.items() if part is not None})
    return {"ids": list(ids)}
