"""Declaring a setting once. Its check, documentation, flag and stored form all follow from that.

Nothing heavy is imported here, since the command builds its ``--help`` from the declarations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, MISSING, Field, dataclass, field, fields
from functools import partial
from numbers import Number
from os import PathLike
from typing import Any

from daskmlp.model.arguments import check_choice, check_count, check_number


def plain(value: Any) -> Any:
    """Return a value as JSON has it. NumPy's scalars and arrays become Python's."""
    if isinstance(value, dict):  # JSON would turn keys that are numbers into text.
        return [[plain(key), plain(item)] for key, item in value.items()]
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class Values:
    """The values that a setting takes.

    Attributes
    ----------
    described : str
        Their type, for the documentation.
    check : callable
        Raises for a bad one, given the setting's name and the value.
    flag : type or tuple of str, optional
        What a flag's text is read as, or its choices. With None the setting has no flag.
    also : tuple
        Special values besides, such as ``"auto"``.
    store, restore : callable
        To JSON, and back.
    """

    described: str
    check: Callable[[str, Any], object] = lambda name, value: None
    flag: type | tuple[str, ...] | None = None
    also: tuple[object, ...] = ()
    store: Callable = plain
    restore: Callable = lambda stored: stored


def count(*also: object, least: int = 1) -> Values:
    """Whole numbers from `least`."""
    check = partial(check_count, least=least)
    return Values(_either("int", also), lambda name, value: check(name, value, *also), int, also)


def number(*also: object, below: float = math.inf, positive: bool = False) -> Values:
    """Numbers from 0 up to `below`."""
    check = partial(check_number, below=below, positive=positive)
    return Values(_either("float", also), lambda name, v: check(name, v, *also), float, also)


def choice(*choices: str) -> Values:
    """One of some words."""
    described = ", ".join(f'"{word}"' for word in choices)
    return Values(f"{{{described}}}", partial(check_choice, choices=choices), choices)


def switch(*also: object) -> Values:
    """True or False."""

    def check(name: str, value: object) -> None:
        check_choice(name, bool(value) if isinstance(plain(value), Number) else value, choices)

    choices = (*also, True, False)
    return Values(_either("bool", also), check, bool, also)


def _either(kind: str, also: tuple[object, ...]) -> str:
    return kind + "".join(", optional" if other is None else f' or "{other}"' for other in also)


@dataclass(frozen=True)
class Setting:
    """What is declared of a setting, besides its name and default.

    Attributes
    ----------
    values : Values
        What it takes.
    doc : str
        What it does.
    decisive : bool
        Whether it decides what a fit learns, so that a checkpoint is known by it.
    aliases : tuple of str
        More names for its flag.
    """

    values: Values
    doc: str
    decisive: bool
    aliases: tuple[str, ...]


def setting(
    default: object,
    values: Values,
    doc: str,
    *,
    decisive: bool = True,
    aliases: tuple[str, ...] = (),
) -> Any:
    """Declare a field of a `Circumstances` dataclass. The arguments are those of `Setting`."""
    return field(default=default, metadata={Setting: Setting(values, doc, decisive, aliases)})


def declared(owner: Circumstances | type[Circumstances]) -> Iterator[tuple[Field, Setting]]:
    """Yield each setting's field and declaration; those of the circumstances come last."""
    found = [(field, field.metadata[Setting]) for field in fields(owner) if field.metadata]
    yield from sorted(found, key=lambda pair: not pair[1].decisive)


def documented(owner: type[Circumstances]) -> str:
    """Return the entries of a docstring's "Parameters" section."""
    entries = (
        f"{f.name} : {about.values.described}\n        {about.doc}" for f, about in declared(owner)
    )
    return "\n    ".join(entries)


@dataclass(repr=False, eq=False)
class Circumstances:
    """Where and how any fit is run and watched. None of these decides what it learns."""

    _: KW_ONLY
    device: str = setting(
        "auto",
        choice("auto", "cpu", "gpu"),
        '``"auto"`` takes the GPU if every worker has one.',
        decisive=False,
    )
    time_limit: float | None = setting(
        None,
        number(None),
        "Stop after the global iteration in which this many seconds have passed.",
        decisive=False,
    )
    checkpoint: str | PathLike[str] | None = setting(
        None,
        # A URL may hold credentials, and a shared model should not write to its maker's folder.
        Values("path or URL, optional", flag=str, store=lambda folder: None),
        "A folder to write checkpoints to, and to resume from.",
        decisive=False,
    )
    checkpoint_interval: float = setting(
        30.0, number(), "Seconds between checkpoints.", decisive=False
    )
    callbacks: Callable | Iterable[Callable] | None = setting(
        None,
        Values("callable or list of callable, optional", store=lambda callbacks: None),
        "Each gets a `Report` after every global iteration, and may return True to stop.",
        decisive=False,
    )
    verbose: bool | str = setting(
        "auto",
        Values('bool or "auto"'),
        'Show progress; ``"auto"`` does so in a notebook or terminal.',
        decisive=False,
    )


def check_settings(settings: Circumstances) -> None:
    """Refuse any bad value, by its setting's name."""
    for found, about in declared(settings):
        about.values.check(found.name, getattr(settings, found.name))


def stored_settings(settings: Circumstances, decisive_only: bool = False) -> dict[str, Any]:
    """Return settings as JSON values, by name."""
    return {
        found.name: about.values.store(getattr(settings, found.name))
        for found, about in declared(settings)
        if about.decisive or not decisive_only
    }


def restored_settings(owner: type[Circumstances], stored: dict[str, Any]) -> dict[str, Any]:
    """Undo `stored_settings`, giving the arguments of `owner`."""
    found = {field.name: about.values for field, about in declared(owner)}
    return {name: found[name].restore(value) for name, value in stored.items() if name in found}


def left_at_default(settings: Circumstances) -> list[str]:
    """Return the names of the decisive settings that have their default values."""
    now = stored_settings(settings, decisive_only=True)
    return [
        found.name
        for found, about in declared(settings)
        if about.decisive and found.default is not MISSING
        if now[found.name] == about.values.store(found.default)
    ]
