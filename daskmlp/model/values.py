"""Labels and other single values in a file: each type that is kept, as JSON and back."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

TAG = "$type"


class _Codec(NamedTuple):
    store: Callable
    restore: Callable


def _pandas(name: str) -> Callable:
    def restore(parts: list) -> object:
        import pandas as pd

        return getattr(pd, name)(*parts)

    return restore


def _iso(kind: Any) -> _Codec:
    return _Codec(lambda value: value.isoformat(), kind.fromisoformat)


# By the name of the type, or of one that it derives from.
_CODECS = {
    "bytes": _Codec(bytes.hex, bytes.fromhex),
    "Decimal": _Codec(str, decimal.Decimal),
    "UUID": _Codec(str, uuid.UUID),
    "tuple": _Codec(lambda value: [to_json(item) for item in value], tuple),
    "datetime": _iso(datetime.datetime),
    "date": _iso(datetime.date),
    "time": _iso(datetime.time),
    "timedelta": _Codec(
        lambda value: value // datetime.timedelta(microseconds=1),
        lambda count: datetime.timedelta(microseconds=count),
    ),
    "Interval": _Codec(
        lambda value: [to_json(value.left), to_json(value.right), value.closed], _pandas("Interval")
    ),
    "Period": _Codec(lambda value: [str(value), value.freqstr], _pandas("Period")),
}


def to_json(value: object) -> object:
    """Return a value as JSON has it, or raise TypeError for a type that no file can keep."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (str, int, float, bool):
        return value
    for kind in type(value).__mro__:
        if kind.__name__ in _CODECS:
            return {TAG: kind.__name__, "value": _CODECS[kind.__name__].store(value)}
        if kind in (str, int, float):  # Such as a member of an enumeration, which equals it.
            return value
    raise TypeError(f"a {type(value).__name__} cannot be kept in a model file")


def from_json(stored: dict) -> object:
    """Undo `to_json` for a tagged value whose parts have been restored."""
    value = stored["value"]
    if stored[TAG] == "Interval" and isinstance(value[0], datetime.datetime | datetime.timedelta):
        kind = "Timestamp" if isinstance(value[0], datetime.datetime) else "Timedelta"
        value = [_pandas(kind)(value[:1]), _pandas(kind)(value[1:2]), value[2]]
    return _CODECS[stored[TAG]].restore(value)
