"""Everything that decides the outcome of a fit."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from daskmlp.data.partitions import Partitions
from daskmlp.training.decisions import Decisions
from daskmlp.training.plan import Plan, Schedule
from daskmlp.training.program import Program, Rates
from daskmlp.training.snapshot import Snapshot
from daskmlp.training.updates import UpdatesStrategy


@dataclass(frozen=True)
class Stopping:
    """When to stop before the plan's last step.

    Attributes
    ----------
    patience : int, optional
        Stop after this many checks in a row with no gain over `tolerance`. The validation loss
        is checked where there is one, and then the best weights are kept; otherwise the
        training loss is, in every global iteration.
    tolerance : float
        The least fall of the loss that counts as a gain.
    target_loss : float, optional
        Stop once the training loss is at or below this.
    """

    patience: int | None = None
    tolerance: float = 0.0
    target_loss: float | None = None


@dataclass(frozen=True)
class Job:
    """A fit, fully decided. The same job gives the same weights wherever it runs.

    Attributes
    ----------
    data, validation : Partitions
        Finite numbers, with sample weights that average 1. Validation is optional.
    target_width : int
        Values in a row's target: 1 for a class number, however many outputs there are.
    program, strategy, plan, schedule, stopping
        What is trained, how updates combine, on which rows, at which rate, and for how long.
    start : Snapshot
        Each member's first weights, and its optimizer's state if it continues.
    rates : tuple of Rates
        Each member's.
    decisions : Decisions
        How all this came about, for a checkpoint to keep.
    validate_every : int
        Global iterations between two checks of the validation loss.
    rollbacks : int
        How often divergence is answered with a lower rate before it is an error.
    steers : bool
        Whether the validation rows set the blend, and the totals are made to add up at the end.
    totals_count_validation : bool
        Whether the validation rows are part of those totals.
    """

    data: Partitions
    target_width: int
    program: Program
    strategy: UpdatesStrategy
    plan: Plan
    start: Snapshot
    rates: tuple[Rates, ...]
    decisions: Decisions
    schedule: Schedule = field(default_factory=Schedule)
    stopping: Stopping = field(default_factory=Stopping)
    validation: Partitions | None = None
    validate_every: int = 1
    rollbacks: int = 0
    steers: bool = False
    totals_count_validation: bool = False

    def factors(self, iteration: int) -> np.ndarray:
        """Return the share of the learning rate at each step of a global iteration."""
        steps_of, iterations = self.plan.steps_of, self.plan.round_of(iteration)
        whole = range(steps_of(iterations[0]).start, steps_of(iterations[-1]).stop)
        return self.schedule.factors(steps_of(iteration), whole)

    def validates_after(self, iteration: int) -> bool:
        """Tell whether the validation loss is checked after an iteration, counted from 0."""
        left = self.plan.round_of(iteration)[-1] - iteration
        return self.validation is not None and left % self.validate_every == 0
