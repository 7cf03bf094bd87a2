"""Dates written as text."""

import re
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

ISO = "ISO8601"

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
# What a person would take for a date. With dots the year is whole, unlike 18.00.00 or 1.2.3.
_LOOKS_LIKE_DATE = (
    r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})(?:[T, ].*)?$"
)


def parse_dates(cells: pa.Array, pattern: str) -> pa.Array:
    """Return times in UTC with no zone, and nulls for the cells that `pattern` does not fit."""
    times = pd.to_datetime(cells.to_pandas(), format=pattern, errors="coerce", utc=True)
    return pa.array(times.dt.tz_localize(None).dt.as_unit("us"))


def are_dates(cells: pa.Array, given: str | None) -> bool:
    """Tell whether cells, none of them null, are dates but for stray ones."""
    if given and _count(cells, given) >= 0.9 * len(cells) > 0:
        return True
    return pc.match_substring_regex(cells, _LOOKS_LIKE_DATE).true_count >= len(cells) / 2 > 0


def best_patterns(dates: pa.Array, given: str | None) -> tuple[str, ...]:
    """Return the pattern that fits most of `dates`, or two if day and month could be swapped."""
    guesses = _guesses(dates[:20].to_pylist())
    if given:
        # One option serves a column of days and a column of days with times.
        guesses = [given, *(guess for guess in guesses if guess.startswith(given))]
    counts = {pattern: _count(dates, pattern) for pattern in [ISO, *guesses]}
    if given and counts[given] == max(counts.values()):
        return (given,)
    first, *others = [p for p, count in counts.items() if count == max(counts.values())]
    if first == ISO:
        return (ISO,)
    # No difference in the sample, as in 01/01/2024, says nothing about the rest of the file.
    return (first, *(other for other in others if other[:2] != first[:2]))[:2]


def _count(cells: pa.Array, pattern: str) -> int:
    return len(cells) - parse_dates(cells, pattern).null_count


def _guesses(texts: list[str]) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # It warns when only one order fits.
        found = [guess_datetime_format(t, dayfirst=first) for t in texts for first in (True, False)]
    # Nobody writes year, day, month.
    return [guess for guess in dict.fromkeys(found) if guess and not re.match("%Y.?%d", guess)]
