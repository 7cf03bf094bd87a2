"""Which files lazy data is read from, so that no output can replace or join them."""

import os
import re
import uuid
from collections.abc import Iterable

from dask.delayed import Delayed
from fsspec.utils import glob_translate

from daskmlp.execution.graphs import merged_graph, task_names
from daskmlp.io.listing import is_glob, is_listed
from daskmlp.io.locations import Location
from daskmlp.io.tables import table_suffixes
from daskmlp.model.files import is_local

# By the token in the names of the tasks that read there: what was opened, and the files found.
_opened: dict[str, list[Location]] = {}


def token_for(*places: Location) -> str:
    """Return a part for the names of the tasks that read some places."""
    # Not a hash: the values at a path can change between two calls.
    _opened[token := uuid.uuid4().hex] = list(places)
    return token


def check_apart_from(output: Location, values: Iterable[Delayed]) -> None:
    """Refuse an output that touches what some values are read from."""
    names = task_names(merged_graph(values))
    tokens = {token for name in names for token in re.findall("[0-9a-f]{32}", name)}
    check_apart(output, [place for token in tokens for place in _opened.get(token, ())])


def check_apart(output: Location, inputs: Iterable[Location]) -> None:
    """Refuse an output that is an input, holds one, or would be read as part of one."""
    out = _real(output)
    for place in inputs:
        if place.fs.protocol != output.fs.protocol:
            continue
        source = _real(place)
        if source == out or source.startswith(f"{out}/"):
            problem = "is or holds"
        elif _would_be_read(output, out, place, source):
            problem = "would be read as part of"
        else:
            continue
        raise ValueError(f"The output {output} {problem} the input {place}. Write it elsewhere.")


def _would_be_read(output: Location, out: str, place: Location, source: str) -> bool:
    folders = [out[:end] for end in range(1, len(out)) if out[end] == "/"]
    if is_glob(source):
        pattern = re.compile(glob_translate(source))
        if pattern.match(out):
            return not output.name.startswith((".", "_"))
        folders = [folder for folder in folders if pattern.match(folder)]
    else:
        folders = [folder for folder in folders if folder == source]
    if not folders:
        return False
    below = out.removeprefix(folders[0])
    return place.is_zarr() or is_listed(Location(output.fs, out), below, table_suffixes())


def _real(place: Location) -> str:
    return os.path.realpath(place.path).replace(os.sep, "/") if is_local(place.fs) else place.path
