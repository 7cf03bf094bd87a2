"""CSV files as one table: their names, and the runs of rows that workers parse."""

import functools
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.execution import sizes
from daskmlp.io.formats.csv_cuts import split
from daskmlp.io.formats.csv_dialect import SEPARATORS, detect
from daskmlp.io.formats.csv_rows import TextRows
from daskmlp.io.formats.csv_text import TextFile
from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import (
    Cells,
    Contents,
    Part,
    Table,
    Wanted,
    find_name,
    fold,
    for_each_file,
    joined,
    listing,
    quoted,
)
from daskmlp.model.cells import MISSING
from daskmlp.model.schema import DATE, NUMBER

logger = logging.getLogger(__name__)

_SAMPLE_BYTES, _SAMPLE_ROWS = 2**18, 30
_HEADER_BYTES = 2**10
_SAMPLED_SPANS = 8
_LONG_STREAM_SPANS = 32
# Cells of nothing but other separators are what a spreadsheet pads the ends of rows with.
_BLANK = re.compile(r"[\s,;]*")
_TOTAL = re.compile(
    rb'^[ \t,;|"]*(?:grand |sub)?(?:totals?|sum|summe|gesamt|average|mean):?[ "]*[,;\t|]',
    re.IGNORECASE | re.MULTILINE,
)
# Files of up to this size in all are read whole to see what their columns hold.
_SMALL_BYTES = 2**24
_CELLS_A_SPAN = 1000


@dataclass(frozen=True)
class Span:
    """Whole rows of one file by their offsets, and the `places` of the wanted cells in a row."""

    file: TextFile
    separator: str
    width: int
    places: tuple[int, ...]
    start: int
    stop: int
    is_first: bool
    #: Whether it ends a file in which a last row that says "Total" would not be data.
    may_end_in_total: bool

    def read(self) -> Cells:
        """Parse all of its rows."""
        self.file.location.check_unchanged()
        data = self.file.read(self.start, self.stop)
        rows = TextRows(self.file, self.start, data, self.separator)
        if self.may_end_in_total:
            _refuse_total(rows)
        return self._cells(rows)

    def sample(self) -> Cells:
        """Parse its first rows."""
        return self._cells(_sample(self.file, self.start, self.separator))

    def filled(self, columns: list[int], gaps: pa.Array, most: int | None) -> list[pa.Array]:
        """Return the cells of some of its columns; or only the first `most` that hold a value."""
        cells = replace(self, places=tuple(self.places[i] for i in columns)).read().columns
        return [c if most is None else pa.concat_arrays([_filled(c, gaps)[:most]]) for c in cells]

    def _cells(self, rows: TextRows) -> Cells:
        def error(row: int, problem: str) -> ValueError:
            if self.is_first and row < 10 and not re.search("[0-9]", rows.text(row)):
                problem += (
                    f" If this line is the header, pass CSVOptions(skip_rows={rows.line(row) - 1});"
                    " if it holds units, delete it."
                )
            return rows.error(row, problem)

        return Cells(rows.parse(self.separator, self.width, self.places), error)


class CSV(Table):
    """One or more CSV files with the same dialect and the same columns, in any order."""

    suffixes = (".csv", ".tsv")
    untyped = True

    def __init__(self, place: Location, files: Sequence[Location], options: CSVOptions) -> None:
        super().__init__(place, files, options)
        self.texts = [TextFile(file, options.encoding) for file in files]
        self.head = self._first_rows()
        self.options = detect(self.head, options)
        self.separator = self.options.separator or ","
        cells, start = self._top(self.head.file)
        self.top = self.head.file.read(0, start), cells
        self.columns = self._names(cells)
        self.sample = _sample(self.head.file, start, self.separator)
        self.not_features = self._unnamed(cells)

    def contents(self, wanted: Sequence[Wanted]) -> Contents:
        if not len(self.sample):
            raise ValueError(f"{self.place} has a header and no rows of data.")
        # In memory, a cell takes eight bytes however short it is, and text its letters as well.
        text = b"".join(row for _, row in self.sample.located)
        letters = len(text.translate(None, b'0123456789.,;\t"-\r\n'))
        growth = max(1.0, (8 * len(wanted) * len(self.sample) + letters) / len(text))
        size = max(1, int(0.75 * sizes.PARTITION_BYTES / growth))
        cut = functools.partial(self._spans, sources=[w.source for w in wanted], size=size)
        spans = [span for of_file in for_each_file(cut, self.texts) for span in of_file]
        # Samples come from all over the data, since sorted files differ from end to end.
        cheap = [span for span in spans if span.file.is_plain or span.is_first]
        picks = np.unique(np.linspace(0, len(cheap) - 1, _SAMPLED_SPANS).astype(int))
        parts = [Part(span.read, growth * (span.stop - span.start)) for span in spans]
        samples = [cheap[pick].sample() for pick in picks]
        evidence = self._evidence(wanted, spans, joined(samples))
        return Contents(samples, lambda row_bytes: parts, evidence=evidence)

    def hint(self, name: str) -> str:
        """Look for the name in the first rows, in case the header was misplaced."""
        if self.options.header and re.fullmatch(r"column\d+", name):
            return "If its first row is data, pass CSVOptions(header=False)."
        for row in range(min(len(self.head), _SAMPLE_ROWS)):
            if fold(name) in map(fold, self.head.cells(row, self.separator)):
                line = self.head.line(row)
                return (
                    f"That name is on line {line}. If that line is the header, pass "
                    f"CSVOptions(header=True) and CSVOptions(skip_rows={line - 1})."
                )
        if len(self.columns) == 1:
            return f"It was read with the separator {self.separator!r}; see CSVOptions.separator."
        return "" if self.options.header else "It has no header, so columns go by their numbers."

    def _evidence(
        self, wanted: Sequence[Wanted], spans: list[Span], sample: Cells
    ) -> list[pa.Array]:
        """Return all cells of a small table; of a large one, more of a column that seems empty."""
        is_small = sum(span.stop - span.start for span in spans) <= _SMALL_BYTES
        gaps = pa.array([*MISSING, *self.options.missing])
        evidence = list(sample.columns)
        doubtful = [
            index
            for index, column in enumerate(wanted)
            if column.kind in (None, NUMBER, DATE)
            and (is_small or not _filled(evidence[index], gaps))
        ]
        most = None if is_small else _CELLS_A_SPAN
        found = for_each_file(
            lambda span: span.filled(doubtful, gaps, most), spans if doubtful else []
        )
        for index, *cells in zip(doubtful, *found, strict=True):
            evidence[index] = pa.concat_arrays(cells)
        return evidence

    def _first_rows(self) -> TextRows:
        """Return the start of the first file that shows the dialect, with more than a header."""
        found, skipped = None, self.options.skip_rows or 0
        for file in self.texts:
            start = file.after_lines(skipped)
            if file.read(start, start + 64).count(b"\0") > 2:
                raise ValueError(
                    f"{file} is not {file.encoding} text. If it is a CSV file, name its encoding, "
                    "as in CSVOptions(encoding='utf-16'); if it is compressed, its name must end "
                    "in .gz, .zip or the like."
                )
            rows = _sample(file, start, self.options.separator or SEPARATORS)
            if len(rows) > 1:
                return rows
            found = found or rows
        if not found:
            raise ValueError(f"{self.place} is empty{f' after line {skipped}' if skipped else ''}.")
        return found

    def _top(self, file: TextFile) -> tuple[list[str], int]:
        """Return the cells of a file's first row, and the offset at which its data starts."""
        start = file.after_lines(self.options.skip_rows or 0)
        if not len(rows := TextRows.head(file, start, self.separator, _HEADER_BYTES, least=1)):
            return [], 0
        offset, row = rows.located[0]
        return rows.cells(0, self.separator), offset + len(row) if self.options.header else offset

    def _names(self, cells: list[str]) -> list[str]:
        return [
            cell.strip() if self.options.header and not _BLANK.fullmatch(cell) else f"column{n}"
            for n, cell in enumerate(cells, 1)
        ]

    def _unnamed(self, top: list[str]) -> list[str]:
        """Return the columns with no name above them, or with neither a header nor values."""
        places = [place for place, cell in enumerate(top) if _BLANK.fullmatch(cell)]
        if not self.options.header:
            places = [len(top) - 1]  # A separator at the end of each row makes one.
        columns = zip(
            places,
            self.sample.parse(self.separator, len(top), places) if places else [],
            strict=True,
        )
        filled = [p for p, c in columns if not all(map(_BLANK.fullmatch, c.drop_null().tolist()))]
        if filled and not self.options.header:
            return []
        if filled:
            # It is usually the index that pandas or R wrote, and a model must not learn from that.
            logger.warning(
                f"{self.place}: columns with no name in the header are features only on request: "
                f"{listing([self.columns[place] for place in filled])}."
            )
        return [self.columns[place] for place in places]

    def _spans(self, file: TextFile, sources: list[str], size: int) -> list[Span]:
        top, cells = self.top
        is_alike = self.options.header and file.read(0, len(top)) == top
        cells, start = (cells, len(top)) if is_alike else self._top(file)
        if not cells:
            return []
        names = self._names(cells) if self.options.header else self.columns
        layout = (file, self.separator, len(names), self._places(file, names, sources))
        cuts = list(split(file, start, size, self.separator))
        spans = [
            Span(*layout, begin, end, begin == start, end == file.length and not self.options.text)
            for begin, end in cuts
        ]
        if not file.is_plain and len(spans) > _LONG_STREAM_SPANS:
            logger.warning(
                f"{file} can only be decoded from its start, so reading it out of order is slow. "
                "Ingest it, for a store that trains fast."
            )
        return spans

    def _places(self, file: TextFile, names: Sequence[str], sources: list[str]) -> tuple[int, ...]:
        """Return where a file has each wanted column, which it must have exactly once."""
        counts, places = Counter(names), {name: place for place, name in enumerate(names)}
        lack, role = f"{file} has no column", f"{self.head.file.location.name} has it"
        own = [name if name in places else find_name(name, names, lack, role) for name in sources]
        if twice := next((name for name in own if counts[name] > 1), None):
            raise ValueError(
                f"{file} has {counts[twice]} columns named {twice!r}. Rename them, or pass "
                f"ignore={twice!r}. If the first row is data, pass CSVOptions(header=False); if it "
                "is a title, see CSVOptions.skip_rows."
            )
        if len(set(own)) < len(set(sources)):
            raise ValueError(
                f"{file} lacks a column that {self.head.file} has in two letter cases."
            )
        return tuple(places[name] for name in own)


def _sample(file: TextFile, start: int, separator: str) -> TextRows:
    return TextRows.head(file, start, separator, _SAMPLE_BYTES, _SAMPLE_ROWS)


def _filled(cells: pa.Array, gaps: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells).drop_null()
    return cells.filter(pc.invert(pc.is_in(cells, gaps)))


def _refuse_total(rows: TextRows) -> None:
    """Refuse a last row that is labeled as a total, unless other rows are too."""
    end = len(rows.raw.rstrip(b" \t\r\n,;"))
    last = max(rows.raw.rfind(b"\n", 0, end), rows.raw.rfind(b"\r", 0, end)) + 1
    if last and _TOTAL.match(rows.raw[last:]) and not _TOTAL.search(rows.raw, 0, last):
        raise rows.error(
            -1,
            f"{quoted(rows.text(-1))} looks like a total, and must not be learned from. Delete it; "
            "if it is data, name the column of that word in CSVOptions.text.",
        )
