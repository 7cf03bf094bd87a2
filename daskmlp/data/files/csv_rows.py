"""Where the rows of a CSV file begin and end, given that quoted cells may hold line breaks."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.data.files.csv_files import TextFile
from daskmlp.data.files.limits import MAX_ROW_BYTES

_QUOTE, _LF, _CR = b'"\n\r'
_TOO_LONG = (
    f"this row is longer than the limit of {MAX_ROW_BYTES:,} bytes. Look for a quote that is never "
    "closed; if the rows really are that long, use Parquet or Zarr."
)
_UNCLOSED = (
    "a quote opens a cell here and is not closed properly, which would swallow the rows after it. "
    'Close it, or write it as "" inside a quoted cell.'
)


def line_ends(data: bytes) -> np.ndarray:
    """Return the offset after each line end: LF, CR LF or a lone CR."""
    chars = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(chars == _LF)
    if _CR in data:
        returns = np.flatnonzero(chars == _CR)
        alone = returns[chars[np.minimum(returns + 1, len(chars) - 1)] != _LF]
        breaks = np.sort(np.concatenate([breaks, alone]))
    return breaks + 1


def row_ends(data: bytes, separators: str) -> np.ndarray:
    """Return the offset after each line end outside quotes. `data` begins at the start of a row."""
    ends, chars = line_ends(data), np.frombuffer(data, np.uint8)
    if _QUOTE not in data:
        return ends

    # Only runs of an odd number of quotes matter. After a separator or line end, such a run opens
    # or closes a cell. Anywhere else it closes one or is plain text, as in 5" nails: either way,
    # what follows is outside quotes.
    quotes = np.flatnonzero(chars == _QUOTE)
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    runs = quotes[firsts[np.diff(firsts, append=len(quotes)) % 2 == 1]]
    toggles = np.isin(chars[runs - 1], list(f"{separators}\r\n".encode())) | (runs == 0)
    count = np.cumsum(toggles)
    inside = (count - np.maximum.accumulate(np.where(toggles, 0, count))) % 2 == 1
    return ends[~np.append(False, inside)[np.searchsorted(runs, ends)]]


@dataclass(frozen=True)
class Rows:
    """Whole rows of a file that are not empty, each with its line end and its offset."""

    file: TextFile
    lines: pa.LargeBinaryArray
    offsets: np.ndarray
    #: How many rows were left out because they hold separators and nothing else.
    n_bare: int = 0

    @classmethod
    def read(cls, file: TextFile, start: int, stop: int, separators: str) -> "Rows":
        """Read the rows of a block, and refuse any that are too long or badly quoted."""
        return cls._of(file, start, file.read(start, stop), separators, whole=True)

    @classmethod
    def head(cls, file: TextFile, start: int, separators: str, at_least: int) -> "Rows":
        """Read a sample: some hundreds of kilobytes, or more if it takes more for enough rows."""
        for size in (MAX_ROW_BYTES // 4, 4 * MAX_ROW_BYTES):
            data = file.read(start, start + size)
            rows = cls._of(file, start, data, separators, whole=len(data) < size)
            if len(data) < size or len(rows) >= at_least:
                break
        return rows

    @classmethod
    def _of(cls, file: TextFile, start: int, data: bytes, separators: str, whole: bool) -> "Rows":
        if whole and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        marks = "".join(f"\\x{ord(c):02x}" for c in separators)
        edges = np.append(0, line_ends(data))
        # Following quotes from line to line is slow, and most files have none that need it.
        spanning = _QUOTE in data and not _are_sound(_cut(data, edges), marks).all()
        if spanning:
            edges = np.append(0, row_ends(data, separators))
        too_long = np.flatnonzero(np.diff(edges, append=len(data)) > MAX_ROW_BYTES)
        if len(too_long):
            raise file.error(start + edges[too_long[0]], _TOO_LONG)
        if whole and edges[-1] < len(data):
            raise file.error(start + edges[-1], _UNCLOSED)
        lines, offsets = _cut(data, edges), start + edges[:-1]
        if spanning:
            # Two stray quotes must not make one row of all the lines between them.
            broken = _matches(lines, r"[\r\n][^\r\n]") & ~_are_sound(lines, marks)
            if broken.any():
                raise file.error(offsets[broken][0], _UNCLOSED)
        empty = _matches(lines, rf'^(?:[\s,;{marks}]|"")*$')
        if not empty.any():
            return cls(file, lines, offsets)
        n_bare = int(_matches(lines.filter(empty), r"\S").sum())
        return cls(file, lines.filter(~empty), offsets[~empty], n_bare)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, part: slice) -> "Rows":
        return Rows(self.file, self.lines[part], self.offsets[part])

    @property
    def data(self) -> pa.Buffer:
        """The rows' bytes, end to end."""
        _, edges, data = self.lines.buffers()
        edges = np.frombuffer(edges, np.int64)[self.lines.offset :]
        return data[int(edges[0]) : int(edges[len(self)])]

    def error(self, row: int, problem: str) -> ValueError:
        """Return an error about one of the rows."""
        return self.file.error(int(self.offsets[row]), problem)


def split(file: TextFile, start: int, size: int, separator: str) -> Iterator[tuple[int, int]]:
    """Cut a file, from the row at `start`, into (start, stop) blocks of about `size` bytes."""
    held = b""  # A stream cannot go back, so what was read past the last cut is kept.
    while True:
        if file.is_plain:
            left = file.location.size - start
            read = functools.partial(_read_from, file, start)
        else:
            held += file.read(start + len(held), start + size + MAX_ROW_BYTES + 1)
            left = len(held)
            read = functools.partial(_slice, held)
        cut = _first_cut(read, size, separator) if left > size else None
        if cut is None:
            if left > size + MAX_ROW_BYTES:
                Rows.read(file, start, start + size + MAX_ROW_BYTES + 1, separator)
                raise file.error(start + size, _TOO_LONG)
            cut = left
        if cut:
            yield start, start + cut
        if cut == left and left <= size + MAX_ROW_BYTES:
            return
        start, held = start + cut, held[cut:]


def _first_cut(read: Callable[[int, int], bytes], size: int, separator: str) -> int | None:
    """Return the end of a row soon after `size`, if possible without reading what comes before."""
    window = read(size, size + MAX_ROW_BYTES)
    if skip := window.find(b"\n") + 1:
        # That line end may be inside quotes or outside. A row end that both readings agree on
        # is a true one; and it is outside if no quote could close within the limit of a row.
        if_inside = row_ends(b'"x' + window[skip:], separator) - 2
        agreed = np.intersect1d(if_inside, row_ends(window[skip:], separator))
        never_closed = _QUOTE not in window or (len(window) == MAX_ROW_BYTES and not len(if_inside))
        if len(agreed) or never_closed:
            return size + skip + (int(agreed[0]) if len(agreed) else 0)
    ends = row_ends(read(0, size + MAX_ROW_BYTES), separator)
    return next((int(end) for end in ends[ends > size]), None)


def _read_from(file: TextFile, origin: int, start: int, stop: int) -> bytes:
    return file.read(origin + start, origin + stop)


def _slice(data: bytes, start: int, stop: int) -> bytes:
    return data[start:stop]


def _cut(data: bytes, edges: np.ndarray) -> pa.LargeBinaryArray:
    """Return the pieces between `edges`, without a copy."""
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)


def _are_sound(lines: pa.Array, marks: str) -> np.ndarray:
    """Tell for each line whether every quote that opens a cell is closed at that cell's end."""
    cell = rf'(?:"(?:[^"]|"")*" *|[^"{marks}\r\n][^{marks}\r\n]*)?'
    return _matches(lines, rf"^{cell}(?:[{marks}]{cell})*[\r\n]+$")


def _matches(lines: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)
