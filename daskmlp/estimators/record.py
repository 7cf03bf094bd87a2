"""What an estimator keeps of its training, beside the model."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from daskmlp.estimators.recipe import Recipe
from daskmlp.model.storage import Stored
from daskmlp.training.progress import Record, history_from_array, history_to_array
from daskmlp.training.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class TrainingRecord:
    """How a model was trained, with what it takes to train on.

    Attributes
    ----------
    snapshot : Snapshot
        Each member's weights as it trains them, with its optimizer's state.
    embedding : list of dict
        The blocks before the layers, as they train.
    recipe : Recipe
        The settings of the last fit.
    history : list of dict
        One record for each global iteration.
    shuffled : bool
        Whether rows were shuffled between partitions.
    """

    snapshot: Snapshot
    embedding: list[Stored]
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
        """Describe the record for a model file."""
        return {
            "snapshot": self.snapshot.stored(),
            "embedding": self.embedding,
            "recipe": asdict(self.recipe),
            "history": history_to_array(self.history),
            "shuffled": self.shuffled,
        }

    @classmethod
    def restored(cls, stored: Stored, parameters: np.ndarray) -> TrainingRecord:
        """Undo `stored`, given the network's weights, which were all that format 1 kept."""
        snapshot = Snapshot.restored(stored["snapshot"])
        if (first := snapshot.states[0]).parameters is None:
            first = replace(first, parameters=parameters, velocity=None)
            snapshot = replace(snapshot, states=(first,))
        return cls(
            snapshot,
            stored["embedding"],
            Recipe(**stored["recipe"]),
            history_from_array(stored["history"]),
            stored["shuffled"],
        )
