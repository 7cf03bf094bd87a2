"""From a path, folder, glob or URL to the files that it means."""

import re
import socket
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import fsspec

from daskmlp.model.files import PathLike, StorageOptions, is_local, resolve

COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".lz4": "lz4",
    ".xz": "xz",
    ".zip": "zip",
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
        return cls(*resolve(path, storage_options))

    def __str__(self) -> str:
        return self.path if is_local(self.fs) else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.fs, f"{self.path}/{name}")

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def compression(self) -> str | None:
        """The compression that the name's end says."""
        return COMPRESSIONS.get(PurePosixPath(self.name).suffix.lower())

    @property
    def suffix(self) -> str:
        """The suffix, in lower case, before any suffix of compression."""
        name = PurePosixPath(self.name.lower())
        return (name.with_suffix("") if self.compression else name).suffix

    def exists(self) -> bool:
        """Return whether a file or a folder is here."""
        return bool(self.fs.exists(self.path))

    def is_zarr(self) -> bool:
        """Return whether a Zarr group or array is here."""
        return any((self / name).exists() for name in ZARR_METADATA)

    def check_unchanged(self) -> None:
        """Make sure that this process sees the file that was listed."""
        try:
            size = self.fs.size(self.path)
        except FileNotFoundError as error:
            raise unseen(str(self)) from error
        if size != self.size:
            raise changed(str(self))


def unseen(path: str) -> FileNotFoundError:
    """Return the error of a worker that does not find what the driver found."""
    return FileNotFoundError(
        f"The worker on {socket.gethostname()} cannot see {path}. Unless it was deleted, put the "
        "data where every worker can read it: a folder mounted at the same path, or a URL such "
        "as s3://bucket/data."
    )


def changed(path: str) -> ValueError:
    """Return the error of a worker that finds other data than the driver found."""
    return ValueError(
        f"{path} has changed since it was opened, or the worker on {socket.gethostname()} sees "
        "other data at that path. Run again once every worker sees the same, finished data."
    )


def list_files(place: Location, suffixes: Collection[str]) -> list[Location]:
    """Return the files at a path or glob, and those with a suffix in folders, in natural order."""
    fs = place.fs
    if fs.isfile(place.path):
        return [replace(place, size=fs.size(place.path))]
    if fs.isdir(place.path):
        matches = {place.path: {"type": "directory"}}
    else:
        matches = fs.glob(place.path, detail=True)
    files: dict[str, Location] = {}
    for path, info in matches.items():
        match = Location(fs, path)
        if info["type"] == "directory":
            files |= {file.path: file for file in _in_folder(match, suffixes)}
        elif not _is_hidden(match.name) or _is_hidden(place.name):
            files[path] = _sized(match, info)
    if not files:
        raise FileNotFoundError(
            f"No data found at {place}. Give a Zarr store, or a file, a folder or a glob. In a "
            f"folder, the files' names must end in one of {', '.join(suffixes)}."
        )
    return sorted(files.values(), key=_natural_order)


def _in_folder(folder: Location, suffixes: Collection[str]) -> Iterator[Location]:
    for path, info in folder.fs.find(folder.path, detail=True).items():
        file, parts = Location(folder.fs, path), path.removeprefix(folder.path).split("/")
        if file.suffix in suffixes and not any(map(_is_hidden, parts)):
            yield _sized(file, info)


def _sized(file: Location, info: dict) -> Location:
    return replace(file, size=file.fs.size(file.path) if info.get("islink") else info["size"])


def _is_hidden(name: str) -> bool:
    # Spark and its kin keep their bookkeeping in _SUCCESS, _temporary/ and .part-0.crc.
    return name.startswith((".", "_")) and "=" not in name


def _natural_order(file: Location) -> list[int | str]:
    """Put part-2 before part-10."""
    pieces = re.split(r"([0-9]+)", file.path)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
