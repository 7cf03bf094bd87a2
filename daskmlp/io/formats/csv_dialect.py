"""The separator, the header and any title lines of a CSV file.

DuckDB is asked once. Its answer is taken, or the file is refused if it has a second reading.
"""

import logging
import re
import tempfile
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import duckdb

from daskmlp.io.formats.csv_rows import TextRows
from daskmlp.io.limits import MAX_COLUMNS
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import quoted
from daskmlp.model.cells import MISSING

logger = logging.getLogger(__name__)

#: The separators that DuckDB tries.
SEPARATORS = ",;\t|"
_SNIFF_BYTES = 2**16
# A spreadsheet fills a title's line with separators, which makes it look like a header.
_PADDED_TITLE = re.compile(r'("[^"]*"|[^,;\t]+)[,;\t]{2,}')


def detect(rows: TextRows, options: CSVOptions) -> CSVOptions:
    """Fill in what `options` leaves open, from the first rows after any that the user skips."""
    enough = max(30, sum(offset < rows.start + _SNIFF_BYTES for offset, _ in rows.located))
    lines = [rows.text(row) for row in range(min(enough, len(rows)))]
    if max(map(lines[0].count, rows.separator)) >= MAX_COLUMNS:
        raise rows.error(0, f"there are more columns than the limit of {MAX_COLUMNS:,}. Use Zarr.")
    titles = [match[1] for match in takewhile(bool, map(_PADDED_TITLE.fullmatch, lines)) if match]
    lines = titles + lines[len(titles) :] if len(titles) < len(lines) else lines
    unquoted = [re.sub('"[^"]*"', "", line) for line in lines]
    rival = next((mark for mark in ";\t" if all(mark in line for line in unquoted)), None)
    # Where commas are decimal marks, as in 1,5;2,5, they cannot also be what separates.
    # Nor can they if the lines differ in how many they have.
    decimal_commas = bool(rival) and any(re.search(r"\d,\d", line) for line in unquoted)
    ragged = len({line.count(",") for line in unquoted}) > 1
    given = options.separator or (rival if options.decimal == "," or ragged else None)

    separator, header, n_titles, width = _sniff(
        lines, replace(options, separator=given), decimal_commas
    )
    if rival and not given and separator == "," and width > 1:
        raise rows.error(
            0,
            f"{quoted(lines[0])} could be separated by ',' or by {rival!r}. Pass "
            "CSVOptions.separator, and CSVOptions(decimal=',') if the commas are decimal marks.",
        )
    if width <= 1:
        _refuse_hidden_columns(rows, lines, options, recognised=width == 1)
    skip_rows = options.skip_rows or 0
    # Lines above a header are titles. Lines above data may be data, so the parser reports them.
    if header and options.skip_rows is None and 0 < n_titles < len(rows):
        skip_rows = rows.line(n_titles) - 1
        logger.warning(
            f"{rows.file}: the header is on line {skip_rows + 1}; the lines above it, from "
            f"{quoted(lines[0])}, are not read. CSVOptions.skip_rows chooses another line."
        )
    return replace(options, separator=separator, header=header, skip_rows=skip_rows)


def _sniff(
    lines: list[str], options: CSVOptions, decimal_commas: bool
) -> tuple[str | None, bool | None, int, int]:
    """Return the separator, whether there is a header, the rows above it, and the width or 0."""
    given = {
        "delim": options.separator,
        "header": options.header,
        "skip": None if options.skip_rows is None else 0,
        "decimal_separator": options.decimal or ("," if decimal_commas else "."),
        "nullstr": [pad + m for m in (*MISSING, *options.missing) for pad in ("", " ")],
        # What the parser does, so that the two agree. A row that begins with # is a row.
        "quote": '"',
        "escape": '"',
        "comment": "",
    }
    given = {key: value for key, value in given.items() if value is not None}
    arguments = ", ".join(f"{key}=${key}" for key in given)
    query = (
        f"select Delimiter, HasHeader, SkipRows, len(Columns) from sniff_csv($path, {arguments})"
    )
    config: dict = {"threads": 1, "autoinstall_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=config) as connection:
        sample = Path(folder, "sample.csv")
        sample.write_bytes("\n".join([*lines, ""]).encode())
        try:
            return connection.execute(query, {"path": str(sample), **given}).fetchall()[0]
        except duckdb.Error:
            return options.separator, options.header, 0, 0


def _refuse_hidden_columns(
    rows: TextRows, lines: list[str], options: CSVOptions, recognised: bool
) -> None:
    """Say why a file shows no columns, or one that is probably several."""
    mark = max(rows.separator, key=lines[0].count)
    if mark in lines[0] and all(line[0] == line[-1] == '"' for line in lines) and recognised:
        raise ValueError(
            f"{rows.file} holds one column, because every line is in quotes as a whole: "
            f"{quoted(lines[0])}. A spreadsheet does that when it opens a file with the wrong "
            f"separator and saves it. Use the original, or import it with {mark!r} and save it."
        )
    if (width := len(rows.cells(0, mark))) > 1:
        rows.parse(mark, width, [0])  # One broken line hides them; name it.
    if not recognised and (options.separator is None or options.header is None):
        raise ValueError(
            f"The layout of {rows.file} was not recognised. If it is a CSV file, give "
            "CSVOptions.separator, CSVOptions.header, and CSVOptions.skip_rows for any title."
        )
    for mark in "" if options.separator else f"{SEPARATORS} ":
        if all(mark in line.strip() for line in lines):
            raise ValueError(
                f"{rows.file} reads as one column, which begins {quoted(lines[0])}. If {mark!r} "
                f"separates its columns, pass CSVOptions(separator={mark!r}); if it has only one, "
                "pass CSVOptions(separator=',')."
            )
