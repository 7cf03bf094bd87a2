"""One label a row."""

from __future__ import annotations

import datetime
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daskmlp.model.heads.base import LABEL_LOSS, MAX_SUMMARIES, Metrics, Observed, Sums, Task
from daskmlp.model.heads.labels import MAX_DETAILED_CLASSES, Labels, histograms, log_odds, safe_log
from daskmlp.model.storage import Stored
from daskmlp.model.values import to_json


@dataclass(frozen=True, eq=False)
class Classes(Labels):
    """One label a row, out of `values`, of shape (n_classes,), which are sorted."""

    values: np.ndarray

    losses = (LABEL_LOSS,)
    activation = "softmax"

    @classmethod
    def suits(cls, observed: Observed) -> bool:
        return bool(observed.labels)

    @classmethod
    def learn(cls, task: Task, observed: Observed) -> Self:
        seen = np.fromiter(
            observed.labels, object if observed.dtype.kind in "SUT" else observed.dtype
        )
        try:
            values = np.unique(
                seen.astype(observed.dtype) if task.classes is None else np.array(task.classes)
            )
        except TypeError:
            raise ValueError(
                "The labels are of mixed types. Convert them, say with astype(str)."
            ) from None
        if len(values) < 2:
            raise ValueError(f"y holds one class only, {values.tolist()}; a classifier needs two.")
        try:
            (head := cls(values)).stored()
        except TypeError as error:  # Now, and not after the fit.
            raise ValueError(f"Of the labels, {error}. Convert them with astype(str).") from None
        return head

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def encoded_width(self) -> int:
        return 1

    @property
    def classes(self) -> np.ndarray:
        return self.values

    @property
    def loss(self) -> str:
        return "cross_entropy"

    def baseline(self, observed: Observed, by_class: np.ndarray | None) -> np.ndarray:
        totals = self._totals(observed) * (1 if by_class is None else by_class)
        # A class that training lacks starts as half as likely as the rarest that it has.
        totals = np.maximum(totals, min(totals[totals > 0], default=1) / 2)
        return np.log(totals / totals.sum())

    def summaries(self, y: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        # The commonest class says nothing that the others do not.
        frequent = np.argsort(-baseline, kind="stable")[1:][:MAX_SUMMARIES]
        return (y[:, None] == frequent).astype(np.float64)

    def class_weights(self, task: Task, observed: Observed) -> tuple[np.ndarray, float]:
        totals, given = self._totals(observed), task.class_weight
        weights = np.ones(self.width)
        if not isinstance(given, Mapping):
            np.divide(totals.mean(), totals, out=weights, where=totals > 0)
        elif all(_key(label) in self._places and weight >= 0 for label, weight in given.items()):
            weights[[self._places[_key(label)] for label in given]] = list(given.values())
        else:
            raise ValueError(
                f"class_weight must map classes, out of {self.values[:20].tolist()}, to "
                f"weights that are not negative, but it is {given}."
            )
        return weights, float(weights @ totals)

    def encode(self, y: np.ndarray) -> np.ndarray:
        positions = self._positions(y)
        if (positions < 0).any():
            unknown = dict.fromkeys(y.ravel()[positions < 0].tolist())
            raise ValueError(self._describe_unknown(list(unknown)))
        return positions.astype(np.int32)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.values[outputs.argmax(axis=1)]

    def sums(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Sums:
        if y.ndim != 1:
            raise ValueError(f"The model gives one label a row, but y has shape {y.shape}.")
        actual, count = self._positions(y), self.width
        known = actual >= 0
        unknown = Counter(dict(Counter(y[~known].tolist()).most_common(100)))
        actual, outputs, weight = actual[known], outputs[known], weight[known]
        predicted = outputs.argmax(axis=1)
        sums = {
            "unknown": unknown,
            "known": weight.sum(),
            "correct": weight @ (predicted == actual),
            "log_loss": weight @ -safe_log(outputs[np.arange(len(actual)), actual]),
        }
        if count <= MAX_DETAILED_CLASSES:
            cells = np.bincount(actual * count + predicted, weight, count * count)
            sums["confusion"] = cells.reshape(count, count)
            truth = actual[:, None] == np.arange(count)
            if count == 2:  # The ratio keeps apart scores that both round to 1.
                sums["histograms"] = histograms(truth[:, 1:], np.diff(safe_log(outputs)), weight)
            else:
                sums["histograms"] = histograms(truth, log_odds(outputs), weight)
        return sums

    def metrics(self, sums: Sums, weight: float) -> Metrics:
        metrics = super().metrics(sums, weight)
        if "confusion" in sums:
            whole = (sums["confusion"] % 1 == 0).all()
            metrics["classes"] = self.values.tolist()
            metrics["confusion_matrix"] = sums["confusion"].astype(int if whole else float).tolist()
        if unknown := dict(sums["unknown"].most_common(100)):
            message = self._describe_unknown(list(unknown))
            # If most rows have such a label, they are misspelled.
            if not sums["known"] or sum(unknown.values()) > sums["rows"] / 2:
                raise ValueError(message)
            warnings.warn(f"{message} Their rows count as wrong.", stacklevel=2)
            metrics["unknown_labels"] = unknown
        return metrics

    def stored(self) -> Stored:
        values = self.values
        plain = values.astype(np.int64) if values.dtype.kind in "mM" else values
        dtype = "T" if values.dtype.kind == "T" else values.dtype.str
        return {"kind": "Classes", "values": list(map(to_json, plain)), "dtype": dtype}

    @classmethod
    def from_fields(cls, stored: Stored) -> Self:
        if stored["dtype"] == np.dtype(object).str:  # A label may be a tuple.
            return cls(np.fromiter(stored["values"], object))
        return cls(np.array(stored["values"], stored["dtype"]))

    @cached_property
    def _places(self) -> dict[object, int]:
        return {_key(label): place for place, label in enumerate(self.values)}

    def _totals(self, observed: Observed) -> np.ndarray:
        seen = {_key(label): weight for label, weight in observed.labels.items()}
        return np.array([seen.get(key, 0.0) for key in self._places])

    def _positions(self, y: np.ndarray) -> np.ndarray:
        """Return each label's place in `values`, or -1; of shape (n_rows,)."""
        from daskmlp.model import frames

        positions, labels = frames.distinct(y.ravel())
        return np.array([self._places.get(_key(label), -1) for label in labels], int)[positions]

    def _describe_unknown(self, labels: list) -> str:
        return (
            f"y holds labels that the model does not know: {labels[:10]}. "
            f"Its classes are {self.values[:20].tolist()}; spell the labels the same way."
        )


def _key(label: object) -> object:
    """Return what a label is looked up by: a moment is the same in any type or unit."""
    if isinstance(label, datetime.date | np.datetime64) and not getattr(label, "tzinfo", None):
        return np.datetime64(label).astype("datetime64[us]")
    return np.timedelta64(label, "us") if isinstance(label, datetime.timedelta) else label
