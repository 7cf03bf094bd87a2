"""Numbers as people write them: ``83.70%``, ``$1,017.16``, ``(12)`` and ``1 234,5``."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_SPACES = " '’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
CURRENCIES = "$€£¥₹"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?(?:(?P<before>[{CURRENCIES}])\s?(?P<late_sign>[-−])?)?"
    rf"(?P<digits>\d(?:[\d.,{_SPACES}]*[\d.])?|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?"
    rf"\s?(?P<after>[%{CURRENCIES}]|°?[^\W\d_]{{1,6}}|°)?(?(open)\))",
    re.ASCII,
)
# The digits under each decimal mark. Any other mark separates groups of three, or in India two.
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?P<group>[{other}{_SPACES}])(?:\d{{2,3}}(?P=group))*\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


class UnclearNumberError(ValueError):
    """A cell looks like a number, but could be either of two."""


@dataclass(frozen=True)
class Style:
    """How the numbers of one column are written.

    Attributes
    ----------
    decimal : {".", ","}, optional
        The decimal mark, if it is known.
    grouped : bool
        Whether the column shows that the other mark separates thousands.
    unit : str, optional
        What goes with each number, such as ``"%"``, if that is known. It is left off.
    """

    decimal: str | None = None
    grouped: bool = False
    unit: str | None = None

    @classmethod
    def of(cls, texts: Iterable[str], decimal: str | None = None) -> Style:
        """Return the style that some cells show. A given `decimal` mark is taken as it is."""
        found = [match for match in map(_WRITTEN.fullmatch, texts) if match]
        # Only a cell that has a single reading tells anything.
        telling = [(marks[0], m) for m in found if len(marks := _marks(m["digits"])) == 1]
        shown = {mark for mark, _ in telling}
        units = [unit for unit in map(_unit, found) if unit]
        unit = max(set(units), key=lambda unit: (units.count(unit), unit)) if units else ""
        if unit and unit in "$£¥₹" and not shown:
            shown = {"."}  # Nobody writes three decimals of those.
        mark = decimal or (shown.pop() if len(shown) == 1 else None)
        # Beside decimal commas, 1.234 may well be a number that was typed the other way.
        own = [match["digits"] for shown_mark, match in telling if shown_mark == mark]
        grouped = mark == "." or bool(mark and not own) or any("." in digits for digits in own)
        return cls(mark, grouped, unit)

    def read(self, text: str) -> float:
        """Return the number in a trimmed cell, or raise ValueError."""
        match = _WRITTEN.fullmatch(text)
        marks = _marks(match["digits"]) if match else []
        if not match or not marks:
            return float(text.replace("_", " "))  # Such as "inf"; or the error.
        digits, unit = match["digits"], _unit(match)
        mark = self.decimal or marks[0]
        is_grouped = ("," if mark == "." else ".") in digits
        if mark not in marks:
            raise UnclearNumberError(f"has another decimal mark than the column's {mark!r}")
        if len(marks) == 2 and (is_grouped or (unit == "€" and "." in digits)) and not self.grouped:
            raise UnclearNumberError("could have a decimal mark or a thousands separator")
        value = float(
            re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + (match["exponent"] or "")
        )
        # A bare 0.5 among percentages, or 900 beside 1.5K, is on another scale.
        is_bare_money = not unit and (self.unit or "") in CURRENCIES
        if self.unit is not None and unit != self.unit and value and not is_bare_money:
            raise UnclearNumberError(f"has another unit than the column's {self.unit or 'none'!r}")
        is_negative = match["open"] or match["late_sign"] or match["sign"] in ("-", "−")
        return -value if is_negative else value


def looks_like_number(text: str) -> bool:
    """Tell whether a person would take a trimmed cell for a number with no word after it."""
    match = _WRITTEN.fullmatch(text)
    if match is None:
        return text.lower().lstrip("+-") in ("inf", "infinity", "nan")
    return bool(_marks(match["digits"])) and not (match["after"] or "")[-1:].isalpha()


def is_measurement(text: str) -> bool:
    """Tell whether a trimmed cell is a number with a word after it, such as ``12 kg``."""
    match = _WRITTEN.fullmatch(text)
    if match is None or not _marks(match["digits"]) or not (word := match["after"]):
        return False
    return text.removesuffix(word)[-1].isspace() or "°" in word or "." in match["digits"]  # No 12B.


def _marks(digits: str) -> list[str]:
    """Return the decimal marks under which some digits are a number."""
    return [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits)]


def _unit(match: re.Match[str]) -> str:
    return (match["before"] or "") + (match["after"] or "")
