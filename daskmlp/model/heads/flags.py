"""Any number of labels a row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmlp.model.activations import Array
from daskmlp.model.cells import all_numbers
from daskmlp.model.heads.base import LABEL_LOSS, Observed, Sums, Task, as_columns
from daskmlp.model.heads.labels import MAX_DETAILED_CLASSES, Labels, histograms, log_odds, safe_log


@dataclass(frozen=True, eq=False)
class Flags(Labels):
    """A column of 0 and 1 for each of so many `labels`."""

    labels: int

    losses = (LABEL_LOSS,)
    activation = "sigmoid"

    @classmethod
    def suits(cls, observed: Observed) -> bool:
        return not observed.labels

    @classmethod
    def learn(cls, task: Task, observed: Observed) -> Self:
        return cls(len(observed.mean))

    @property
    def width(self) -> int:
        return self.labels

    @property
    def loss(self) -> str:
        return "log"

    def baseline(self, observed: Observed, by_class: np.ndarray | None) -> np.ndarray:
        return log_odds(observed.mean.clip(1e-6, 1 - 1e-6))

    def encode(self, y: np.ndarray) -> np.ndarray:
        return all_numbers(as_columns(y, self.width)).astype(np.float32)

    def decode(self, outputs: Array) -> Array:
        return (outputs > 0.5).astype(np.int64)

    def sums(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Sums:
        truth = self.encode(y) == 1
        sums = {
            "known": weight.sum(),
            "correct": weight @ ((outputs > 0.5) == truth).all(axis=1),
            "log_loss": weight @ -safe_log(np.where(truth, outputs, 1 - outputs)).mean(axis=1),
        }
        if self.width <= MAX_DETAILED_CLASSES:
            sums["histograms"] = histograms(truth, log_odds(outputs), weight)
        return sums
