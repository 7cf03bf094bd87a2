"""Where a fit stands, in the words and figures that every kind of view shows."""

from __future__ import annotations

import math
import sys
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from daskmlp.training.monitor import Report


class Status:
    """The state of one fit.

    Attributes
    ----------
    phase : str
        What the fit is doing, or how it ended.
    report : Report or None
        The latest.
    ended : bool
        Whether the fit is over.
    dashboard : str or None
        The address of the active cluster's dashboard.
    """

    def __init__(self) -> None:
        self.phase = "starting"
        self.report: Report | None = None
        self.ended = False
        self.dashboard = _dashboard_link()
        self._started = time.monotonic()
        self._seconds = 0.0
        self._first: Report | None = None
        self._validation_loss: float | None = None

    def update(self, report: Report) -> None:
        """Take in a global iteration."""
        # Speed counts from the first report, which has paid for compiling and any earlier run.
        # It counts anew after a rollback.
        if self.report is None or report.iteration <= self.report.iteration:
            self._first = report
        if report.validation_loss is not None:
            self._validation_loss = report.validation_loss
        self.report = report

    def end(self, error: BaseException | None) -> None:
        """Note that the fit is over, and why."""
        self._seconds, self.ended = self.seconds, True
        if error is not None:
            self.phase = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        else:
            self.phase = "stopped early" if 0 < self.fraction < 1 else "done"

    @property
    def seconds(self) -> float:
        """Time that this run has taken."""
        return self._seconds if self.ended else time.monotonic() - self._started

    @property
    def fraction(self) -> float:
        """The share of the planned iterations that is done."""
        return self.report.iteration / self.report.iterations if self.report else 0.0

    def pace(self) -> list[str]:
        """Describe the share done, the speed, and the time left or taken."""
        first, last = self._first, self.report
        parts = [f"{self.fraction:.0%}"] if last else []
        if first and last and (elapsed := last.seconds - first.seconds) > 0:
            parts.append(f"{count((last.rows - first.rows) / elapsed)} rows/s")
            if not self.ended:
                each = elapsed / (last.iteration - first.iteration)
                parts.append(f"{duration(each * (last.iterations - last.iteration))} left")
        return [*parts, f"took {duration(self.seconds)}"] if self.ended else parts

    def losses(self) -> list[str]:
        """Describe the epoch and the latest losses."""
        if self.report is None:
            return []
        parts = [f"epoch {self.report.epoch:,.1f}", f"loss {self.report.loss:.4g}"]
        if self._validation_loss is not None:
            parts.append(f"validation {self._validation_loss:.4g}")
        return parts

    def line(self) -> str:
        """Describe everything on one line."""
        return ", ".join([self.phase, *self.pace(), *self.losses()])


class View(ABC):
    """A callback that draws at each new phase, at the end, and every `interval` seconds."""

    interval: float

    def __init__(self) -> None:
        self.status = Status()
        self._drawn = -math.inf
        self._earlier_error = sys.exception()

    def __call__(self, report: Report) -> None:
        """Take in a global iteration."""
        self.status.update(report)
        if time.monotonic() - self._drawn >= self.interval:
            self.draw()
            self._drawn = time.monotonic()

    def on_phase(self, name: str) -> None:
        """Show a new phase at once, since the next news may be long in coming."""
        self.status.phase = name
        self.draw()

    def on_end(self) -> None:
        """Show how the fit ended. This is called while its exception, if any, is on its way up."""
        error = sys.exception()
        self.status.end(None if error is self._earlier_error else error)
        self.draw()

    @abstractmethod
    def draw(self) -> None:
        """Show `status`."""


def duration(seconds: float) -> str:
    """Spell a time in its two largest units."""
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


def count(value: float) -> str:
    """Spell a large number in three digits."""
    for suffix in ("", "k", "M"):
        if value < 999.5:
            return f"{value:.3g}{suffix}"
        value /= 1000
    return f"{value:.3g}G"


def _dashboard_link() -> str | None:
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    try:
        return getattr(client, "dashboard_link", None) or None
    except (KeyError, OSError, RuntimeError):  # No dashboard, or no scheduler: the fit will say.
        return None
