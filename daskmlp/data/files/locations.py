"""From a path, folder, glob or URL to the files that it means."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from zarr.storage import FsspecStore, LocalStore

from daskmlp.data.files.zarr_arrays import changed, unseen

PathLike = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".lz4": "lz4",
    ".xz": "xz",
    ".zip": "zip",
}
FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".zarr": "zarr",
}
ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray")


@dataclass(frozen=True)
class Location:
    """An absolute path on a file system, and the size of the file there once it is listed."""

    fs: fsspec.AbstractFileSystem
    path: str
    size: int = 0

    @classmethod
    def of(cls, path: PathLike, storage_options: StorageOptions = None) -> "Location":
        """Resolve what the user gave."""
        if not os.fspath(path):
            raise ValueError("The path is empty. Name a file, a folder or a URL.")
        # A remembered listing would hide what other processes have written since.
        options = {"use_listings_cache": False, **(storage_options or {})}
        try:
            fs, stripped = fsspec.core.url_to_fs(os.fspath(path), **options)
        except ImportError as error:
            raise ValueError(f"{path} needs a package that is not installed: {error}") from error
        return cls(fs, stripped.rstrip("/") or "/")

    def __str__(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.fs, f"{self.path}/{name}")

    @property
    def is_local(self) -> bool:
        """Whether this is an ordinary path."""
        return isinstance(self.fs, LocalFileSystem)

    @property
    def name(self) -> str:
        """The last part of the path."""
        return PurePosixPath(self.path).name

    @property
    def compression(self) -> str | None:
        """The compression that the suffix names."""
        return COMPRESSIONS.get(PurePosixPath(self.path).suffix.lower())

    @property
    def format(self) -> str | None:
        """The format that the suffix names, before any suffix of compression."""
        path = PurePosixPath(self.path.lower())
        return FORMATS.get((path.with_suffix("") if self.compression else path).suffix)

    def exists(self) -> bool:
        """Return whether a file or a folder is here."""
        return bool(self.fs.exists(self.path))

    def is_zarr(self) -> bool:
        """Return whether a Zarr group or array is here."""
        return any((self / name).exists() for name in ZARR_METADATA)

    def zarr_store(self, *, read_only: bool) -> LocalStore | FsspecStore:
        """Return the Zarr store rooted here."""
        if self.is_local:
            return LocalStore(self.path, read_only=read_only)
        return FsspecStore.from_url(str(self), dict(self.fs.storage_options), read_only=read_only)

    def check_unchanged(self) -> None:
        """Make sure that this process sees the file that was listed."""
        try:
            size = self.fs.size(self.path)
        except FileNotFoundError as error:
            raise unseen(str(self)) from error
        if size != self.size:
            raise changed(str(self))


def list_files(place: Location) -> list[Location]:
    """Return the data files at a path, in a folder or matching a glob, in natural order."""
    fs = place.fs
    if fs.isfile(place.path):
        return [replace(place, size=fs.size(place.path))]
    if fs.isdir(place.path):
        files = _in_folder(place)
    else:
        files = []
        for path, info in fs.glob(place.path, detail=True).items():
            match = Location(fs, path)
            if info["type"] == "directory":
                files += _in_folder(match)
            elif not _is_hidden(match.name) or _is_hidden(place.name):
                files.append(_sized(match, info))
    if not files:
        raise FileNotFoundError(
            f"No data found at {place}. Give a Zarr store, or a CSV or Parquet file, a folder of "
            "them or a glob. In a folder, the files' names must end in .csv, .tsv or .parquet."
        )
    return sorted({file.path: file for file in files}.values(), key=_natural_order)


def _in_folder(folder: Location) -> list[Location]:
    files = []
    for path, info in folder.fs.find(folder.path, detail=True).items():
        file = Location(folder.fs, path)
        parts = path.removeprefix(folder.path).split("/")
        if file.format in ("csv", "parquet") and not any(map(_is_hidden, parts)):
            files.append(_sized(file, info))
    return files


def _sized(file: Location, info: Mapping[str, Any]) -> Location:
    return replace(file, size=file.fs.size(file.path) if info.get("islink") else info["size"])


def _is_hidden(name: str) -> bool:
    # Spark and its kin keep their bookkeeping in _SUCCESS, _temporary/ and .part-0.crc.
    return name.startswith((".", "_")) and "=" not in name


def _natural_order(file: Location) -> list[Any]:
    """Put part-2 before part-10."""
    pieces = re.split(r"([0-9]+)", file.path)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
