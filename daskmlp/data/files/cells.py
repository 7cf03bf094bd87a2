"""From cells of text to numbers, booleans, dates and categories.

A sample decides what a column is. Every cell is then held to that, so that one stray cell is an
error with a place and never turns a column of numbers into categories.
"""

import contextlib
import re
import unicodedata
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.data.files import dates
from daskmlp.data.files.options import MISSING, CSVOptions
from daskmlp.data.files.tables import Column, quoted

_NUMBER = r"^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
_DIGITS = r"(?:\d{1,3}(?:[.,' \x{a0}\x{202f}]\d{3})+|\d+)(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
# What a person would take for a number: 1,5 and 1 234.5 and (12) and $5 and 7%.
_LOOKS_LIKE_NUMBER = rf'{_NUMBER}|^[-+−("]?[$€£¥]? ?-?{_DIGITS} ?[-)"%$€£¥]?$'
_NUMBER_WITH_UNIT = rf"^[-+−]?{_DIGITS}(?:[ \x{{a0}}]\pL{{1,5}}|\s?°\pL?)$|^-?\d+\.\d+\pL{{1,3}}$"
_BOOLEAN = "^(?i:true|false)$"


class BadCellError(Exception):
    """A cell that does not fit its column. The caller knows the file and the place."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem


@dataclass(frozen=True)
class Converter:
    """Turns the text of one column into its values."""

    source: str
    kind: str
    options: CSVOptions
    date_pattern: str = dates.ISO
    #: Whether a model or a role fixed the kind, so that ``--text`` would not help.
    fixed: bool = False

    @classmethod
    def choose(cls, column: Column, sample: pa.Array, options: CSVOptions) -> "Converter":
        """Decide what a column is, from a sample of its cells."""
        converter = cls(column.source, column.kind or "", options, fixed=column.kind is not None)
        if column.kind in ("id", "text", "category"):
            return converter
        cleaned = converter._clean(sample)
        cells = cleaned.drop_null()
        if column.kind != "date" and len(cells) and _share(cells, _BOOLEAN) == 1:
            return replace(converter, kind="boolean")
        if column.kind == "date" or (column.kind is None and _are_dates(cells, options)):
            patterns = dates.best_patterns(cells.unique(), options.date_format)
            if len(patterns) > 1:
                raise BadCellError(
                    pc.index(cleaned, cells[0]).as_py(),
                    f"{quoted(cells[0].as_py())} in column {column.source!r} could be day first or "
                    f"month first. Pass --date-format {patterns[0]!r} or {patterns[1]!r}.",
                )
            return replace(converter, kind="date", date_pattern=patterns[0])
        return replace(converter, kind=column.kind or ("number" if numeric(cells) else "category"))

    def __call__(self, cells: pa.Array) -> pa.Array:
        """Return the values, or raise `BadCellError` for the first cell that does not fit."""
        match self.kind:
            case "id":
                return cells
            case "number":
                return self._numbers(cells)
            case "boolean":
                cells = self._clean(cells)
                self._require(cells, pc.match_substring_regex(cells, _BOOLEAN), "true or false")
                return cells.cast(pa.bool_())
            case "date":
                cells = self._clean(cells)
                values = dates.parse_dates(cells, self.date_pattern)
                self._require(cells, pc.or_(values.is_valid(), cells.is_null()), "a date")
                return values
        return _composed(self._clean(cells))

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
            self._require(cells, pc.match_substring_regex(plain, _NUMBER), "a number")
            raise
        # --missing -200 also means -200.0.
        marks = [m.replace(",", ".") for m in self.options.missing]
        marks_as_numbers = pa.array([float(m) for m in marks if re.match(_NUMBER, m)], pa.float64())
        if len(marks_as_numbers):
            return pc.if_else(pc.is_in(values, marks_as_numbers), None, values)
        return values

    def _require(self, cells: pa.Array, fits: pa.Array, expected: str) -> None:
        row = pc.index(fits, False).as_py()
        if row < 0:
            return
        cell = cells[row].as_py()
        otherwise = "" if self.fixed else f" If the column is text, pass --text {self.source!r}."
        raise BadCellError(
            row,
            f"{quoted(cell)} in column {self.source!r} is not {expected}. "
            f"{self._advice(cell)}{otherwise}",
        )

    def _advice(self, cell: str) -> str:
        def fits(pattern: str) -> bool:
            return _share(pa.array([cell]), pattern) == 1

        if self.kind == "date" and re.search(r"\d", cell):
            return (
                f"Dates are read as {self.date_pattern}. Correct it, or give the column's pattern "
                "with --date-format, such as '%d/%m/%y'."
            )
        if self.kind == "number" and self.options.decimal == "." and fits(r"^[-+]?\d+,[-+\deE]+$"):
            return (
                "If that is a decimal comma, pass --decimal ','; if it separates thousands, save "
                "the numbers without it."
            )
        if self.kind == "number" and fits(f"{_LOOKS_LIKE_NUMBER}|{_NUMBER_WITH_UNIT}"):
            return (
                "Save plain numbers: no thousands separators, units or brackets, '-' in front of "
                f"negative ones, and {self.options.decimal!r} as the decimal mark (see --decimal)."
            )
        return f"Correct it, or pass --missing {quoted(cell)} if it stands for no value."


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


def _are_dates(cells: pa.Array, options: CSVOptions) -> bool:
    if not len(cells):
        return False
    if options.date_format and dates.count_dates(cells, options.date_format) >= 0.9 * len(cells):
        return True
    return _share(cells, dates.LOOKS_LIKE_DATE) >= 0.5


def _share(cells: pa.Array, pattern: str) -> float:
    return pc.match_substring_regex(cells, pattern).true_count / len(cells) if len(cells) else 1.0


def _composed(cells: pa.Array) -> pa.Array:
    """Make one category of texts that look the same: "é" in one character or two, and spaces."""
    if pc.string_is_ascii(cells).false_count == 0:
        return cells
    coded = pc.replace_substring(cells, "\N{NO-BREAK SPACE}", " ").dictionary_encode()
    texts = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
    return pa.array(texts, cells.type).take(coded.indices)
