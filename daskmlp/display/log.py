"""Progress as plain lines, for a log file or a pod's output."""

import sys
from contextlib import suppress

from daskmlp.display.status import View

# Lines come often at first, when someone checks that a job has started, and then ever less.
SHORTEST_INTERVAL, LONGEST_INTERVAL = 5.0, 60.0


class LogView(View):
    """Writes a line to stderr for each phase, and a few a minute while training."""

    interval = SHORTEST_INTERVAL

    def __init__(self) -> None:
        super().__init__()
        if self.status.dashboard:
            _write(f"dashboard at {self.status.dashboard}")

    def draw(self) -> None:
        """Write one line."""
        self.interval = min(max(SHORTEST_INTERVAL, self.status.seconds / 10), LONGEST_INTERVAL)
        _write(self.status.line())


def _write(line: str) -> None:
    # One write keeps the lines of several threads whole. A closed pipe must not cost the fit.
    with suppress(OSError):
        print(f"daskmlp: {line}\n", end="", file=sys.stderr, flush=True)
