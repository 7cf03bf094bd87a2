"""Writing rows to a Zarr group from one process, each stored chunk once and whole."""

import uuid
from collections.abc import Mapping

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from daskmlp.io.locations import Location
from daskmlp.io.outputs import MANIFEST
from daskmlp.io.store import FORMAT_VERSION
from daskmlp.io.zarr_arrays import STAMP, zarr_store


class GroupWriter:
    """Appends blocks of any length to row-aligned arrays, in chunks of `chunk_rows` rows."""

    def __init__(self, place: Location, chunk_rows: int) -> None:
        self.group = zarr.open_group(zarr_store(place, read_only=False), mode="r+", zarr_format=3)
        self.chunk_rows = chunk_rows
        self.n_rows = 0
        self._stamp = uuid.uuid4().hex
        self._arrays: dict[str, zarr.Array] = {}
        self._held: list[Mapping[str, np.ndarray]] = []

    def append(self, block: Mapping[str, np.ndarray]) -> None:
        """Add the same number of rows to each array."""
        self._held.append(block)
        held = sum(len(next(iter(part.values()))) for part in self._held)
        if held >= self.chunk_rows:
            self._flush(held - held % self.chunk_rows)

    def add(self, name: str, values: np.ndarray) -> None:
        """Write a small array that is not aligned with the rows."""
        self._create(name, values, len(values), "value").append(values)

    def finish(self, manifest: dict) -> None:
        """Write the last rows, and then the manifest, which says that the group is whole."""
        self._flush(sum(len(next(iter(part.values()))) for part in self._held))
        about = {"format_version": FORMAT_VERSION, "n_rows": self.n_rows}
        self.group.attrs[MANIFEST] = {**about, **manifest, "arrays": sorted(self._arrays)}

    def _flush(self, n_rows: int) -> None:
        rest = {}
        for name in self._held[0]:
            values = np.concatenate([part[name] for part in self._held])
            if name not in self._arrays:
                self._create(name, values, min(self.chunk_rows, n_rows), "row")
            if n_rows:
                self._arrays[name].append(values[:n_rows])
            rest[name] = values[n_rows:].copy()
        self._held = [rest]
        self.n_rows += n_rows

    def _create(self, name: str, like: np.ndarray, chunk_rows: int, axis: str) -> zarr.Array:
        self._arrays[name] = self.group.create_array(
            name,
            shape=(0, *like.shape[1:]),
            chunks=(max(1, chunk_rows), *like.shape[1:]),
            dtype=str if like.dtype.kind in "OUT" else like.dtype,
            # LZ4 decodes more than twice as fast as Zarr's default, but notices little damage.
            compressors=[BloscCodec(cname="lz4"), Crc32cCodec()],
            dimension_names=[axis, *(f"{name}_{n}" for n in range(1, like.ndim))],
            # With every chunk written, a chunk that is absent was lost.
            attributes={STAMP: self._stamp},
            config={"write_empty_chunks": True},
        )
        return self._arrays[name]
