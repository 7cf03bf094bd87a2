"""The hook by which notebooks show our objects."""

import pkgutil
from typing import Any


def html_view(name: str, value: Any) -> str:
    """Render a value with a function of ``daskmlp.display.html``.

    The function is named, not imported: the display builds on this package, not the reverse.
    """
    return pkgutil.resolve_name(f"daskmlp.display.html:{name}")(value)
