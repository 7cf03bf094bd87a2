"""From columns of text to numbers, booleans, dates and categories.

A sample decides what a column is. Every cell is then held to that, so that one stray cell is an
error with a place and never turns a column of numbers into categories.
"""

import contextlib
import re
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.io import dates
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import Wanted, quoted
from daskmlp.model.cells import MISSING
from daskmlp.model.frames import names
from daskmlp.model.schema import as_numbers

_NUMBER = r"^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
_DIGITS = r"(?:\d{1,3}(?:[.,' \x{a0}\x{202f}]\d{3})+|\d+)(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
# What a person would take for a number: 1,5 and 1 234.5 and (12) and $5 and 7%.
_LOOKS_LIKE_NUMBER = rf'{_NUMBER}|^[-+−("]?[$€£¥]? ?-?{_DIGITS} ?[-)"%$€£¥]?$'
_NUMBER_WITH_UNIT = rf"^[-+−]?{_DIGITS}(?:[ \x{{a0}}]\pL{{1,5}}|\s?°\pL?)$|^-?\d+\.\d+\pL{{1,3}}$"
_BOOLEAN = "^(?i:true|false)$"


class BadCellError(Exception):
    """A cell that does not fit its column: its row, and the problem. The caller knows the file."""


@dataclass(frozen=True)
class Parser:
    """Turns the text of one column into values of a `kind`."""

    wanted: Wanted
    options: CSVOptions
    kind: str | None
    date_patterns: tuple[str, ...] = ()

    @classmethod
    def choose(cls, wanted: Wanted, sample: pa.Array, options: CSVOptions) -> "Parser":
        """Decide what a column is, from a sample of its cells."""
        parser, kind = cls(wanted, options, wanted.kind), wanted.kind
        if kind in ("id", "text", "category"):
            return parser
        cells = parser._clean(sample).drop_null()
        if kind != "date" and len(cells) and _share(cells, _BOOLEAN) == 1:
            return replace(parser, kind="boolean")
        if kind == "date" or (kind is None and dates.are_dates(cells, options.date_format)):
            patterns = dates.best_patterns(cells.unique(), options.date_format)
            return replace(parser, kind="date", date_patterns=patterns)
        return replace(parser, kind=kind or ("number" if numeric(cells) else "category"))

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
        if self.options.decimal == "." and not self.options.missing:
            # Most columns need no cleaning. A cast that fails in every cell is slow, so try a few.
            with contextlib.suppress(pa.ArrowInvalid):
                cells[:64].cast(pa.float64())
                return cells.cast(pa.float64())
        plain = cells = self._clean(cells)
        if self.options.decimal == ",":
            # Beside decimal commas, 1.234 may mean 1234, so points are made to fail.
            plain = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
        try:
            values = plain.cast(pa.float64())
        except pa.ArrowInvalid:
            self._require(cells, pc.match_substring_regex(plain, _NUMBER), "is not a number")
            raise
        marks = pa.array(as_numbers(self.options.missing), pa.float64())
        return pc.if_else(pc.is_in(values, marks), None, values) if len(marks) else values

    def _require(self, cells: pa.Array, fits: pa.Array, problem: str) -> None:
        if (row := pc.index(fits, False).as_py()) >= 0:
            cell, name = cells[row].as_py(), self.wanted.source
            message = f"{quoted(cell)} in column {name!r} {problem}. {self._advice(cell)}"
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
        mark = self.options.decimal
        if self.kind == "number" and mark == "." and re.fullmatch(r"[-+]?\d+,[-+\deE]+", cell):
            return (
                "If that is a decimal comma, pass CSVOptions(decimal=','); if it separates "
                "thousands, save the numbers without it."
            )
        dressed = _share(pa.array([cell]), f"{_LOOKS_LIKE_NUMBER}|{_NUMBER_WITH_UNIT}")
        if self.kind == "number" and dressed:
            return (
                "Save plain numbers: no thousands separators, units or brackets, '-' in front of "
                f"negative ones, and {mark!r} as the decimal mark (see CSVOptions.decimal)."
            )
        return f"Correct it, or pass CSVOptions(missing={quoted(cell)}) if it stands for no value."


def numeric(cells: pa.Array) -> bool:
    """Return whether cells, none of them null, are numbers but for stray ones."""
    distinct = cells.unique()
    return (
        _share(cells, _LOOKS_LIKE_NUMBER) >= 0.5
        # One word, such as "unknown", may fill most of a column of numbers.
        or _share(distinct, _LOOKS_LIKE_NUMBER) >= 0.9
        # "36 months" and "60 months" are fair categories; many such values are measurements.
        or (len(distinct) > 20 and _share(distinct, _NUMBER_WITH_UNIT) >= 0.9)
    )


def _share(cells: pa.Array, pattern: str) -> float:
    return pc.match_substring_regex(cells, pattern).true_count / len(cells) if len(cells) else 1.0
