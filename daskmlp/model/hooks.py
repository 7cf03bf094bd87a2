"""The calls that lead up from this package, to the ones that build on it.

They go by name, so a model loads without them and the imports still point one way.
"""

import pkgutil
from typing import Any


def html_view(name: str, value: object) -> str:
    """Render a value for a notebook, with a function of ``daskmlp.display.html``."""
    return pkgutil.resolve_name(f"daskmlp.display.html:{name}")(value)


def lazily(name: str, *arguments: object) -> Any:
    """Hand rows that are not in memory to a function of ``daskmlp.inference.lazy``."""
    return pkgutil.resolve_name(f"daskmlp.inference.lazy:{name}")(*arguments)
