"""Where a CSV file can be cut, so that workers parse it side by side.

A quoted cell may hold line breaks. Arrow says which ones do.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from daskmlp.io.formats.csv_text import TextFile
from daskmlp.io.limits import MAX_ROW_BYTES

_LF, _CR = b"\n\r"
_GLANCE_BYTES = 2**12

TOO_LONG = (
    f"this row is longer than the limit of {MAX_ROW_BYTES:,} bytes. Look for a quote that is never "
    "closed; if the rows really are that long, use Parquet or Zarr."
)


def read_text(
    data: bytes,
    separator: str,
    names: list[str] | None = None,
    misfit: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
    converting: pyarrow.csv.ConvertOptions | None = None,
    skip_empty: bool = True,
) -> pa.Table:
    """Parse bytes with Arrow. `misfit` is given each row that lacks one cell for each name."""
    reading = pyarrow.csv.ReadOptions(
        column_names=names, use_threads=False, block_size=len(data) + 1
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=skip_empty,
        invalid_row_handler=misfit,
    )
    return pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)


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
    if b'"' not in data:
        return line_ends(data)
    # Only quotes, separators and line ends matter, so all else becomes one letter.
    shapes = bytearray(b"x" * 256)
    for mark, shape in zip(f'"\r\n{separators}'.encode(), b'"\r\n,,,,', strict=False):
        shapes[mark] = shape
    text = data.translate(shapes) + b"x"
    # Told of one column, Arrow hands over the text of each row that has more.
    wide = {}

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        wide[row.number] = row.text
        return "skip"

    as_text = pyarrow.csv.ConvertOptions(column_types={"row": pa.string()})
    narrow = read_text(text, ",", ["row"], keep, as_text, skip_empty=False)
    others = iter(narrow["row"].to_pylist())
    # The last row is the unfinished one, which holds the letter that was added.
    rows = (wide.get(number) or next(others) for number in range(1, len(wide) + len(narrow)))
    lines = [1 + row.count("\n") + row.count("\r") - row.count("\r\n") for row in rows]
    return line_ends(data)[np.cumsum(lines, dtype=int) - 1]


def split(file: TextFile, start: int, size: int, separator: str) -> Iterator[tuple[int, int]]:
    """Cut a file, from the row at `start`, into (start, stop) runs of about `size` bytes."""
    while window := file.read(start + size, start + size + MAX_ROW_BYTES):
        if cut := _row_end_in(window, separator):
            cut += size
        else:
            ends = row_ends(file.read(start, start + size) + window, separator)
            cut = next((int(end) for end in ends[ends > size]), 0)
        if not cut and len(window) < MAX_ROW_BYTES:
            break
        if not cut:
            raise file.error(start + max(ends, default=0), TOO_LONG)
        yield start, start + cut
        start += cut
    if start < file.length:
        yield start, file.length


def _row_end_in(window: bytes, separator: str) -> int:
    """Return the end of a row, if bytes from the middle of a file show one for certain, or 0."""
    first = window.find(b"\n") + 1
    if not first or b'"' not in window:  # No quoted cell can last through all of the window.
        return first
    # A line end may be inside quotes or outside. A row end that both readings agree on is true.
    skip = max(first, window.rfind(b"\n", 0, window.find(b'"')) + 1)
    for text in (window[skip : skip + _GLANCE_BYTES].removesuffix(b"\r"), window[skip:]):
        if_inside = row_ends(b'"x' + text, separator) - 2
        if len(agreed := np.intersect1d(if_inside, row_ends(text, separator))):
            return skip + int(agreed[0])
    return first if len(window) == MAX_ROW_BYTES and not len(if_inside) else 0
