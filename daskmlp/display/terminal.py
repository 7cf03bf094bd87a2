"""Progress as a bar on a terminal's stderr."""

from __future__ import annotations

import sys
import threading
from typing import ClassVar

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from daskmlp.display.status import Status, View

# Unless progress was asked for, a fit quicker than this leaves no line behind.
WORTH_A_LINE_SECONDS = 10.0


class TerminalView(View):
    """A bar that vanishes when the fit ends. Fits in several threads share one live area."""

    interval = 0.25

    _lock: ClassVar = threading.Lock()
    _running: ClassVar[list[Status]] = []
    _live: ClassVar[Live | None] = None

    def __init__(self, always_summarise: bool) -> None:
        super().__init__()
        self._always_summarise = always_summarise

    def draw(self) -> None:
        """Join or leave the live area, which redraws itself from a thread of its own."""
        status = self.status
        with self._lock:
            if status in self._running:
                if status.ended:
                    self._running.remove(status)
            elif not status.ended:
                self._running.append(status)
            self._start_or_stop()
            if status.ended and (self._always_summarise or status.seconds >= WORTH_A_LINE_SECONDS):
                console = self._live.console if self._live else Console(stderr=True)
                console.print(Text(f"daskmlp: {status.line()}"), soft_wrap=True)

    @classmethod
    def _start_or_stop(cls) -> None:
        if cls._running and cls._live is None:
            cls._live = Live(
                console=Console(stderr=True),
                get_renderable=lambda: _bars(cls._running.copy()),
                transient=True,
                # Prints must go above the bar, but those meant for a pipe must stay in it.
                redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
            )
            cls._live.start()
        elif cls._live and not cls._running:
            cls._live.stop()
            cls._live = None


def _bars(running: list[Status]) -> Group:
    lines: list[Table | Text] = []
    for status in running:
        row = Table.grid(padding=(0, 2))
        bar = ProgressBar(1 if status.report else None, status.fraction, width=24)
        row.add_row(Text(status.phase, "bold"), bar, Text("  ".join(status.pace()), no_wrap=True))
        lines += [row, Text("  ".join(status.losses()), "dim")] if status.report else [row]
    links = {status.dashboard for status in running if status.dashboard}
    return Group(*lines, *(Text(f"Dashboard: {link}", "dim") for link in sorted(links)))
