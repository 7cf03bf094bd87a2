"""What an estimator keeps of its training, beside the model."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass

import numpy as np

from daskmlp.estimators.recipe import Recipe
from daskmlp.model.storage import Stored
from daskmlp.training.progress import Record, history_from_array, history_to_array
from daskmlp.training.updates import State


@dataclass(frozen=True, eq=False)
class TrainingRecord:
    """How a model was trained, with what it takes to train on.

    Attributes
    ----------
    state : State
        The weights, with the optimizer's state.
    recipe : Recipe
        The settings of the last fit.
    history : list of dict
        One record for each global iteration.
    shuffled : bool
        Whether rows were shuffled between partitions.
    """

    state: State
    recipe: Recipe
    history: list[Record]
    shuffled: bool

    @property
    def epochs(self) -> int:
        """Passes over the rows that were begun."""
        return math.ceil(round(self.history[-1]["epoch"], 1)) if self.history else 0

    def continued_by(self, history: list[Record]) -> list[Record]:
        """Return this history, followed by a later one that counts from 0."""
        counted = ("iteration", "step", "epoch", "seconds")
        last = self.history[-1] if self.history else dict.fromkeys(counted, 0)
        return self.history + [
            r | {name: r[name] + last[name] for name in counted} for r in history
        ]

    def stored(self) -> Stored:
        """Describe the record for a model file, whose network holds the weights."""
        return {
            "optimizer": self.state.stored() | {"parameters": None},
            "recipe": asdict(self.recipe),
            "history": history_to_array(self.history),
            "shuffled": self.shuffled,
        }

    @classmethod
    def restored(cls, stored: Stored, parameters: np.ndarray) -> TrainingRecord:
        """Undo `stored`, given the weights."""
        return cls(
            State.restored(stored["optimizer"] | {"parameters": parameters}),
            Recipe(**stored["recipe"]),
            history_from_array(stored["history"]),
            stored["shuffled"],
        )
