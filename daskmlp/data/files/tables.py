"""What every format with named columns provides."""

import difflib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, TypeVar

import pandas as pd

from daskmlp.data.files import limits

#: What a column must be read as. "text" is a category that the user asked for with ``--text``,
#: an "id" is kept untouched, and None leaves the choice to the file.
Kind = Literal["number", "category", "date", "text", "id"] | None

#: Reads one partition. It travels to a worker.
Read = Callable[[], pd.DataFrame]

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Column:
    """A column to read: its name in the file, its name in the result, and its kind."""

    source: str
    name: str
    kind: Kind = None


class Table:
    """Named columns in files, of which only enough was read to know their names."""

    #: The path, for messages.
    name: str
    columns: Sequence[str]
    #: Columns that are features only when the user names them.
    not_features: Collection[str] = ()

    def plan(self, columns: Sequence[Column]) -> tuple[pd.DataFrame, list[Read]]:
        """Return an empty frame of these columns, and one read for each partition in order."""
        raise NotImplementedError

    def hint(self, name: str) -> str:
        """Return a sentence on why a column may not have been found, or nothing."""
        return ""

    def find(self, name: str, role: str) -> str:
        """Return the column that the user means by `name`."""
        return find_name(name, self.columns, f"{self.name} has no column", role, self.hint)


def find_name(
    name: str, names: Sequence[str], lack: str, role: str, hint: Callable[[str], str] | None = None
) -> str:
    """Return the one of `names` that is `name`, exactly or else ignoring letter case."""
    if not isinstance(name, str):
        raise TypeError(f"Give {role} by name, as text, not as {name!r}.")
    if name in names:
        return name
    alike = [other for other in names if fold(other) == fold(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise ValueError(f"{lack} {name!r} ({role}), but has {listing(alike)}. Name one exactly.")
    advice = hint(name) if hint else ""
    if not advice and (close := difflib.get_close_matches(name, names, n=1)):
        advice = f"Did you mean {close[0]!r}?"
    raise ValueError(f"{lack} {name!r} ({role}). It has {listing(names)}. {advice}".strip())


def fold(name: str) -> str:
    """Return a name without what people do not count as a difference."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def listing(names: Sequence[str], most: int = 12) -> str:
    """Return some names, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(map(quoted, names[:most])) or "none") + more


def quoted(text: str, most: int = 60) -> str:
    """Return a user's text for a message: short, and with control characters spelled out."""
    return repr(text if len(text) <= most else text[:most] + "...")


def pack(pieces: Iterable[tuple[T, float]]) -> list[list[T]]:
    """Group consecutive (piece, bytes in memory) pairs into partitions."""
    groups: list[list[T]] = []
    room = 0.0
    for piece, size in pieces:
        if not groups or size > room:
            groups.append([])
            room = limits.PARTITION_BYTES
        groups[-1].append(piece)
        room -= size
    return groups


def for_each_file(function: Callable[[T], R], files: Sequence[T]) -> list[R]:
    """Apply a function to files in a few threads, since an object store answers slowly."""
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, files))
