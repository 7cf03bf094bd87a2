"""Outputs that appear whole or not at all, and replace nothing unasked."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from daskmlp.data.files.locations import ZARR_METADATA, Location, PathLike, StorageOptions

#: The attribute under which our Zarr groups describe themselves.
MANIFEST = "daskmlp"

_UNFINISHED = {
    "zarr_format": 3,
    "node_type": "group",
    "attributes": {MANIFEST: {"unfinished": True}},
}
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
    check_writable(place, overwrite, is_store=place.format == "zarr")


def check_writable(place: Location, overwrite: bool, is_store: bool) -> None:
    """Do what `check_output` does, for a place and a kind of output that are known."""
    probe = _beside(place, "probe")
    try:
        _check_free(place, overwrite, is_store)
        if place.is_local and not os.path.isdir(folder := os.path.dirname(place.path)):
            raise FileNotFoundError(f"there is no folder {folder}")
        place.fs.pipe_file(probe.path, b"")
        place.fs.rm_file(probe.path)
    except FileExistsError:
        raise
    except (OSError, NotImplementedError) as error:
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else ValueError
        raise kind(
            f"{place} cannot be written: {error}. Choose a folder or bucket that exists and that "
            "you may write to."
        ) from error


@contextmanager
def staged(place: Location, overwrite: bool, is_store: bool) -> Iterator[Location]:
    """Yield a hidden place to write to, which becomes `place` once the block ends without error."""
    check_writable(place, overwrite, is_store)
    if place.is_local:
        place = Location(place.fs, os.path.realpath(place.path))  # Write through a link.
    draft = _beside(place, "partial")
    try:
        if is_store:
            _mark_unfinished(draft)
        yield draft
        _check_free(place, overwrite, is_store)  # Hours may have passed.
    except BaseException:
        _remove(draft)
        raise
    # From here on the draft may be the only whole copy, so a failure leaves it where it is.
    if not is_store:
        (os.replace if place.is_local else place.fs.mv)(draft.path, place.path)
    elif place.is_local:
        _swap_folders(draft, place)
    else:
        _copy_objects(draft, place)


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
        raise FileExistsError(f"{place} exists. Choose another path, or pass --overwrite.")


def _is_only_a_group(place: Location) -> bool:
    root = place / "zarr.json"
    if root.exists() and root.fs.cat_file(root.path) == json.dumps(_UNFINISHED).encode():
        return True
    others = [entry for entry in _entries(place) if entry.name not in _PART_OF_A_GROUP]
    return place.is_zarr() and all(entry.is_zarr() for entry in others)


def _entries(folder: Location) -> list[Location]:
    paths = [path.rstrip("/") for path in folder.fs.ls(folder.path, detail=False)]
    return [Location(folder.fs, path) for path in paths if path != folder.path]


def _swap_folders(draft: Location, place: Location) -> None:
    old = _beside(place, "old")
    if place.exists():
        os.rename(place.path, old.path)
    try:
        os.rename(draft.path, place.path)
    except BaseException:
        if old.exists():
            os.rename(old.path, place.path)
        raise
    _remove(old)


def _copy_objects(draft: Location, place: Location) -> None:
    """Move a store where there is no rename. Its root says "unfinished" until the last step."""
    fs, root = place.fs, place / "zarr.json"
    _mark_unfinished(place)
    for path in fs.find(place.path):
        if path != root.path:
            fs.rm_file(path)
    names = [path.removeprefix(f"{draft.path}/") for path in fs.find(draft.path)]
    for name in sorted(names, key=lambda name: name == root.name):
        fs.cp_file((draft / name).path, (place / name).path)
    _remove(draft)


def _mark_unfinished(store: Location) -> None:
    if store.is_local:
        os.mkdir(store.path)
    store.fs.pipe_file((store / "zarr.json").path, json.dumps(_UNFINISHED).encode())


def _beside(place: Location, purpose: str) -> Location:
    # The name is not the output's own, which could be too long to add to or look like a glob.
    folder = place.path.rpartition("/")[0]
    return Location(place.fs, f"{folder}/.daskmlp-{purpose}-{uuid.uuid4().hex[:12]}")


def _remove(place: Location) -> None:
    with suppress(FileNotFoundError):
        place.fs.rm(place.path, recursive=True)
