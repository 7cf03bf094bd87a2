"""From columns of text to numbers, booleans, dates and categories.

Once a column's kind is decided, every cell is held to it, so that one stray cell is an error with
a place and never turns a column of numbers into categories.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.io import dates
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import Wanted, quoted
from daskmlp.model.cells import MISSING
from daskmlp.model.frames import names
from daskmlp.model.kinds import are_padded_codes, holds_numbers
from daskmlp.model.numbers import Style, UnclearNumberError
from daskmlp.model.schema import as_numbers

_BOOLEAN = "^(?i:true|false)$"
# So many of a column's different cells tell what it holds as well as all would.
_TELLING_CELLS = 5000
_MARK_CELLS = 200


class BadCellError(Exception):
    """A cell that does not fit its column: its row, and the problem. The caller knows the file."""


@dataclass(frozen=True)
class Parser:
    """Turns the text of one column into values of a `kind`."""

    wanted: Wanted
    options: CSVOptions
    kind: str | None
    date_patterns: tuple[str, ...] = ()
    style: Style = Style()

    @classmethod
    def choose(cls, wanted: Wanted, sample: pa.Array, options: CSVOptions) -> "Parser":
        """Decide what a column is, from its cells or a sample of them."""
        parser, kind = cls(wanted, options, wanted.kind), wanted.kind
        if kind in ("id", "text", "category"):
            return parser
        cells = parser._clean(sample).drop_null()
        is_padded = kind is None and pc.match_substring_regex(cells, r"^0\d").true_count
        if is_padded and not options.date_format and are_padded_codes(Counter(cells.to_pylist())):
            return replace(parser, kind="category")
        if kind != "date" and options.decimal != "," and not options.date_format and _plain(cells):
            return replace(parser, kind="number", style=Style.of((), options.decimal))
        counted = pc.value_counts(cells)
        counted = counted.take(_spread_out(len(counted)))
        distinct = counted.field("values")
        if kind != "date" and len(cells) and _are_booleans(distinct):
            return replace(parser, kind="boolean")
        if kind == "date" or (kind is None and dates.are_dates(distinct, options.date_format)):
            patterns = dates.best_patterns(distinct, options.date_format)
            return replace(parser, kind="date", date_patterns=patterns)
        counts = dict(zip(distinct.to_pylist(), counted.field("counts").to_pylist(), strict=True))
        if kind is None and not holds_numbers(counts):
            return replace(parser, kind="category")
        return replace(parser, kind="number", style=Style.of(counts, options.decimal))

    def __call__(self, cells: pa.Array) -> pa.Array:
        """Return the values, or raise `BadCellError` for the first cell that does not fit."""
        if self.kind == "id":
            return cells
        if self.kind == "number":
            return self._numbers(cells)
        cells = self._clean(cells)
        if self.kind == "boolean":
            self._require(cells, pc.match_substring_regex(cells, _BOOLEAN), "is not true or false")
            return cells.cast(pa.bool_())
        if self.kind == "date":
            if len(self.date_patterns) > 1:
                self._require(cells, cells.is_null(), "could be day first or month first")
            values = dates.parse_dates(cells, self.date_patterns[0])
            self._require(cells, pc.or_(values.is_valid(), cells.is_null()), "is not a date")
            return values
        return names(cells)

    def _clean(self, cells: pa.Array) -> pa.Array:
        """Trim the cells, and make those that mean "no value" null."""
        spellings = [*(("",) if self.kind == "text" else MISSING), *self.options.missing]
        cells = pc.utf8_trim_whitespace(cells)
        missing = pc.is_in(cells, pa.array(spellings, cells.type))
        return pc.if_else(missing, None, cells) if missing.true_count else cells

    def _numbers(self, cells: pa.Array) -> pa.Array:
        is_plain = self.style.decimal != "," and not self.style.unit
        # Most columns need no cleaning.
        values = _plain(cells) if is_plain else None
        if values is None:
            cells = self._clean(cells)
            values = self._at_once(cells) or self._one_by_one(cells)
        marks = pa.array(as_numbers(self.options.missing), pa.float64())
        return pc.if_else(pc.is_in(values, marks), None, values) if len(marks) else values

    def _at_once(self, cells: pa.Array) -> pa.Array | None:
        """Read numbers that have nothing but the column's decimal mark."""
        if self.style.unit:
            return None
        if self.style.decimal == ",":  # Points are made to fail.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
        return _plain(cells)

    def _one_by_one(self, cells: pa.Array) -> pa.Array:
        coded, numbers = cells.dictionary_encode(), []
        for cell in coded.dictionary.to_pylist():
            try:
                numbers.append(self.style.read(cell))
            except UnclearNumberError as error:
                advice = (
                    "Correct it, or say which the decimal mark is, as in CSVOptions(decimal=',')."
                )
                self._require(cells, pc.not_equal(cells, cell), str(error), advice)
            except ValueError:
                self._require(cells, pc.not_equal(cells, cell), "is not a number")
        return pa.array(numbers, pa.float64()).take(coded.indices)

    def _require(self, cells: pa.Array, fits: pa.Array, problem: str, advice: str = "") -> None:
        if (row := pc.index(fits, False).as_py()) >= 0:
            cell, name = cells[row].as_py(), self.wanted.source
            message = f"{quoted(cell)} in column {name!r} {problem}. {advice or self._advice(cell)}"
            if self.wanted.kind is None:
                message += f" If the column is text, pass CSVOptions(text={name!r})."
            raise BadCellError(row, message)

    def _advice(self, cell: str) -> str:
        if len(self.date_patterns) > 1:
            return "Pass CSVOptions(date_format={!r}) or {!r}.".format(*self.date_patterns)
        if self.kind == "date" and re.search(r"\d", cell):
            return (
                f"Dates are read as {self.date_patterns[0]}. Correct it, or give the column's "
                "pattern, as in CSVOptions(date_format='%d/%m/%y')."
            )
        return f"Correct it, or pass CSVOptions(missing={quoted(cell)}) if it stands for no value."


def decimal_mark(columns: Sequence[pa.Array]) -> str | None:
    """Return the decimal mark that a file's columns agree on, for those that leave it open."""
    tops = [cells[:_MARK_CELLS].drop_null() for cells in columns]
    if not any(pc.match_substring_regex(cells, r"\d,\d").true_count for cells in tops):
        return None
    texts = [Counter(pc.utf8_trim_whitespace(cells).to_pylist()) for cells in tops]
    marks = {Style.of(counts).decimal for counts in texts if holds_numbers(counts)} - {None}
    return marks.pop() if len(marks) == 1 else None


def _plain(cells: pa.Array) -> pa.Array | None:
    """Return cells as numbers, if all are plain ones."""
    # A cast that fails in every cell is slow, so a few are tried first.
    with contextlib.suppress(pa.ArrowInvalid):
        cells[:64].cast(pa.float64())
        return cells.cast(pa.float64())
    return None


def _are_booleans(cells: pa.Array) -> bool:
    return not pc.match_substring_regex(cells, _BOOLEAN).false_count


def _spread_out(count: int) -> pa.Array:
    return pa.array(range(0, count, count // _TELLING_CELLS + 1), pa.int64())
