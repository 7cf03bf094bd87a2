"""CSV files as one table: their names, the kind of each column, and the cuts between partitions."""

import csv
import functools
import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from daskmlp.data.files import csv_blocks, limits
from daskmlp.data.files.cells import BadCellError, Converter
from daskmlp.data.files.csv_blocks import Block, Layout
from daskmlp.data.files.csv_dialect import SEPARATORS, detect
from daskmlp.data.files.csv_files import TextFile
from daskmlp.data.files.csv_rows import Rows, split
from daskmlp.data.files.locations import Location
from daskmlp.data.files.options import CSVOptions
from daskmlp.data.files.tables import (
    Column,
    Read,
    Table,
    find_name,
    fold,
    for_each_file,
    listing,
    pack,
)

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 30
_SAMPLED_BLOCKS = 8
_LONG_STREAM_BLOCKS = 32
# Cells of nothing but other separators are what a spreadsheet pads the ends of rows with.
_BLANK = re.compile(r"[\s,;]*")


class CSVTable(Table):
    """One or more CSV files with the same dialect and the same columns, in any order."""

    def __init__(self, place: Location, files: Sequence[Location], options: CSVOptions) -> None:
        self.name, self.options = str(place), options
        self.files = [TextFile(file, options.encoding) for file in files]
        file, self.head = self._first_with_rows()
        self.dialect = detect(self.head, options)
        self.first = self._layout(file)
        self.columns = self.first.names
        self.sample = Rows.head(file, self.first.start, self.dialect.separator, _SAMPLE_ROWS)
        self.not_features = self._unnamed()

    def plan(self, columns: Sequence[Column]) -> tuple[pd.DataFrame, list[Read]]:
        """Return an empty frame of these columns, and one read for each partition in order."""
        if not len(self.sample):
            raise ValueError(f"{self.name} has a header and no rows of data.")
        # In memory, a cell takes eight bytes however short it is, and text its letters as well.
        text = self.sample.data.to_pybytes()
        letters = len(text.translate(None, b'0123456789.,;\t"-\r\n'))
        growth = max(1.0, (8 * len(columns) * len(self.sample) + letters) / len(text))
        size = max(1, int(0.75 * limits.PARTITION_BYTES / growth))
        cut = functools.partial(self._blocks, sources=[c.source for c in columns], size=size)
        blocks = [block for found in for_each_file(cut, self.files) for block in found]

        samples = self._samples(blocks)
        converters = self._converters(columns, samples)
        # Converting the samples reports most faults now, before any work starts.
        checked = [csv_blocks.convert(layout, rows, converters) for layout, rows in samples]
        groups = pack((block, growth * (block.stop - block.start)) for block in blocks)
        return csv_blocks.to_frame(checked[0].slice(0, 0)), [
            functools.partial(csv_blocks.read_blocks, group, converters) for group in groups
        ]

    def hint(self, name: str) -> str:
        """Look for the name in the first rows, in case the header was misplaced."""
        if self.dialect.header and re.fullmatch(r"column\d+", name):
            return "If its first row is data, pass --no-header."
        for row in range(min(len(self.head), _SAMPLE_ROWS)):
            if fold(name) in map(fold, self._cells(self.head, row)):
                line = self.head.file.line(int(self.head.offsets[row]))
                return (
                    f"That name is on line {line}. If that line is the header, pass --header "
                    f"--skip-rows {line - 1}."
                )
        if len(self.columns) == 1:
            return f"It was read with the separator {self.dialect.separator!r}; see --separator."
        return "" if self.dialect.header else "It has no header, so columns go by their numbers."

    def _first_with_rows(self) -> tuple[TextFile, Rows]:
        """Return the first file that shows the dialect: one with more than a header, if any."""
        separators = self.options.separator or SEPARATORS
        found = None
        for file in self.files:
            start = _after_lines(file, self.options.skip_rows or 0)
            csv_blocks.check_start(file, start)
            rows = Rows.head(file, start, separators, _SAMPLE_ROWS)
            if len(rows) > 1:
                return file, rows
            found = found or ((file, rows) if len(rows) else None)
        if found is None:
            skipped = " after the lines that --skip-rows skips" if self.options.skip_rows else ""
            raise ValueError(f"{self.name} is empty{skipped}.")
        return found

    def _layout(self, file: TextFile) -> Layout:
        """Read a file's first row. A file that has none has no names."""
        separator, rows = self.dialect.separator, self._top(file)
        if not len(rows):
            return Layout(file, separator, (), 0)
        cells, start = self._cells(rows, 0), int(rows.offsets[0])
        if self.dialect.header:
            csv_blocks.check_text(rows)
            start += rows.data.size
        names = [
            cell.strip() if self.dialect.header and not _BLANK.fullmatch(cell) else f"column{n}"
            for n, cell in enumerate(cells, 1)
        ]
        return Layout(file, separator, tuple(names), start)

    def _top(self, file: TextFile) -> Rows:
        """Return the first row of a file's table."""
        start = _after_lines(file, self.dialect.skip_rows)
        return Rows.head(file, start, self.dialect.separator, at_least=1)[:1]

    def _cells(self, rows: Rows, row: int) -> list[str]:
        line = rows.lines[row].as_py().decode(errors="replace")
        try:
            return next(csv.reader([line], delimiter=self.dialect.separator))
        except csv.Error as error:
            raise rows.error(row, f"this row cannot be parsed ({error}).") from None

    def _unnamed(self) -> list[str]:
        """Return the columns with no name above them, or with neither a header nor values."""
        if self.dialect.header:
            header = self._cells(self._top(self.first.file), 0)
            names = [n for n, c in zip(self.columns, header, strict=True) if _BLANK.fullmatch(c)]
        else:
            names = list(self.columns[-1:])  # A separator at the end of each row makes one.
        if not names:
            return []
        cells = self.first.parse(self.sample, names)
        filled = [n for n in names if not all(map(_BLANK.fullmatch, cells[n].drop_null().tolist()))]
        if filled and not self.dialect.header:
            return []
        if filled:
            # It is usually the index that pandas or R wrote, and a model must not learn from that.
            logger.warning(
                "%s: columns with no name in the header are features only on request: %s.",
                *(self.name, listing(filled)),
            )
        return names

    def _blocks(self, file: TextFile, sources: Sequence[str], size: int) -> list[Block]:
        layout = self.first if file is self.first.file else self._layout(file)
        if not layout.names:
            return []
        layout = _aligned(layout, self.first, sources, self.dialect.header)
        blocks = [Block(layout, *cut) for cut in split(file, layout.start, size, layout.separator)]
        if not file.is_plain and len(blocks) > _LONG_STREAM_BLOCKS:
            logger.warning(
                "%s can only be decoded from its start, so reading it out of order is slow. "
                "`daskmlp ingest` makes a store that trains fast.",
                file,
            )
        return blocks

    def _samples(self, blocks: Sequence[Block]) -> list[tuple[Layout, Rows]]:
        """Return rows from all over the data, since sorted files differ from end to end."""
        cheap = [b for b in blocks if b.layout.file.is_plain or b.start == b.layout.start]
        picks = np.unique(np.linspace(0, len(cheap) - 1, _SAMPLED_BLOCKS).astype(int))
        chosen = [cheap[pick] for pick in picks]
        return [
            (b.layout, Rows.head(b.layout.file, b.start, b.layout.separator, _SAMPLE_ROWS))
            for b in chosen
        ]

    def _converters(
        self, columns: Sequence[Column], samples: Sequence[tuple[Layout, Rows]]
    ) -> dict[str, Converter]:
        sources = [column.source for column in columns]
        parsed = [layout.parse(rows, sources) for layout, rows in samples]
        converters = {}
        for column in columns:
            cells = pa.concat_arrays([sample[column.source] for sample in parsed])
            try:
                converters[column.name] = Converter.choose(column, cells, self.options)
            except BadCellError as fault:
                rows, row = [(r, i) for _, r in samples for i in range(len(r))][fault.row]
                raise rows.error(row, fault.problem) from None
        return converters


def _aligned(layout: Layout, first: Layout, sources: Sequence[str], header: bool) -> Layout:
    """Check that a file has each wanted column once, and give it the first file's spelling."""
    if not header:
        return Layout(layout.file, layout.separator, first.names, layout.start)
    counts = Counter(layout.names)
    spelling = {}
    for source in sources:
        role = f"{first.file.location.name} has it"
        lack = f"{layout.file} has no column"
        own = source if source in counts else find_name(source, layout.names, lack, role)
        if counts[own] > 1:
            raise ValueError(
                f"{layout.file} has {counts[own]} columns named {own!r}. Rename them, or pass "
                f"--ignore {own!r}. If the first row is data, pass --no-header; if it is a title, "
                "--skip-rows."
            )
        spelling[own] = source
    if len(spelling) < len(set(sources)):
        raise ValueError(f"{layout.file} lacks a column that {first.file} has in two letter cases.")
    names = tuple(spelling.get(name, name) for name in layout.names)
    same = names == first.names  # Sharing the tuple keeps the graph small.
    return Layout(layout.file, layout.separator, first.names if same else names, layout.start)


def _after_lines(file: TextFile, n_lines: int) -> int:
    """Return the offset after any byte-order mark and the first `n_lines` lines."""
    start = file.text_start()
    while n_lines and (data := file.read(start, start + 2 * limits.MAX_ROW_BYTES)):
        lines = data.splitlines(keepends=True)
        if len(data) == 2 * limits.MAX_ROW_BYTES and len(lines) > 1:
            lines.pop()  # It may be cut short.
        start += sum(map(len, lines[:n_lines]))
        n_lines -= len(lines[:n_lines])
    return start
