"""Callbacks and the time limit: all that watches a fit from the driver."""

from __future__ import annotations

import logging
import pkgutil
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from daskmlp.model.perceptron import MultilayerPerceptron
from daskmlp.training.job import Job
from daskmlp.training.progress import Progress, Record

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """What a callback is given after each global iteration. Returning True stops the fit.

    Attributes
    ----------
    iteration, iterations : int
        Global iterations done, and planned. The plan grows if a fit earns a second round.
    step : int
        Local steps that each replica has taken.
    epoch : float
        Passes over the rows so far.
    loss : float
        The mean training loss over this iteration.
    validation_loss : float or None
        Where it was checked after this iteration.
    seconds : float
        Time since the fit began.
    rows : float
        Rows trained on so far.
    """

    iteration: int
    step: int
    epoch: float
    loss: float
    validation_loss: float | None
    seconds: float
    iterations: int
    rows: float
    _job: Job = field(repr=False)
    _progress: Progress = field(repr=False)

    @property
    def model(self) -> MultilayerPerceptron:
        """The network as it is now. An estimator's takes prepared rows."""
        return self._progress.state.network(self._job.program.architecture)

    @property
    def history(self) -> list[Record]:
        """One record for each global iteration so far."""
        return self._progress.history


Callback = Callable[[Report], bool | None]


class Monitor:
    """Tells callbacks what a fit is doing, and the fit when to stop.

    Used as a context manager. Besides being called, a callback may have the methods
    ``on_phase(name)`` and ``on_end()``.
    """

    def __init__(
        self,
        callbacks: Callback | Iterable[Callback] | None,
        verbose: bool | str,
        time_limit: float | None,
    ) -> None:
        self._callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
        if not all(map(callable, self._callbacks)):
            raise TypeError(f"callbacks must be functions of one argument, not {callbacks!r}.")
        view = None
        if verbose:
            # Named, not imported: the display builds on this package, not the other way round.
            view = pkgutil.resolve_name("daskmlp.display.progress:progress_view")(verbose)
        self._callbacks += [view] if view else []
        self._shown = view is not None
        self._time_limit = time_limit
        self._started = time.monotonic()
        self._earlier = 0.0
        self._phase = "starting"

    def __enter__(self) -> Monitor:
        return self

    def __exit__(self, *error: object) -> None:
        self._tell("on_end")

    @property
    def seconds(self) -> float:
        """Time that the fit has taken, including any run that it resumes."""
        return self._earlier + time.monotonic() - self._started

    def phase(self, name: str) -> None:
        """Announce what the fit is doing now."""
        self._phase = name
        logger.info("daskmlp: %s", name)
        self._tell("on_phase", name)

    def waiting(self, reason: str | None) -> None:
        """Announce a wait, or with None that the phase goes on."""
        if reason and not self._shown:  # A silent wait would look like a hang.
            logger.warning("daskmlp: %s", reason)
        self._tell("on_phase", reason or self._phase)

    def begin(self, job: Job, progress: Progress) -> None:
        """Note the start of training."""
        self._job = job
        if progress.iteration:
            self._earlier = progress.history[-1]["seconds"]
            self.phase(f"resuming after iteration {progress.iteration}")
        self.phase("training")

    def report(self, progress: Progress) -> bool:
        """Call the callbacks, and tell whether one of them or the time limit says to stop."""
        plan = self._job.plan
        record = progress.records[progress.iteration - 1]
        rows = record["step"] * plan.rows_per_step
        planned = plan.round_of(progress.iteration - progress.finished).stop
        report = Report(**record, iterations=planned, rows=rows, _job=self._job, _progress=progress)
        answers = [callback(report) for callback in self._callbacks]
        out_of_time = (
            self._time_limit is not None and self.seconds - self._earlier >= self._time_limit
        )
        return any(answers) or out_of_time

    def _tell(self, method: str, *arguments: str) -> None:
        for callback in self._callbacks:
            if hasattr(callback, method):
                getattr(callback, method)(*arguments)
