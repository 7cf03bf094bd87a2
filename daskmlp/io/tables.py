"""What every format with named columns provides."""

import difflib
import math
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import ClassVar, NamedTuple

import pyarrow as pa

from daskmlp.execution import sizes
from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions
from daskmlp.model.registry import kinds_of


class Wanted(NamedTuple):
    """A column to read: its name in the file, its name in the result, and what it must be.

    Besides a schema's kinds, ``"text"`` is a category in which ``NA`` is a value, an ``"id"`` is
    kept untouched, and None leaves the choice to the file.
    """

    source: str
    name: str
    kind: str | None = None


class Cells(NamedTuple):
    """The wanted columns of some rows, and what makes the error for a problem in one row."""

    columns: Sequence[pa.Array]
    error: Callable[[int, str], ValueError]


class Part(NamedTuple):
    """What reads a run of rows on a worker, and about how many bytes they take in memory."""

    read: Callable[[], Cells]
    nbytes: float


class Contents(NamedTuple):
    """A table's rows: samples to decide by, and the parts, given the bytes of a sampled row."""

    samples: Sequence[Cells]
    parts: Callable[[float], Iterable[Part]]
    #: The names of the integers and booleans that are known never to be missing.
    gapless: Collection[str] = ()
    #: Of each column, cells that tell its kind better than the samples do.
    evidence: Sequence[pa.Array] | None = None


class Table:
    """Named columns in files. A format opens them, sets `columns`, and gives their `contents`."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    #: What a file begins with, by which one with no suffix is known.
    magic: ClassVar[bytes] = b""
    #: An entry by which a whole folder is known as one table of this format.
    marker: ClassVar[str] = ""
    #: Whether every cell is text, whose kind is still to be found.
    untyped: ClassVar[bool] = False

    columns: Sequence[str]
    #: Columns that are features only when the user names them.
    not_features: Collection[str] = ()
    #: Columns whose numbers are known to be in a unit, and those units.
    units: Sequence[tuple[str, str]] = ()

    def __init__(self, place: Location, files: Sequence[Location], options: CSVOptions) -> None:
        self.place, self.files, self.options = place, files, options

    def contents(self, wanted: Sequence[Wanted]) -> Contents:
        """Plan the reading of some columns."""
        raise NotImplementedError

    def hint(self, name: str) -> str:
        """Return a sentence on why a column may not have been found, or nothing."""
        return ""

    def find(self, name: str, role: str) -> str:
        """Return the column that the user means by `name`."""
        return find_name(name, self.columns, f"{self.place} has no column", role, self.hint)


def table_formats() -> list[type[Table]]:
    """Return every format."""
    return list(kinds_of(Table, "daskmlp.io.formats").values())


def table_suffixes() -> dict[str, type[Table]]:
    """Return the format that each suffix stands for."""
    return {suffix: kind for kind in table_formats() for suffix in kind.suffixes}


def even_step(n_rows: int, row_bytes: float) -> int:
    """Return the length of the fewest equal runs of some rows that each fit a partition."""
    return math.ceil(n_rows / math.ceil(n_rows * row_bytes / sizes.PARTITION_BYTES))


def joined(some: Sequence[Cells]) -> Cells:
    """Concatenate rows whose columns have the same types."""
    if len(some) == 1:
        return some[0]

    def error(row: int, problem: str) -> ValueError:
        starts = [0, *accumulate(len(cells.columns[0]) for cells in some)]
        index = bisect_right(starts, row) - 1
        return some[index].error(row - starts[index], problem)

    columns = zip(*(cells.columns for cells in some), strict=True)
    return Cells([pa.concat_arrays(parts) for parts in columns], error)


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
    """Return a column's name without what people do not count as a difference."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def listing(names: Sequence[str], most: int = 12) -> str:
    """Return some names, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(map(quoted, names[:most])) or "none") + more


def quoted(text: str, most: int = 60) -> str:
    """Return a user's text for a message: short, and with control characters spelled out."""
    return repr(text if len(text) <= most else text[:most] + "...")


def row_error(where: Location, first: int, row: int, problem: str) -> ValueError:
    """Return the error for a row of a run that begins at row `first`, counted from 0."""
    return ValueError(f"{where}, row {first + row + 1:,}: {problem}")


def for_each_file(function: Callable, files: Sequence) -> list:
    """Apply a function to files in a few threads, since an object store answers slowly."""
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, files))
