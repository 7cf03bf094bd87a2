"""Outputs that appear whole or not at all, and replace nothing unasked."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fsspec import AbstractFileSystem

from daskmlp.io.locations import ZARR_METADATA, Location
from daskmlp.model import files
from daskmlp.model.files import PathLike, StorageOptions

#: The attribute under which our Zarr groups describe themselves.
MANIFEST = "daskmlp"

_UNFINISHED = json.dumps(
    {"zarr_format": 3, "node_type": "group", "attributes": {MANIFEST: {"unfinished": True}}}
).encode()
_PART_OF_A_GROUP = {*ZARR_METADATA, ".zattrs", ".zmetadata", ".DS_Store"}


def check_output(
    path: PathLike, overwrite: bool = False, storage_options: StorageOptions = None
) -> None:
    """Find out, before any work, whether an output could be written. Nothing is left behind.

    Parameters
    ----------
    path : str or path
        A path or an fsspec URL. One that ends in ``.zarr`` is a store, any other a file.
    overwrite : bool, default False
        Whether an existing file, or an existing Zarr group, may be replaced.
    storage_options : mapping, optional
        Passed to fsspec.

    Raises
    ------
    FileExistsError, FileNotFoundError, ValueError
        If something is in the way, the folder does not exist, or writing is refused.
    """
    place = Location.of(path, storage_options)
    _check_writable(place, overwrite, is_store=place.suffix == ".zarr")


@contextmanager
def staged(place: Location, overwrite: bool, is_store: bool) -> Iterator[Location]:
    """Yield a hidden place to write to, which becomes `place` once the block ends without error."""
    _check_writable(place, overwrite, is_store)
    with files.replacing(
        place.fs, place.path, _move_store if is_store else files.move_file
    ) as draft:
        if is_store:
            if files.is_local(place.fs):
                os.mkdir(draft)
            place.fs.pipe_file(f"{draft}/zarr.json", _UNFINISHED)
        yield Location(place.fs, draft)
        _check_free(place, overwrite, is_store)  # Hours may have passed.


def _check_writable(place: Location, overwrite: bool, is_store: bool) -> None:
    try:
        _check_free(place, overwrite, is_store)
        if files.is_local(place.fs) and not os.path.isdir(folder := os.path.dirname(place.path)):
            raise FileNotFoundError(f"there is no folder {folder}")
        files.probe(place.fs, place.path)
    except FileExistsError:
        raise
    except (OSError, NotImplementedError) as error:
        if files.is_passing(error):  # Such as a full disk.
            raise
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else ValueError
        raise kind(
            f"{place} cannot be written: {error}. Choose a folder or bucket that exists and that "
            "you may write to."
        ) from error


def _check_free(place: Location, overwrite: bool, is_store: bool) -> None:
    if not place.exists():
        return
    is_folder = place.fs.isdir(place.path)
    if is_store and is_folder and not _entries(place):
        return
    if is_folder and not is_store:
        raise FileExistsError(f"{place} is a folder. Name a file to write.")
    if not is_folder and not place.fs.isfile(place.path):
        raise FileExistsError(f"{place} is a device or a pipe. Name a file to write.")
    if is_store and not (is_folder and _is_only_a_group(place)):
        raise FileExistsError(
            f"{place} exists and is not just a Zarr group, so it is never replaced. Choose "
            "another path."
        )
    if not overwrite:
        raise FileExistsError(f"{place} exists. Choose another path, or pass overwrite=True.")


def _is_only_a_group(place: Location) -> bool:
    root = place / "zarr.json"
    if root.exists() and root.fs.cat_file(root.path) == _UNFINISHED:
        return True
    others = [entry for entry in _entries(place) if entry.name not in _PART_OF_A_GROUP]
    return place.is_zarr() and all(entry.is_zarr() for entry in others)


def _entries(folder: Location) -> list[Location]:
    paths = [path.rstrip("/") for path in folder.fs.ls(folder.path, detail=False)]
    return [Location(folder.fs, path) for path in paths if path != folder.path]


def _move_store(fs: AbstractFileSystem, draft: str, path: str) -> None:
    if files.is_local(fs):
        old = files.beside(path, "old-")
        if fs.exists(path):
            os.rename(path, old)
        try:
            os.rename(draft, path)
        except BaseException:
            if fs.exists(old):
                os.rename(old, path)
            raise
        files.remove(fs, old)
        return
    # There is no rename here, so the root says "unfinished" until the last step.
    fs.pipe_file(f"{path}/zarr.json", _UNFINISHED)
    for stale in set(fs.find(path)) - {f"{path}/zarr.json"}:
        fs.rm_file(stale)
    for source in sorted(fs.find(draft), key=lambda source: source == f"{draft}/zarr.json"):
        fs.cp_file(source, path + source.removeprefix(draft))
    files.remove(fs, draft)
