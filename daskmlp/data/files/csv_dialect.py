"""The separator, the header and any title lines of a CSV file, as DuckDB detects them."""

import contextlib
import logging
import re
import tempfile
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import duckdb

from daskmlp.data.files.csv_rows import Rows
from daskmlp.data.files.limits import MAX_COLUMNS
from daskmlp.data.files.options import MISSING, CSVOptions
from daskmlp.data.files.tables import quoted

logger = logging.getLogger(__name__)

#: The separators that DuckDB tries.
SEPARATORS = ",;\t|"
_SNIFF_BYTES = 2**16


@dataclass(frozen=True)
class Dialect:
    """How the files of one data set are laid out."""

    separator: str
    header: bool
    skip_rows: int


def detect(rows: Rows, options: CSVOptions) -> Dialect:
    """Fill in what `options` leaves open, from the first rows after any that the user skips."""
    lines = [line.rstrip(b"\r\n").decode(errors="replace") for line in rows.lines.to_pylist()]
    if max(map(lines[0].count, options.separator or SEPARATORS)) >= MAX_COLUMNS:
        raise rows.error(
            0, f"there are more columns than the limit of {MAX_COLUMNS:,}. Use a Zarr array."
        )
    enough = max(30, int((rows.offsets < rows.offsets[0] + _SNIFF_BYTES).sum()))
    sample = _unpadded(lines[:enough])
    separator, header, titles, width = _sniff(sample, options, str(rows.file))
    if options.separator is None and (separator == "," or width == 1):
        # DuckDB favours commas, even when they are the decimal marks of 1,5;2,5.
        for rival in (mark for mark in ";\t" if all(mark in line for line in sample)):
            other = _sniff(sample, replace(options, separator=rival), str(rows.file))
            if other[3] > 1 and (width == 1 or options.decimal == ","):
                separator, header, titles, width = other
            elif other[3] > 1:
                raise rows.error(
                    0,
                    f"{quoted(sample[0])} could be separated by ',' or by {rival!r}. Pass "
                    "--separator, and --decimal ',' if the commas are decimal marks.",
                )
    if width == 1:
        _check_one_column(lines, options, str(rows.file))

    # Lines above a header are titles. Lines above data may be data, so the parser reports them.
    if titles and header and options.skip_rows is None and titles < len(rows):
        skip_rows = rows.file.line(int(rows.offsets[titles])) - 1
        logger.warning(
            "%s: the header is on line %d; the lines above it, from %s, are not read. "
            "--skip-rows chooses another line.",
            *(rows.file, skip_rows + 1, quoted(lines[0])),
        )
        return Dialect(separator, header, skip_rows)
    return Dialect(separator, header, options.skip_rows or 0)


def _unpadded(lines: list[str]) -> list[str]:
    """Undo a spreadsheet's padding of opening one-cell lines, which hides titles from DuckDB."""
    padded = [re.fullmatch(r'("[^"]*"|[^,;\t]+)[,;\t]{2,}', line) for line in lines]
    titles = [match[1] for match in takewhile(bool, padded) if match]
    return lines if len(titles) == len(lines) else titles + lines[len(titles) :]


def _sniff(lines: list[str], options: CSVOptions, name: str) -> tuple[str, bool, int, int]:
    """Return the separator, whether there is a header, the rows above it, and the width."""
    given = {
        "delim": options.separator,
        "header": options.header,
        "skip": None if options.skip_rows is None else 0,
        "decimal_separator": options.decimal,
        "nullstr": [pad + m for m in (*MISSING, *options.missing) for pad in ("", " ")],
        # What the parser does, so that the two agree. A row that begins with # is a row.
        "quote": '"',
        "escape": '"',
        "comment": "",
    }
    given = {key: value for key, value in given.items() if value is not None}
    query = (
        "select Delimiter, HasHeader, SkipRows, len(Columns) from sniff_csv($path, "
        f"ignore_errors=$lenient, {', '.join(f'{key}=${key}' for key in given)})"
    )
    found = None
    config: dict = {"threads": 1, "autoinstall_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=config) as connection:
        sample = Path(folder, "sample.csv")
        sample.write_bytes("\n".join([*lines, ""]).encode())
        # One broken line makes the strict pass fail or see a single column. The lenient pass
        # finds the dialect in spite of it, so that the parser can say which line it is.
        for lenient in (False, True):
            with contextlib.suppress(duckdb.Error):
                values = {"path": str(sample), "lenient": lenient, **given}
                found = connection.execute(query, values).fetchone()
            if found and found[3] > 1:
                break
    if found:
        return found
    if options.separator and options.header is not None:
        return options.separator, options.header, 0, 0
    raise ValueError(
        f"The layout of {name} was not recognised. If it is a CSV file, give --separator, "
        "--header or --no-header, and --skip-rows for any lines above the table."
    )


def _check_one_column(lines: list[str], options: CSVOptions, name: str) -> None:
    """Explain a single column that is probably several."""
    for mark in f"{SEPARATORS} ":
        if not all(mark in line.strip() for line in lines):
            continue
        if mark != " " and all(line[0] == line[-1] == '"' for line in lines):
            raise ValueError(
                f"{name} holds one column, because every line is in quotes as a whole: "
                f"{quoted(lines[0])}. A spreadsheet does that when it opens a file with the wrong "
                f"separator and saves it. Use the original, or import it with {mark!r} and save it."
            )
        if options.separator is None:
            raise ValueError(
                f"{name} reads as one column, which begins {quoted(lines[0])}. If {mark!r} "
                f"separates its columns, pass --separator {mark!r}; if it has only one, pass "
                "--separator ','."
            )
