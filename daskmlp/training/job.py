"""Everything that decides the outcome of a fit."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from functools import cached_property

import numpy as np

from daskmlp.data.partitions import Partitions
from daskmlp.training.decisions import Decisions
from daskmlp.training.optimizers import Optimizer
from daskmlp.training.plan import Plan, Schedule
from daskmlp.training.program import Program, Rates
from daskmlp.training.updates import State, UpdatesStrategy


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
    start : State
        The first weights, and the optimizer's state if it continues.
    decisions : Decisions
        How all this came about, for a checkpoint to keep.
    dropout, smoothing : float
        As in `Rates`.
    validate_every : int
        Global iterations between two checks of the validation loss.
    rollbacks : int
        How often divergence is answered with a lower rate before it is an error.
    """

    data: Partitions
    target_width: int
    program: Program
    strategy: UpdatesStrategy
    plan: Plan
    start: State
    decisions: Decisions
    dropout: float = 0.0
    smoothing: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    stopping: Stopping = field(default_factory=Stopping)
    validation: Partitions | None = None
    validate_every: int = 1
    rollbacks: int = 0

    @cached_property
    def rates(self) -> Rates:
        """The numbers that the program takes as arguments."""
        optimizer = self.strategy.optimizer
        settings = astuple(optimizer) if isinstance(optimizer, Optimizer) else ()
        values = (settings, self.dropout, self.smoothing)
        return Rates(*(np.asarray(value, self.program.dtype) for value in values))

    def validates_after(self, iteration: int) -> bool:
        """Tell whether the validation loss is checked after an iteration, counted from 0."""
        left = self.plan.iterations - 1 - iteration
        return self.validation is not None and left % self.validate_every == 0
