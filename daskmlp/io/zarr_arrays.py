"""A Zarr array as a Dask array that never takes absent data for zeros.

Zarr reads a chunk that it cannot find as the fill value. That is right when the writer left out an
all-zero chunk, and silently wrong when a file was lost or a worker cannot see the store at all.
"""

import itertools
import math
import zlib
from contextlib import suppress
from gzip import BadGzipFile

import dask.array as da
import numpy as np
import zarr
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, StorePath

from daskmlp.execution import sizes
from daskmlp.io.locations import Location, changed, unseen
from daskmlp.io.sources import token_for
from daskmlp.io.zarr_packing import Packing
from daskmlp.model.files import is_local

#: The attribute of arrays that we wrote with every chunk present. It identifies that writing.
STAMP = "daskmlp_stamp"


def zarr_store(place: Location, *, read_only: bool) -> LocalStore | FsspecStore:
    """Return the Zarr store that is rooted at a place."""
    if is_local(place.fs):
        return LocalStore(place.path, read_only=read_only)
    return FsspecStore.from_url(str(place), dict(place.fs.storage_options), read_only=read_only)


def open_zarr_array(array: zarr.Array, *, merge: bool = True) -> da.Array:
    """Open an array lazily in whole rows: its stored row chunks, or if `merge`, partitions."""
    return GuardedArray(array).to_dask(merged_rows(array) if merge else array.chunks[0])


def merged_rows(array: zarr.Array) -> int:
    """Return the rows in a partition: whole shards if they fit, else whole chunks."""
    row_bytes = max(1, math.prod(array.shape[1:]) * array.dtype.itemsize)
    wanted = sizes.PARTITION_BYTES // row_bytes
    stored = array.shards[0] if array.shards and array.shards[0] <= wanted else array.chunks[0]
    return max(1, wanted // stored) * stored


class GuardedArray:
    """A Zarr array that checks, with each read, that the data was really there."""

    def __init__(self, array: zarr.Array) -> None:
        if array.ndim == 0:
            raise ValueError(f"{_shown(array.store_path)} holds a single value, not rows.")
        if type(array.store) is LocalStore:
            # Workers have working folders of their own.
            store = LocalStore(array.store.root.absolute(), read_only=True)
            array = _reopen(array, StorePath(store, array.path))
        self.array = array
        self.shape, self.ndim = array.shape, array.ndim
        # Few libraries take NumPy's strings of variable length yet.
        self.dtype = np.dtype(object) if array.dtype.kind == "T" else array.dtype
        self.packing = Packing.of(array)
        if self.packing:
            self.dtype = np.dtype(np.float64)

    def to_dask(self, rows: int) -> da.Array:
        """Return a lazy array in chunks of `rows` whole rows."""
        return da.from_array(
            self,
            chunks=(max(1, rows), *self.shape[1:]),
            name=f"from-zarr-{token_for(*self._places())}",
            meta=np.empty((0,) * self.ndim, self.dtype),
            fancy=False,
        )

    def __getitem__(self, key: slice | tuple) -> np.ndarray:
        first = key[0] if isinstance(key, tuple) else key
        rows = range(self.shape[0])[first if isinstance(first, slice) else slice(first, first + 1)]
        self._check_visible()
        try:
            values = self.array[key]
        except (RuntimeError, ValueError, EOFError, BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"{_shown(self.array.store_path)} is damaged between rows {rows.start:,} and "
                f"{rows.stop:,} ({error}). Copy or write the store again."
            ) from error
        if rows and STAMP in self.array.attrs:
            self._check_chunks(*sorted((rows[0], rows[-1])))
        stored = np.asarray(values)
        return self.packing.unpack(stored) if self.packing else np.asarray(stored, self.dtype)

    def _places(self) -> list[Location]:
        """Return where the array's store is, if it has a path."""
        store = self.array.store
        if isinstance(store, FsspecStore):
            return [Location(store.fs, store.path)]
        return [Location.of(store.root)] if isinstance(store, LocalStore) else []

    def _check_visible(self) -> None:
        place, found = self.array.store_path, None
        # Zarr's error cannot be pickled, so chained to ours it would not reach the driver intact.
        with suppress(FileNotFoundError):
            found = _reopen(self.array, place)
        if found is None:
            raise unseen(_shown(place))
        if (found.shape, found.attrs.get(STAMP)) != (self.shape, self.array.attrs.get(STAMP)):
            raise changed(_shown(place))

    def _check_chunks(self, first_row: int, last_row: int) -> None:
        height, *widths = self.array.shards or self.array.chunks
        across = [range(math.ceil(n / w)) for n, w in zip(self.shape[1:], widths, strict=True)]
        down = range(first_row // height, last_row // height + 1)
        for index in itertools.product(down, *across):
            chunk = self.array.store_path / self.array.metadata.encode_chunk_key(index)
            if not sync(chunk.exists()):
                raise FileNotFoundError(
                    f"The chunk {_shown(chunk)} is missing, so the store is damaged or only partly "
                    "copied. Copy or write it again."
                )


def _shown(place: StorePath) -> str:
    if isinstance(place.store, FsspecStore):
        return place.store.fs.unstrip_protocol(f"{place.store.path}/{place.path}")
    return str(place).removeprefix("file://")


def _reopen(array: zarr.Array, place: StorePath) -> zarr.Array:
    return zarr.open_array(store=place, zarr_format=array.metadata.zarr_format)
