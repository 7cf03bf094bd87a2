"""From a path, folder, glob or URL to the files that it means."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from daskmlp.io.locations import Location

# What Hive, Spark, Athena and Hadoop call the parts of a table, with any suffix or none.
_PART = re.compile(r"(part-|\d+_\d+)[^.]*|part-.*\.(txt|snappy|gzip|orc|json|avro)")
# A folder with one of these is a table whose log says which of its files count.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def list_files(place: Location, suffixes: Collection[str]) -> list[Location]:
    """Return the files at a path or glob, and those of tables in folders, in natural order."""
    fs, root = place.fs, fixed_part(place.path)
    try:
        # Unlike `isfile`, this lets an outage be seen for what it is.
        matches = {place.path: fs.info(place.path)}
        root = place.path
    except FileNotFoundError:
        matches = fs.glob(place.path, detail=True) if is_glob(place.path) else {}
    files: dict[str, Location] = {}
    for path, info in matches.items():
        match = Location(fs, path)
        if is_hidden(path.removeprefix(root)) and not is_hidden(place.path.removeprefix(root)):
            continue
        if _is_folder(match, info):
            files |= {file.path: file for file in _in_folder(match, suffixes, set())}
        else:
            files[path] = _sized(match, info)
    if not files:
        raise FileNotFoundError(
            f"No data found at {place}. Give a Zarr store, or a file, a folder or a glob. In a "
            f"folder, the files' names must end in one of {', '.join(suffixes)}."
        )
    if place.path not in files:
        _refuse_logged_tables(list(files.values()))
    return sorted(files.values(), key=_natural_order)


def is_glob(path: str) -> bool:
    """Tell whether a path has a wildcard."""
    return any(mark in path for mark in "*?[")


def fixed_part(path: str) -> str:
    """Return the folder above a glob's first wildcard."""
    return re.split(r"[*?\[]", path)[0].rpartition("/")[0]


def is_hidden(below: str) -> bool:
    """Tell whether a path below a folder is bookkeeping: _SUCCESS, _temporary/ or .part-0.crc."""
    return any(name.startswith((".", "_")) and "=" not in name for name in below.split("/"))


def is_listed(file: Location, below: str, suffixes: Collection[str]) -> bool:
    """Tell whether a file, at a path `below` a folder, is part of the table in that folder."""
    is_part = _PART.fullmatch(file.name.removesuffix(".gz")) and ".zarr/" not in below
    return bool(file.suffix in suffixes or is_part) and not is_hidden(below)


def _in_folder(folder: Location, suffixes: Collection[str], above: set[str]) -> Iterator[Location]:
    for path, info in folder.fs.find(folder.path, detail=True).items():
        file, below = Location(folder.fs, path), path.removeprefix(folder.path)
        if info.get("islink") and _is_folder(file, info):
            seen = above | {os.path.realpath(os.path.dirname(path))}
            # A link that leads back up would give the same files again, without end.
            loops = any(f"{place}/".startswith(f"{os.path.realpath(path)}/") for place in seen)
            yield from () if loops or is_hidden(below) else _in_folder(file, suffixes, seen)
        elif is_listed(file, below, suffixes):
            yield _sized(file, info)


def _is_folder(place: Location, info: dict) -> bool:
    return place.fs.isdir(place.path) if info.get("islink") else info["type"] == "directory"


def _sized(file: Location, info: dict) -> Location:
    if not file.is_web:
        return replace(file, size=file.fs.size(file.path) if info.get("islink") else info["size"])
    # A server that ignores ranges answers with the whole file.
    first = file.fs.cat_file(file.path, start=0, end=1)
    if len(first) > 1 or info["size"] is None:
        return replace(file, size=len(file.fs.cat_file(file.path)), whole_only=True)
    return replace(file, size=info["size"])


def _refuse_logged_tables(files: list[Location]) -> None:
    """Refuse files of a table that keeps its replaced and deleted rows beside the live ones."""
    folders, fs = {file.path.rpartition("/")[0] for file in files}, files[0].fs
    above = {folder[:end] for folder in folders for end, c in enumerate(f"{folder}/") if c == "/"}
    for path in sorted(p for p in above if p and "=" not in p.rpartition("/")[2]):
        folder = Location(fs, path)
        kind = next((kind for log, kind in _LOGS.items() if folder.holds(log)), None)
        if kind is None and folder.holds("metadata") and folder.holds("data"):
            kind = "Iceberg" if fs.glob(f"{path}/metadata/*.metadata.json") else None
        if kind:
            fix = "Give its own folder" if kind == "Delta" else "Export it to Parquet"
            raise ValueError(
                f"{folder} is a table in the {kind} format, whose files may hold deleted rows. "
                f"{fix}."
            )


def _natural_order(file: Location) -> list[int | str]:
    """Put part-2 before part-10."""
    pieces = re.split(r"([0-9]+)", file.path)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
