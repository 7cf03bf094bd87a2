"""Progress as a live view in a notebook. It is plain HTML, so it needs no extension."""

from __future__ import annotations

import threading
from html import escape
from typing import Any

from IPython import get_ipython
from IPython.display import display

from daskmlp.display.curves import curves_svg
from daskmlp.display.status import Status, View
from daskmlp.display.theme import card

MOST_BARS = 8

_lock = threading.RLock()


class Board:
    """One output area, which shows the fits that are running, or else the last to end."""

    def __init__(self, cell: Any = None) -> None:
        self.cell = cell
        self._running: list[Status] = []
        self._ended = 0
        self._handle: Any = None

    def show(self, status: Status) -> None:
        """Draw the news of one fit, in place."""
        self._running = [other for other in self._running if not other.ended]
        if status.ended:
            self._ended += 1
        elif status not in self._running:
            self._running.append(status)
        shown = self._running[:MOST_BARS] or [status]
        bundle = {
            "text/html": status_html(shown, self._ended + len(self._running)),
            "text/plain": "\n".join(fit.line() for fit in shown),
        }
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)


class NotebookView(View):
    """Draws on a board of its own, or if `shared`, on the one board of the running cell."""

    interval = 0.25

    _shared = Board()

    def __init__(self, shared: bool) -> None:
        super().__init__()
        shell: Any = get_ipython()
        with _lock:
            if shared and self._shared.cell != shell.execution_count:
                NotebookView._shared = Board(shell.execution_count)
            self._board = self._shared if shared else Board()

    def draw(self) -> None:
        """Update the board."""
        with _lock:
            self._board.show(self.status)


def status_html(shown: list[Status], fits: int) -> str:
    """Render a bar for each fit that is shown, out of `fits`, and the curves of the first."""
    first = shown[0]
    parts = [_bar(status) for status in shown]
    if first.report:
        parts.append(curves_svg(first.report.history, first.report.epoch / first.fraction))
    notes = [f"{fits:,} fits in this cell"] if fits > 1 else []
    footer = f'<span class="dm-soft">{" · ".join([*first.losses(), *notes])}</span>'
    if first.dashboard:
        link = escape(first.dashboard)
        footer += f'<a href="{link}" target="_blank" rel="noopener">Dask dashboard</a>'
    return card(*parts, f'<div class="dm-row">{footer}</div>')


def _bar(status: Status) -> str:
    waiting = not status.report and not status.ended
    percent = 100 if waiting or status.phase == "done" else 100 * status.fraction
    return (
        f'<div class="dm-row"><b>{escape(status.phase.capitalize())}</b>'
        f'<span class="dm-soft">{" · ".join(status.pace())}</span></div>'
        f'<div class="dm-bar" role="progressbar" aria-valuenow="{100 * status.fraction:.0f}">'
        f'<div class="{"dm-waiting" if waiting else ""}" style="width:{percent:.1f}%"></div></div>'
    )
