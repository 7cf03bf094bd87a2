"""Writing a file so that it appears whole or not at all, on any file system."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from uuid import uuid4

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem, make_path_posix

PathLike = str | os.PathLike[str]
StorageOptions = Mapping[str, object] | None

DRAFT_PREFIX = ".daskmlp-partial-"


def resolve(
    path: PathLike, storage_options: StorageOptions = None
) -> tuple[AbstractFileSystem, str]:
    """Return the file system that a path or URL means, and the absolute path there."""
    if not os.fspath(path):
        raise ValueError("The path is empty. Name a file, a folder or a URL.")
    url, options = os.fspath(path), storage_options or {}
    try:
        fs, stripped = fsspec.core.url_to_fs(url, **options)
        # An object store's remembered listing would hide what others have written since. Most
        # other file systems remember none, and some refuse the option.
        if fs.async_impl:
            fs, _ = fsspec.core.url_to_fs(url, **{"use_listings_cache": False, **options})
    except ImportError as error:
        raise ValueError(f"{path} needs a package that is not installed: {error}") from error
    return fs, stripped.rstrip("/") or "/"


def is_local(fs: AbstractFileSystem) -> bool:
    """Tell whether a file system's paths are ordinary ones."""
    return isinstance(fs, LocalFileSystem)


def beside(path: str, tag: str = "") -> str:
    """Return an unused, hidden path in the folder of `path`."""
    # The name is not the file's own, which could be too long to add to or look like a glob.
    return f"{path.rpartition('/')[0]}/{DRAFT_PREFIX}{tag}{uuid4().hex[:12]}"


def probe(fs: AbstractFileSystem, path: str) -> None:
    """Raise the error that writing `path` would, without touching it."""
    trial = beside(path)
    try:
        fs.pipe_file(trial, b"probe")
    finally:
        with suppress(OSError):
            fs.rm_file(trial)


def is_passing(error: BaseException) -> bool:
    """Tell whether an error is one of the system or the network, which trying again may mend."""
    lasting = (
        FileNotFoundError,
        PermissionError,
        NotADirectoryError,
        IsADirectoryError,
        FileExistsError,
    )
    if not isinstance(error, OSError) or isinstance(error, lasting):
        return False
    # Arrow and the decompressors report bad data as a bare OSError, with no number.
    return error.errno not in (errno.EROFS, errno.EINVAL, errno.ENAMETOOLONG) and (
        type(error) is not OSError or error.errno is not None
    )


def remove(fs: AbstractFileSystem, path: str) -> None:
    """Delete a file or a folder, if it is there."""
    with suppress(FileNotFoundError):
        fs.rm(path, recursive=True)


def move_file(fs: AbstractFileSystem, draft: str, path: str) -> None:
    """Put a finished file in its place."""
    if not is_local(fs):
        fs.cp_file(draft, path)
        fs.rm_file(draft)
        return
    with open(draft, "r+b") as file:
        os.fsync(file.fileno())
    os.replace(draft, path)


@contextmanager
def replacing(
    fs: AbstractFileSystem,
    path: str,
    move: Callable[[AbstractFileSystem, str, str], None] = move_file,
    tag: str = "",
) -> Iterator[str]:
    """Yield a hidden path to write to, which `move` turns into `path` if nothing fails."""
    if is_local(fs):
        path = make_path_posix(os.path.realpath(path))  # Write through a link.
    draft = beside(path, tag)
    try:
        yield draft
    except BaseException:
        remove(fs, draft)
        raise
    # From here on the draft may be the only whole copy, so a failure leaves it where it is.
    move(fs, draft, path)


def write_bytes(
    path: PathLike, content: bytes, storage_options: StorageOptions = None, tag: str = ""
) -> None:
    """Write a file, making its folder. `path` holds either the old file or the whole new one."""
    fs, target = resolve(path, storage_options)
    if fs.isdir(target):
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file to write.")
    if is_local(fs):
        fs.makedirs(os.path.dirname(target), exist_ok=True)
    with replacing(fs, target, tag=tag) as draft:
        fs.pipe_file(draft, content)
