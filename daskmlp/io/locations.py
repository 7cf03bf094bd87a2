"""A place on any file system."""

import io
import socket
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import BinaryIO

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
    """An absolute path on a file system.

    Once a file is listed, `size` is known, and `whole_only` if its server gives no part of it.
    """

    fs: fsspec.AbstractFileSystem
    path: str
    size: int = 0
    whole_only: bool = False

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
        """The last part of the path, without a web address's query."""
        return (self.path.partition("?")[0] if self.is_web else self.path).rpartition("/")[2]

    @property
    def is_web(self) -> bool:
        """Whether this is an HTTP address, where nothing can be listed and ``?`` is no glob."""
        return self.path.startswith(("http://", "https://"))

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
        return any(map(self.holds, ZARR_METADATA))

    def holds(self, name: str) -> bool:
        """Return whether this is a folder with an entry of some name."""
        return not (self.is_web and "?" in self.path) and (self / name).exists()

    def read(self, start: int, stop: int) -> bytes:
        """Return a range of a listed file's bytes."""
        if self.whole_only:
            return self.fs.cat_file(self.path)[start:stop]
        stop = min(stop, self.size)
        return self.fs.cat_file(self.path, start=start, end=stop) if start < stop else b""

    def open(self, **options: str) -> BinaryIO:
        """Open a listed file, for reading anywhere in it."""
        if self.whole_only:
            return io.BytesIO(self.fs.cat_file(self.path))
        return self.fs.open(self.path, "rb", **options)

    def check_unchanged(self) -> None:
        """Make sure that this process sees the file that was listed."""
        try:
            size = self.fs.size(self.path)
        except FileNotFoundError as error:
            raise unseen(str(self)) from error
        if size not in (self.size, None):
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
