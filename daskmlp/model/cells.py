"""The one rule that turns a cell into a number, a moment or a category's name.

A cell is a plain Python value, whichever file, frame or dictionary it came from.
"""

import datetime
import decimal
import math
import re
import unicodedata
from typing import Any

import numpy as np

from daskmlp.model.numbers import CURRENCIES, Style

#: Texts that mean "no value", once the spaces around them are gone.
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT")

_BOOLEANS = {"true": 1.0, "false": 0.0}
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?(?!\d)")
_NUMERAL = re.compile(r"[-+]?\d{1,30}(\.\d*)?([eE][-+]?\d\d?)?", re.ASCII)
_INTERVAL = re.compile(r"([(\[])(\S+), (\S+)([)\]])")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00(:00(\.0*)?)?")
_TIME = re.compile(r"(\d\d:\d\d:\d\d)(\.\d*)?")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def is_missing(cell: object) -> bool:
    """Tell whether a cell is None, NaN, NaT or pandas' NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def to_name(cell: Any) -> str:
    """Spell a category or label the same way, whatever type it was read as. Missing is ""."""
    if isinstance(cell, str):
        # Texts that look the same are the same: "é" in one character or two, and any space.
        return unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ").strip()
    if is_missing(cell):
        return ""
    # One missing value turns a column of integers into floats; 3.0 must stay the category 3.
    if isinstance(cell, float | np.floating | decimal.Decimal):
        return str(int(cell)) if math.isfinite(cell) and cell == int(cell) else str(float(cell))
    if hasattr(cell, "closed_left"):  # One row outside of `pd.cut`'s bins makes their ends floats.
        ends = f"{to_name(cell.left)}, {to_name(cell.right)}"
        return "(["[cell.closed_left] + ends + ")]"[cell.closed_right]
    if isinstance(cell, datetime.datetime | np.datetime64):
        moment = _EPOCH + datetime.timedelta(seconds=to_seconds(cell))
        return str(moment.replace(tzinfo=None)).removesuffix(" 00:00:00")
    return str(cell)


def loose_name(name: str) -> str:
    """Return what is left of a category's name without letter case, or a number's spelling."""
    if _NUMERAL.fullmatch(digits := name.strip("%" + CURRENCIES)):
        number = decimal.Decimal(digits)
        # A fraction is known by the digits that float32 keeps.
        return str(int(number)) if number == int(number) else f"{float(number):.6g}"
    if interval := _INTERVAL.fullmatch(name):
        return f"{interval[1]}{loose_name(interval[2])}, {loose_name(interval[3])}{interval[4]}"
    if time := _TIME.fullmatch(name):
        return time[1] + (time[2] or "").rstrip("0").rstrip(".")
    return day[1] if (day := _MIDNIGHT.fullmatch(name)) else name.casefold()


def to_number(cell: Any, style: Style = Style()) -> float:
    """Return a cell as a number, or NaN. Booleans are 0 and 1, and durations are seconds."""
    if isinstance(cell, str):
        text = cell.strip()
        if text in MISSING:
            return math.nan
        return _BOOLEANS[text.lower()] if text.lower() in _BOOLEANS else style.read(text)
    if is_missing(cell):
        return math.nan
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, np.datetime64):
        raise TypeError("a date is not a number")
    return float(cell)


def to_seconds(cell: object) -> float:
    """Return a date as whole seconds since 1970, or NaN. One with a zone counts in UTC."""
    if is_missing(cell) or (isinstance(cell, str) and cell.strip() in MISSING):
        return math.nan
    if isinstance(cell, np.datetime64):
        return float(all_seconds(np.array(cell)))
    if isinstance(cell, str):
        # Only a year that comes first is taken, since 01/02/2024 could be either of two days.
        text = _YEAR_FIRST.sub(lambda m: f"{m[1]}-{m[2]:0>2}-{m[3] or 1:0>2}", cell.strip())
        cell = datetime.datetime.fromisoformat(text)
    if not isinstance(cell, datetime.date):
        raise TypeError(f"{cell!r} is not a date")
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime.combine(cell, datetime.time())
    moment = cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)
    return float((moment - _EPOCH) // datetime.timedelta(seconds=1))


def is_date(text: str) -> bool:
    """Tell whether a text is a whole date with the year first, and perhaps a time."""
    match = _YEAR_FIRST.match(text)
    try:
        return bool(match and match[3]) and not math.isnan(to_seconds(text))
    except ValueError:
        return False


def all_seconds(moments: np.ndarray) -> np.ndarray:
    """Return `to_seconds` of each value of a datetime64 array."""
    return (moments.astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def all_numbers(y: np.ndarray) -> np.ndarray:
    """Return targets of any type as float64, by the rules for features. Times are seconds."""
    if y.dtype.kind in "mM":
        return y / np.timedelta64(1, "s") if y.dtype.kind == "m" else all_seconds(y)
    try:
        return y.astype(np.float64)
    except (TypeError, ValueError):
        style = Style.of(cell.strip() for cell in y.flat if isinstance(cell, str))
        return np.reshape([to_number(cell, style) for cell in y.flat], y.shape)
