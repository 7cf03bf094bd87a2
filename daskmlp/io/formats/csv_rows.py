"""The rows of a CSV file: their cells as Arrow parses them, and for messages their places."""

import logging
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskmlp.io.formats.csv_cuts import TOO_LONG, line_ends, read_text, row_ends
from daskmlp.io.formats.csv_text import TextFile
from daskmlp.io.limits import MAX_ROW_BYTES
from daskmlp.io.tables import quoted

# Once for a file, however often it is read.
warn_once = lru_cache(maxsize=1024)(logging.getLogger(__name__).warning)

_UNCLOSED = (
    "a quote opens a cell here and is not closed properly, which would swallow the rows after it. "
    'Close it, or write it as "" inside a quoted cell.'
)


class TextRows:
    """The whole rows in the bytes `raw`, from `start` in a file. Empty rows do not count.

    `separator` is one character; or several, while it is not yet known which one it is.
    """

    def __init__(self, file: TextFile, start: int, raw: bytes, separator: str) -> None:
        self.file, self.start, self.separator = file, start, separator
        self.raw = raw if raw.endswith((b"\n", b"\r")) else raw + b"\n"
        marks = "".join(f"\\x{ord(mark):02x}" for mark in separator)
        cell = rf'(?:"(?:[^"]|"")*" *|[^"{marks}\r\n][^{marks}\r\n]*)?'
        self._well_quoted = rf"^(?:{cell}[{marks}\r\n])*$"
        self._padding = rf'^(?:[ \t,;{marks}]|"")+[\r\n]+$'

    @classmethod
    def head(cls, file: TextFile, start: int, separator: str, size: int, least: int) -> "TextRows":
        """Read the rows in `size` bytes, or in more if it takes more to have the `least` number."""
        raw = file.read(start, start + size)
        end = len(raw) if len(raw) < size else row_ends(raw, separator).max(initial=0)
        rows = cls(file, start, raw[:end], separator)
        if len(rows) < least and size - end > MAX_ROW_BYTES and len(raw) == size:
            raise file.error(start + end, TOO_LONG)
        enough = len(raw) < size or len(rows) >= (least if size < 4 * MAX_ROW_BYTES else 1)
        return rows if enough else cls.head(file, start, separator, 16 * size, least)

    @cached_property
    def located(self) -> list[tuple[int, bytes]]:
        """Each row's offset and bytes. Any that is too long or badly quoted is refused."""
        well_quoted, padding = (re.compile(p.encode()) for p in (self._well_quoted, self._padding))
        rows, edges = [], [0, *row_ends(self.raw, self.separator).tolist()]
        for start, stop in pairwise([*edges, len(self.raw)]):
            row = self.raw[start:stop]
            if len(row) > MAX_ROW_BYTES:
                raise self.file.error(self.start + start, TOO_LONG)
            # Arrow would let two stray quotes make one row of all the lines between them.
            if (row and start == edges[-1]) or (
                len(row.splitlines()) > 1 and not well_quoted.match(row)
            ):
                raise self.file.error(self.start + start, _UNCLOSED)
            if row.strip() and padding.match(row):
                warn_once(f"{self.file} has rows of separators with no values. They are not read.")
            elif row.strip():
                rows.append((self.start + start, row))
        return rows

    def __len__(self) -> int:
        return len(self.located)

    def text(self, row: int) -> str:
        """Return a row as it is written."""
        return self.located[row][1].rstrip(b"\r\n").decode(errors="replace")

    def line(self, row: int) -> int:
        """Return the number of the line on which a row begins."""
        return self.file.line(self.located[row][0])

    def error(self, row: int, problem: str) -> ValueError:
        """Return an error about one of the rows."""
        return self.file.error(self.located[row][0], problem)

    def cells(self, row: int, separator: str) -> list[str]:
        """Return the cells of one row, read as a header would be."""
        self._check_text(row)
        return read_text(self.located[row][1], separator).column_names

    def parse(self, separator: str, width: int, places: Sequence[int]) -> list[pa.Array]:
        """Return the cells at `places` in rows of `width` cells, as text. Empty cells are null."""
        # Finding each row is slow, and only rows that Arrow would misread call for it.
        data = self.raw if self._is_tidy() else b"".join(row for _, row in self.located) + b"\n"
        names, broken = [str(place) for place in range(width)], []

        def refuse(row: pyarrow.csv.InvalidRow) -> str:
            broken.append(row)
            return "error"

        types = {names[place]: pa.string() for place in places}
        converting = pyarrow.csv.ConvertOptions(
            include_columns=list(types),
            column_types=types,
            null_values=[""],
            strings_can_be_null=True,
        )
        try:
            table = read_text(data, separator, names, refuse, converting)
        except pa.ArrowInvalid as error:
            for row in broken:
                raise self.error(
                    row.number - 1,
                    f"{quoted(row.text)} has {row.actual_columns} cells, but the table has {width} "
                    f"columns. Correct the line, and put quotes around any cell that holds "
                    f"{separator!r}. If the table was misread, see CSVOptions.separator and "
                    "CSVOptions.skip_rows.",
                ) from None
            for row in range(len(self)):
                self._check_text(row)
            raise self.error(0, f"the rows from here on cannot be parsed ({error}).") from error
        return [table[names[place]].combine_chunks() for place in places]

    def _is_tidy(self) -> bool:
        """Tell whether every quote is closed, and no line is too long or mere padding."""
        edges = np.append(0, line_ends(self.raw))
        return (
            np.diff(edges).max() <= MAX_ROW_BYTES
            and not self._any_matches(edges, self._padding)
            and (b'"' not in self.raw or self._any_matches(edges[[0, -1]], self._well_quoted))
        )

    def _any_matches(self, edges: np.ndarray, pattern: str) -> bool:
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.raw)]
        pieces = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)
        return pc.match_substring_regex(pieces, pattern).true_count > 0

    def _check_text(self, row: int) -> None:
        try:
            self.located[row][1].decode()
        except UnicodeDecodeError as error:
            raise self.error(
                row,
                f"byte 0x{error.object[error.start]:02x} is not UTF-8 text. If this is a CSV file, "
                "name its encoding, as in CSVOptions(encoding='cp1252').",
            ) from None
