"""The numbers that a network is given for a date."""

import numpy as np

from daskmlp.model.activations import Array

DATE_PARTS = ("time", "day of year", "weekday", "hour")

_DAYS_BEFORE_1970 = 719_162  # Since 1 January of the year 1.
_DAYS_IN_YEARS = {400: 146_097, 100: 36_524, 4: 1461, 1: 365}


def date_parts(seconds: Array) -> list[Array]:
    """Turn seconds since 1970 into the `DATE_PARTS`, in arithmetic that ONNX can follow too."""
    days = np.floor(seconds) / 86_400
    whole = np.floor(days)
    day = whole + _DAYS_BEFORE_1970
    # Of four centuries, or four years, only the last is a day longer; hence at most three.
    for cycle, part in ((400, 100), (4, 1)):
        day, length = _remainder(day, _DAYS_IN_YEARS[cycle]), _DAYS_IN_YEARS[part]
        day = day - length * np.minimum(np.floor(day / length), 3)
    return [days, day, _remainder(whole + 3, 7), (days - whole) * 24]


def _remainder(x: Array, divisor: int) -> Array:
    return x - divisor * np.floor(x / divisor)
