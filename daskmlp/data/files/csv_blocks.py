"""Parsing CSV rows: what a worker does with its blocks of a file."""

import functools
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from daskmlp.data.files.cells import BadCellError, Converter
from daskmlp.data.files.csv_files import TextFile
from daskmlp.data.files.csv_rows import Rows
from daskmlp.data.files.tables import quoted

logger = logging.getLogger(__name__)

_TOTAL = re.compile(rb'[\s,;"]*(?:grand )?(?:totals?|sum)"?[,;\t|]', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """One file of a CSV table: its columns in its own order, and where its data starts."""

    file: TextFile
    separator: str
    names: tuple[str, ...]
    start: int

    def parse(self, rows: Rows, names: Sequence[str]) -> dict[str, pa.Array]:
        """Return the cells of the named columns, as text."""
        places = {name: place for place, name in enumerate(self.names)}
        wanted = list(dict.fromkeys(names))
        cells = parse(rows, self.separator, len(self.names), [places[name] for name in wanted])
        return dict(zip(wanted, cells, strict=True))


@dataclass(frozen=True)
class Block:
    """Whole rows of one file, by their offsets."""

    layout: Layout
    start: int
    stop: int


def read_blocks(blocks: Sequence[Block], converters: Mapping[str, Converter]) -> pd.DataFrame:
    """Return one partition, with a column for each converter."""
    tables = []
    for block in blocks:
        layout = block.layout
        layout.file.location.check_unchanged()
        rows = Rows.read(layout.file, block.start, block.stop, layout.separator)
        if rows.n_bare:
            _warn_once(f"{layout.file} has rows of separators with no values. They are not read.")
        if [bool(_TOTAL.match(line)) for line in rows.lines[-2:].to_pylist()] == [False, True]:
            last = quoted(rows.lines[-1].as_py().decode(errors="replace").strip())
            _warn_once(f"{layout.file}: {last} is read as data. If it is a total, delete it.")
        tables.append(convert(layout, rows, converters))
    return to_frame(pa.concat_tables(tables))


def convert(layout: Layout, rows: Rows, converters: Mapping[str, Converter]) -> pa.Table:
    """Return the values in some rows, or raise an error that names the first bad line."""
    cells = layout.parse(rows, [converter.source for converter in converters.values()])
    values, faults = {}, []
    for name, converter in converters.items():
        try:
            values[name] = converter(cells[converter.source])
        except BadCellError as fault:
            faults.append(fault)
    if faults:
        first = min(faults, key=lambda fault: fault.row)
        problem = first.problem
        near_top = first.row < 10 and rows.offsets[0] - layout.start < 2**10
        if near_top and not re.search(rb"[0-9]", rows.lines[first.row].as_py()):
            problem += (
                f" If this line is the header, pass --skip-rows "
                f"{rows.file.line(int(rows.offsets[first.row])) - 1}; if it holds units, delete it."
            )
        raise rows.error(first.row, problem)
    return pa.table(values)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Return a frame whose types do not depend on whether this partition has missing values."""
    return table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get, use_threads=False)


def parse(rows: Rows, separator: str, width: int, places: Sequence[int]) -> list[pa.Array]:
    """Return the cells at `places` in rows of `width` cells, as text. Empty cells are null."""
    if not len(rows):
        return [pa.array([], pa.string()) for _ in places]
    broken = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        broken.append(row)
        return "error"

    wanted = [str(place) for place in places]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(rows.data),
            pyarrow.csv.ReadOptions(
                column_names=[str(place) for place in range(width)],
                use_threads=False,
                block_size=rows.data.size + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=refuse
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not broken:
            check_text(rows)
            raise rows.error(0, f"the rows from here on cannot be parsed ({error}).") from error
        row = broken[0]
        raise rows.error(
            row.number - 1,
            f"{quoted(row.text)} has {row.actual_columns} cells, but the table has {width} "
            f"columns. Correct the line, and put quotes around any cell that holds {separator!r}. "
            "If the table was misread, see --separator and --skip-rows.",
        ) from None
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ]


def check_text(rows: Rows) -> None:
    """Raise an error at the first row that is not UTF-8."""
    for index, line in enumerate(rows.lines.to_pylist()):
        try:
            line.decode()
        except UnicodeDecodeError as error:
            raise rows.error(
                index,
                f"byte 0x{line[error.start]:02x} is not UTF-8 text. If this is a CSV file, name "
                "its encoding, such as --encoding cp1252 or --encoding utf-16.",
            ) from None


@functools.lru_cache(maxsize=1024)  # Once for a file, however often it is read.
def _warn_once(message: str) -> None:
    logger.warning(message)


def check_start(file: TextFile, start: int) -> None:
    """Refuse a file that is not text at all, before its bytes are mistaken for broken rows."""
    data = file.read(start, start + 64)
    if data.count(b"\0") > 2:
        raise ValueError(
            f"{file} is not {file.encoding} text. If it is a CSV file, name its encoding, such as "
            "--encoding utf-16; if it is compressed, its name must end in .gz, .zip or the like."
        )
