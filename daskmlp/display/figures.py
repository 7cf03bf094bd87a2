"""What the plots share: finding matplotlib, new axes, and text that stays text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Users' names are drawn with these, or matplotlib would read "$1 to $5" as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_LABEL = 32


def pyplot() -> Any:
    """Import ``matplotlib.pyplot``, or say how to get it."""
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install it with: pip install 'daskmlp[notebook]'"
        ) from error
    return matplotlib.pyplot


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the user's axes, or those of a new figure of this size in inches."""
    if ax is None:
        _, ax = pyplot().subplots(figsize=(width, height), layout="constrained")
    assert ax is not None
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(value: Any) -> str:
    """Spell a name, cut in the middle if it would squeeze the plot."""
    text, half = str(value), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"
