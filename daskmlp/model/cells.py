"""The one rule that turns a cell into a number, a moment or a category's name.

A cell is a plain Python value, whichever file, frame or dictionary it came from.
"""

import datetime
import math
import re
import unicodedata
from typing import Any

import numpy as np

#: Texts that mean "no value", once the spaces around them are gone.
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT")

_BOOLEANS = {"true": 1.0, "false": 0.0}
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?(?!\d)")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def is_missing(cell: object) -> bool:
    """Tell whether a cell is None, NaN, NaT or pandas' NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def to_name(cell: object) -> str:
    """Spell a category or label the same way, whatever type it was read as. Missing is ""."""
    if isinstance(cell, str):
        # Texts that look the same are the same: "é" in one character or two, and any space.
        return unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ").strip()
    if is_missing(cell):
        return ""
    # One missing value turns a column of integers into floats; 3.0 must stay the category 3.
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() else str(float(cell))
    return str(cell)


def loose_name(name: str) -> str:
    """Return what is left of a category's name without letter case or leading zeros."""
    return str(int(name)) if name.isdecimal() and len(name) < 20 else name.casefold()


def to_number(cell: Any) -> float:
    """Return a cell as a number, or NaN. Booleans are 0 and 1, and durations are seconds."""
    if isinstance(cell, str):
        text = cell.strip()
        return math.nan if text in MISSING else float(_BOOLEANS.get(text.lower(), text))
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


def all_seconds(moments: np.ndarray) -> np.ndarray:
    """Return `to_seconds` of each value of a datetime64 array."""
    return (moments.astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
