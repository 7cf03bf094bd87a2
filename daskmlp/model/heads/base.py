"""What every head does, and how one is chosen."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from daskmlp.model.activations import Array
from daskmlp.model.losses import Loss
from daskmlp.model.registry import kinds_of, stored_kind
from daskmlp.model.scaling import compress_tails
from daskmlp.model.storage import Stored

#: What some rows add to each metric. Sums of different rows add up, name by name.
Sums = dict[str, Any]
#: Plain Python values, by name.
Metrics = dict[str, Any]


LABEL_LOSS = "log_loss"
MAX_SUMMARIES = 6
_PACKAGE = "daskmlp.model.heads"


@dataclass(frozen=True)
class Task:
    """What is to be learned, in the user's words.

    Attributes
    ----------
    loss : str
        One of some head's `losses`.
    quantile : float
        For the quantile loss.
    classes : array-like, optional
        All labels, where the data may lack some.
    class_weight : dict or "balanced", optional
        What the weight of each class's rows is multiplied by.
    preprocess : bool
        Whether numbers and targets are scaled, and categories encoded.
    embeddings : bool or "auto"
        Whether numbers are ranked, for the network to embed.
    max_categories : int or "auto"
        The most values that a category column keeps.
    open_ended : bool
        Whether more rows are yet to come, which may differ from these.
    """

    loss: str = LABEL_LOSS
    quantile: float = 0.5
    classes: ArrayLike | None = None
    class_weight: Mapping | str | None = None
    preprocess: bool = True
    embeddings: bool | str = "auto"
    max_categories: int | str = "auto"
    open_ended: bool = False

    @property
    def has_labels(self) -> bool:
        """Whether the targets are labels, not quantities."""
        return self.loss == LABEL_LOSS


@dataclass(frozen=True)
class Observed:
    """What a survey saw of the targets.

    Attributes
    ----------
    dtype : dtype
        Their type.
    labels : dict
        With one label a row, the total training weight of each label. The rest is then empty.
    mean, deviation : ndarray of shape (n_targets,)
        Of numeric targets.
    sample : ndarray of shape (n, n_targets)
        Some of their rows.
    lowest : float
        The lowest of them all, or 0 if none is negative.
    """

    dtype: np.dtype
    labels: dict[object, float]
    mean: np.ndarray
    deviation: np.ndarray
    sample: np.ndarray
    lowest: float


@dataclass(frozen=True, eq=False)
class Head(ABC):
    """How targets are encoded, learned, decoded and scored. Its fields are its stored form.

    Attributes
    ----------
    losses : tuple of str
        The losses, as users name them, that it is chosen for.
    activation : str
        That of the network's last layer.
    has_labels : bool
        Whether it predicts labels, so that its outputs are probabilities.
    worsening : mapping of str to int
        The direction in which each of its main metrics gets worse. `score` gives the first.
    """

    losses: ClassVar[tuple[str, ...]] = ()
    activation: ClassVar[str] = "linear"
    has_labels: ClassVar[bool] = False
    worsening: ClassVar[Mapping[str, int]]

    @classmethod
    def suits(cls, observed: Observed) -> bool:
        """Tell whether it can learn such targets, given that the loss is its own."""
        return True

    @classmethod
    @abstractmethod
    def learn(cls, task: Task, observed: Observed) -> Self:
        """Return the head for some targets."""

    def continued(self, task: Task) -> Head:
        """Return the head with which a trained model carries on, perhaps under another loss."""
        return self

    @property
    @abstractmethod
    def width(self) -> int:
        """Outputs of the network."""

    @property
    def encoded_width(self) -> int:
        """Values in an encoded target."""
        return self.width

    @property
    def classes(self) -> np.ndarray | None:
        """The label that each output stands for, if a row has exactly one."""
        return None

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """What the network is trained with, on encoded targets."""

    def baseline(self, observed: Observed, by_class: np.ndarray | None) -> np.ndarray:
        """Return the logits to start from, of shape (width,), given any `class_weights`."""
        return np.zeros(self.width)

    def summaries(self, y: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """Turn encoded targets into the few numbers whose means describe a group of rows."""
        values = y[:, :MAX_SUMMARIES].astype(np.float64)
        compress_tails(values)
        return values

    def class_weights(self, task: Task, observed: Observed) -> tuple[np.ndarray, float]:
        """Return a weight for each encoded label, and the rows' total weight under them."""
        raise ValueError("class_weight needs one label a row. Use sample_weight instead.")

    @abstractmethod
    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return class numbers of shape (n_rows,), or values of shape (n_rows, width)."""

    @abstractmethod
    def decode(self, outputs: Array) -> Array:
        """Turn outputs of shape (n_rows, width) into predictions."""

    @abstractmethod
    def sums(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Sums:
        """Return what some rows add to the metrics."""

    @abstractmethod
    def metrics(self, sums: Sums, weight: float) -> Metrics:
        """Turn the sums of all rows, which weigh `weight` together, into metrics."""

    def stored(self) -> Stored:
        """Describe the head for a file."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"kind": type(self).__name__, **values}

    @classmethod
    def from_fields(cls, stored: Stored) -> Self:
        """Undo `stored`, given the kind."""
        return cls(**stored)


def restored_head(stored: Stored) -> Head:
    """Rebuild a head of any kind."""
    values = dict(stored)
    kind: type[Head] = stored_kind(Head, values.pop("kind"), _PACKAGE)
    return kind.from_fields(values)


def heads_for(loss: str) -> list[type[Head]]:
    """Return the kinds of head that a loss may lead to."""
    return [kind for kind in _kinds() if loss in kind.losses]


def quantity_losses() -> list[str]:
    """Return the losses that a regressor takes."""
    return [loss for kind in _kinds() for loss in kind.losses if loss != LABEL_LOSS]


def learn_head(task: Task, observed: Observed) -> Head:
    """Return the head that suits a task and its targets."""
    kind = next(kind for kind in heads_for(task.loss) if kind.suits(observed))
    return kind.learn(task, observed)


def as_columns(y: np.ndarray, width: int) -> np.ndarray:
    """Return targets in shape (n_rows, width), and refuse any other number of columns."""
    if y.size != len(y) * width:
        raise ValueError(f"The model has {width} target column(s), but y has shape {y.shape}.")
    return y.reshape(len(y), width)


def _kinds() -> list[type[Head]]:
    return list(kinds_of(Head, _PACKAGE).values())
