"""Checks of plain-valued arguments, with messages that name them."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def check_count(name: str, value: object, *also: object, least: int = 1) -> None:
    """Require an integer of at least `least`, or one of the `also` values."""
    if not _is_count(value, least):
        _require_one_of(name, value, also, f"an integer of at least {least}")


def check_size(name: str, value: int) -> int:
    """Return a positive integer of any type as a plain one."""
    if not _is_count(value, 1):
        raise ValueError(f"{name} must be a positive integer, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: object, *also: object, below: float = math.inf, positive: bool = False
) -> None:
    """Require a number from 0 up to `below`, or one of the `also` values."""
    if not (isinstance(value, Real) and 0 <= float(value) < below and (value or not positive)):
        wanted = "a positive number" if positive else "a number of at least 0"
        _require_one_of(name, value, also, wanted + (f" and below {below:g}" * (below < math.inf)))


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of `choices`."""
    _require_one_of(name, value, choices)


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _require_one_of(name: str, value: object, choices: Collection[object], *described: str) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        wanted = " or ".join([*described, *map(repr, choices)])
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")
