"""What the local steps are compiled from, and the numbers that they take as arguments."""

from __future__ import annotations

from dataclasses import astuple, dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from daskmlp.execution.graphs import task
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.activations import Array
from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.losses import Loss
from daskmlp.training.optimizers import Optimizer

if TYPE_CHECKING:
    import optax


class Rates(NamedTuple):
    """The arguments of a program. Changing them compiles nothing.

    Attributes
    ----------
    optimizer : array of shape (n,)
        The optimizer's settings, in the order of its fields.
    dropout : float
        The share of hidden units dropped in each step.
    smoothing : float
        Label smoothing at the peak learning rate, for a checkpoint of format 1 that began with it.
    table_rate, sparse_dropout : float
        The learning rate of the tables, and the share of rare sparse values dropped in each step.
    """

    optimizer: Array
    dropout: Array
    smoothing: Array
    table_rate: Array
    sparse_dropout: Array

    @classmethod
    def of(cls, optimizer: object, dtype: str, **others: float) -> Rates:
        """Gather the numbers; those not given are 0. An optimizer of Optax's has none."""
        settings = astuple(optimizer) if isinstance(optimizer, Optimizer) else ()
        values = dict.fromkeys(cls._fields, 0) | {"optimizer": settings, **others}
        return cls(**{name: np.asarray(value, dtype) for name, value in values.items()})


@dataclass(frozen=True, eq=False)
class Program:
    """A network, its loss and its kind of optimizer. Equal programs share their compiled code.

    Attributes
    ----------
    optimizer : subclass of Optimizer, or optax.GradientTransformation
        One of Optax's has its numbers built in.
    drops, smooths : bool
        Whether dropout and label smoothing are there to be given a rate.
    averages : bool
        Whether the steps keep a running mean of the weights.
    own_code : str, optional
        A hash of what the user's own functions compute; see `identified`.
    """

    architecture: MLPArchitecture
    loss: Loss
    optimizer: type[Optimizer] | optax.GradientTransformation
    drops: bool = False
    smooths: bool = False
    averages: bool = False
    dtype: str = "float32"
    device: str = "cpu"
    own_code: str | None = None

    def __post_init__(self) -> None:
        if any(layer.activation == "step" for layer in self.architecture.layers):
            raise ValueError(
                "A network with the step activation cannot be trained: its gradient is zero "
                "everywhere. Train with 'sigmoid', and keep 'step' for hand-set weights."
            )
        output = self.architecture.output
        if output.activation == "softmax" and output.units == 1:
            raise ValueError(
                "A softmax over one output is always 1, so nothing can be learned. "
                "Use 'sigmoid', or one output for each class."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        """Every field, in words that are the same in any process."""
        return _described(self)

    def check_size(self, scheduler: Scheduler, members: int = 1) -> None:
        """Refuse a network that no worker could train, before any of it is allocated."""
        architecture = self.architecture
        # Adam's two moments travel with the weights, and two updates meet when they combine.
        values = 3 * (architecture.n_parameters - architecture.n_table_values)
        values += sum(table.length * (table.units + 1) for table in architecture.tables.values())
        fixes = ["use a smaller network", *["fewer members"] * (members > 1)]
        fixes += ["a lower max_categories"] * ("ids.table" in architecture.tables)
        fixes += ["fewer sparse columns"] * bool(architecture.bag)
        scheduler.check_memory(
            (1 + members) * values * np.dtype(self.dtype).itemsize,
            f"The training state of {architecture.n_parameters:,} parameters",
            " or ".join(fixes),
        )

    def identified(self, scheduler: Scheduler) -> Program:
        """Return this program with the hash of the user's own functions, if it has any.

        A function from a notebook arrives as a new object in every task, so it is known by
        what it computes. Workers then compile it once, and checkpoints notice an edit.
        """
        activations = [layer.activation for layer in self.architecture.layers]
        if isinstance(self.optimizer, type) and not any(map(is_own, [self.loss, *activations])):
            return self
        # Tracing starts JAX, which a driver leaves to its workers.
        return replace(self, own_code=scheduler.compute(task("trace", _trace, program=self)))


def is_own(function: object) -> bool:
    """Tell whether an activation or a loss is a user's function."""
    return callable(function) and not str(getattr(function, "__module__", "")).startswith(
        "daskmlp."
    )


def _described(value: object) -> str:
    if isinstance(value, type):
        return value.__qualname__
    if is_own(value):
        return "own"
    if is_dataclass(value):
        parts = tuple(getattr(value, field.name) for field in fields(value))
        return type(value).__qualname__ + _described(parts)
    if isinstance(value, tuple):
        return f"({', '.join(map(_described, value))})"
    return getattr(value, "__qualname__", None) or repr(value)


def _trace(program: Program) -> str:
    from daskmlp.training.own_code import digest

    return digest(program.architecture, program.loss, program.optimizer, program.dtype)
