"""Finding the kinds of a thing, so that a new one needs no line in a table elsewhere."""

import importlib
import pkgutil
from functools import cache
from typing import Any


def kinds_of(base: type, package: str | None = None) -> dict[str, type[Any]]:
    """Return every subclass of `base` by name, with those in each module of `package`."""
    if package:
        _import_modules(package)
    kinds: dict[str, type] = {}
    subclasses: list[type] = base.__subclasses__()
    for subclass in subclasses:
        kinds |= {subclass.__name__: subclass, **kinds_of(subclass)}
    return kinds


def stored_kind(base: type, name: str, package: str | None = None) -> type[Any]:
    """Return the subclass of `base` that a file names."""
    kinds = kinds_of(base, package)
    if name not in kinds:
        raise ValueError(
            f"The file holds a {base.__name__.lower()} of the kind {name!r}, which this daskmlp "
            "does not know. If the class is your own, import it before loading; if not, upgrade "
            "daskmlp."
        )
    return kinds[name]


@cache
def _import_modules(package: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
