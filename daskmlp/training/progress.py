"""How far a fit has come: all that a checkpoint must hold for an exact continuation."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from daskmlp.model.storage import Stored
from daskmlp.training.job import Job
from daskmlp.training.snapshot import Snapshot

logger = logging.getLogger(__name__)

Record = dict[str, Any]

COLUMNS = ("iteration", "step", "epoch", "loss", "validation_loss", "seconds")
# A loss this many times that of the untrained network is divergence, finite or not.
DIVERGENCE_FACTOR = 1000.0
ROLLBACK_POINTS = 10
ROLLBACK_RATE = 0.25
# A second round needs a validation loss that fell by this share in the last half of the first.
STILL_GAINING = 0.12


class DivergenceError(FloatingPointError):
    """Training has blown up, although the data is sound."""


@dataclass(frozen=True)
class Progress:
    """A fit after some whole number of global iterations.

    It is immutable, so an interrupt at any moment finds a consistent one.

    Attributes
    ----------
    state : Snapshot
        The latest state.
    iteration : int
        Global iterations done.
    best : Snapshot, optional
        The state with the lowest validation loss, if early stopping is on.
    best_loss : float
        The lowest checked loss.
    stale : int
        Checks since the last gain.
    finished : bool
        Whether the plan or the stopping rule has ended the fit.
    ceiling : float
        The loss above which divergence is suspected.
    rollbacks : int
        How often the fit has diverged and gone back.
    anchor : Progress, optional
        Where it would go back to, if not to the start.
    records : list of dict
        Shared by successive values; read `history`.
    """

    state: Snapshot
    iteration: int = 0
    best: Snapshot | None = None
    best_loss: float = math.inf
    stale: int = 0
    finished: bool = False
    ceiling: float = DIVERGENCE_FACTOR
    rollbacks: int = 0
    anchor: Progress | None = None
    records: list[Record] = field(default_factory=list)

    @property
    def history(self) -> list[Record]:
        """One record for each global iteration so far."""
        return self.records[: self.iteration]

    @property
    def result(self) -> Snapshot:
        """The state that the fit would return now."""
        return self.best or self.state

    @property
    def rate(self) -> float:
        """The share of the learning rate that rollbacks have left."""
        return ROLLBACK_RATE**self.rollbacks

    def after(self, job: Job, state: Snapshot, seconds: float) -> Progress:
        """Return the progress one global iteration later."""
        plan, stopping, iteration = job.plan, job.stopping, self.iteration + 1
        validation_loss = state.blend.loss
        step = plan.steps_of(self.iteration).stop
        epoch = step * plan.rows_per_step / plan.rows
        values = (iteration, step, epoch, state.loss, validation_loss, seconds)
        self.records[self.iteration :] = [dict(zip(COLUMNS, values, strict=True))]

        best, best_loss, stale = self.best, self.best_loss, self.stale
        checked = state.loss if job.validation is None else validation_loss
        if checked is not None and stopping.patience is not None:
            stale = 0 if checked < best_loss - stopping.tolerance else stale + 1
            if checked < best_loss:
                best, best_loss = None if job.validation is None else state, checked
        finished = (
            iteration == plan.iterations
            # In a second round the rate is high again, and gains come only as it falls.
            or (stale == stopping.patience and self.iteration in plan.first_round)
            or (iteration == len(plan.first_round) and not _gains(self.records[:iteration]))
            or (stopping.target_loss is not None and state.loss <= stopping.target_loss)
        )
        # The anchor trails by an iteration: only the next loss shows that a state was sound.
        is_anchor = (
            job.rollbacks and self.iteration % math.ceil(plan.iterations / ROLLBACK_POINTS) == 0
        )
        return replace(
            self,
            state=state,
            iteration=iteration,
            best=best,
            best_loss=best_loss,
            stale=stale,
            finished=finished,
            anchor=replace(self, anchor=None) if is_anchor else self.anchor,
        )

    def ending_with(self, result: Snapshot) -> Progress:
        """Replace the result by an adjusted one, and its validation loss in the history too."""
        records = self.history  # A copy, since an earlier value may yet be saved.
        losses = [record["validation_loss"] for record in records]
        place = losses.index(self.best_loss) if self.best else -1
        records[place] = records[place] | {"validation_loss": result.blend.loss}
        if self.best:
            return replace(self, best=result, records=records)
        return replace(self, state=result, records=records)

    def rolled_back(self, job: Job, state: Snapshot) -> Progress:
        """Answer a diverged `state`: go back and lower the rate, if that is still allowed."""
        if self.rollbacks >= job.rollbacks:
            raise DivergenceError(
                f"Training diverged in global iteration {self.iteration + 1}: the loss is "
                f"{state.loss:.3g}{'' if state.is_finite() else ' and the weights overflowed'}. "
                "Lower the learning rate, or scale the features and targets."
            )
        anchor = self.anchor or Progress(job.start, records=self.records)
        logger.warning(
            "Training diverged; back to iteration %d, at a lower rate.", anchor.iteration
        )
        return replace(anchor, rollbacks=self.rollbacks + 1)

    def stored(self) -> Stored:
        """Describe the progress, but for its history, for a file."""
        return {name: value for name, value in vars(self).items() if name != "records"} | {
            "state": self.state.stored(),
            "best": self.best and self.best.stored(),
            "best_loss": repr(self.best_loss),  # JSON has no infinity.
            "anchor": self.anchor and self.anchor.stored(),
        }

    @classmethod
    def restored(cls, stored: Stored, records: list[Record]) -> Progress:
        """Undo `stored`, given the history."""
        parts: Stored = {
            "state": Snapshot.restored(stored["state"]),
            "best": stored["best"] and Snapshot.restored(stored["best"]),
            "best_loss": float(stored["best_loss"]),
            "anchor": stored["anchor"] and cls.restored(stored["anchor"], records),
        }
        return cls(**stored | parts, records=records)


def _gains(history: list[Record]) -> bool:
    early, late = (
        [r["validation_loss"] for r in half if r["validation_loss"] is not None]
        for half in (history[: len(history) // 2], history[len(history) // 2 :])
    )
    return bool(early and late) and min(late) < (1 - STILL_GAINING) * min(early)


def history_to_array(history: list[Record]) -> np.ndarray:
    """Pack a history for a file, in shape (n_iterations, len(COLUMNS))."""
    rows = [[record[column] for column in COLUMNS] for record in history]
    return np.array(rows, dtype=np.float64).reshape(-1, len(COLUMNS))


def history_from_array(table: np.ndarray) -> list[Record]:
    """Undo `history_to_array`."""
    records = []
    for iteration, step, epoch, loss, checked, seconds in table.tolist():
        validation_loss = None if math.isnan(checked) else checked
        values = (int(iteration), int(step), epoch, loss, validation_loss, seconds)
        records.append(dict(zip(COLUMNS, values, strict=True)))
    return records
