"""Labels and targets: what they are, and how they become what a network learns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskmlp.data.blocks import Block
from daskmlp.data.checks import check_finite, refuse_rows
from daskmlp.data.chunks import is_frame
from daskmlp.data.partitions import Origin
from daskmlp.data.scaling import robust_scale
from daskmlp.data.tallies import Moments, Tally

MAX_CLASSES = 10_000


@dataclass(frozen=True)
class TargetSurvey:
    """The targets of some partitions: a tally of labels, or else moments and a sample.

    Attributes
    ----------
    labels : Tally, optional
        Counts are of all rows, so that a class seen only in validation is known. Weights are of
        the training rows.
    dtype : dtype
        The type of the labels.
    """

    dtype: np.dtype
    labels: Tally | None = None
    moments: Moments | None = None
    sample: np.ndarray | None = None
    lowest: float = 0.0

    @classmethod
    def of(
        cls, block: Block, origin: Origin, classify: bool, rows: Any, sampled: np.ndarray
    ) -> TargetSurvey:
        """Check and summarise a block whose training rows are `rows`."""
        y = check_targets(block, origin, classify).y
        if classify and y.ndim == 1:
            weight = np.zeros(len(y))
            weight[rows] = 1 if block.weight is None else block.weight[rows]
            codes, values = pd.factorize(y)
            return cls(y.dtype, _limited(Tally.of(codes, list(values), weight)))
        training = y[rows].reshape(-1, y.size // len(y)).astype(np.float64)
        return cls(y.dtype, None, Moments.of(training), training[sampled], float(y.min()))

    def merge(self, other: TargetSurvey) -> TargetSurvey:
        """Return the survey of both."""
        dtype = np.result_type(self.dtype, other.dtype)
        if self.labels and other.labels:
            return TargetSurvey(dtype, _limited(self.labels.merge(other.labels)))
        assert self.moments and other.moments  # noqa: PT018
        sample = np.concatenate([self.sample, other.sample])
        lowest = min(self.lowest, other.lowest)
        return TargetSurvey(dtype, None, self.moments.merge(other.moments), sample, lowest)

    def is_ordered(self, partitions: int) -> bool:
        """Tell whether partitions differ in their targets; even a rare class must be spread."""
        if self.labels:
            return self.labels.is_ordered(partitions, harmless_share=0)
        return self.moments is not None and self.moments.is_ordered(partitions)


def check_targets(block: Block, origin: Origin, classify: bool) -> Block:
    """Refuse missing or unsuitable targets. Labels in a single column become a vector."""
    y = block.y
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported, but y holds some.")
    what = "A label is missing (NaN)" if classify else "A target is missing (NaN)"
    refuse_rows(pd.isna(y), origin, what, "Drop the rows that have none.")
    if classify and y.size == len(y):
        y = y.ravel()
    else:
        try:
            y = y if y.dtype.kind in "biuf" else y.astype(np.float64)
        except (TypeError, ValueError) as error:
            fix = (
                "Several label columns must hold 0 or 1."
                if classify
                else "Use MLPClassifier for labels."
            )
            raise ValueError(f"y must hold numbers ({error}). {fix}") from None
    check_finite(y, "y", origin)
    if classify and y.ndim == 2:
        refuse_rows((y != 0) & (y != 1), origin, "y is not 0 or 1", "Multi-label targets must be.")
    elif classify and y.dtype.kind == "f":
        problem = "Unknown label type: y is continuous, with a fraction"
        refuse_rows(y != np.round(y), origin, problem, "Use MLPRegressor to predict a quantity.")
    return Block(block.x, y, block.weight)


@dataclass(frozen=True, eq=False)
class Classes:
    """One label a row, out of `values`, of shape (n_classes,), which are sorted."""

    values: np.ndarray

    @classmethod
    def of(cls, labels: Any, dtype: Any = None) -> Classes:
        """Sort the distinct labels."""
        try:
            values = np.unique(np.array(labels, dtype))
        except TypeError:
            raise ValueError(
                "The labels are of mixed types. Convert them, say with astype(str)."
            ) from None
        if len(values) < 2:
            raise ValueError(f"y holds one class only, {values.tolist()}; a classifier needs two.")
        return cls(values)

    @property
    def width(self) -> int:
        """Outputs of the network."""
        return len(self.values)

    def positions(self, y: np.ndarray) -> np.ndarray:
        """Return each label's place in `values`, or -1; of shape (n_rows,)."""
        codes, found = pd.factorize(y.ravel(), use_na_sentinel=False)
        return self._index.get_indexer(pd.Index(list(found), dtype=object))[codes]

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return class numbers, and refuse labels that are not classes."""
        positions = self.positions(y)
        if (positions < 0).any():
            raise ValueError(self.describe_unknown(pd.unique(y.ravel()[positions < 0]).tolist()))
        return positions.astype(np.int32)

    def decode(self, output: np.ndarray) -> np.ndarray:
        """Return the likeliest label of each row of probabilities."""
        return self.values[output.argmax(axis=1)]

    def describe_unknown(self, labels: list) -> str:
        """Say that some labels are not among the classes."""
        return (
            f"y holds labels that the model does not know: {labels[:10]}. "
            f"Its classes are {self.values[:20].tolist()}; spell the labels the same way."
        )

    def weights(self, class_weight: str | Mapping, tally: Tally) -> tuple[np.ndarray, float]:
        """Return each class's weight, and the total weight of the training rows under them."""
        totals = tally.table["weight"].reindex(self._index, fill_value=0).to_numpy()
        if isinstance(class_weight, str):
            weights = np.divide(totals.mean(), totals, out=np.ones(self.width), where=totals > 0)
        else:
            weights = np.ones(self.width)
            given = np.array(list(class_weight), dtype=object)
            if (self.positions(given) < 0).any() or min(class_weight.values(), default=0) < 0:
                raise ValueError(
                    f"class_weight must map classes, out of {self.values[:20].tolist()}, to "
                    f"weights that are not negative, but it is {class_weight}."
                )
            weights[self.positions(given)] = list(class_weight.values())
        return weights, float(weights @ totals)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(list(self.values), dtype=object)


@dataclass(frozen=True, eq=False)
class Flags:
    """Any number of labels a row, as `width` columns of 0 and 1."""

    width: int

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return the columns as numbers."""
        return as_columns(y, self.width).astype(np.float32)

    def decode(self, output: np.ndarray) -> np.ndarray:
        """Return the labels that are likelier than not."""
        return (output > 0.5).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Quantities:
    """Numeric targets, learned as ``(y - centre) / spread``.

    Attributes
    ----------
    centre, spread : ndarray of shape (n_targets,)
        The scaling.
    logarithmic : bool
        Whether the network gives the logarithm of the scaled target, as for the Poisson loss.
    """

    centre: np.ndarray
    spread: np.ndarray
    logarithmic: bool = False

    @classmethod
    def learn(cls, survey: TargetSurvey, scaling: str, open_ended: bool) -> Quantities:
        """Learn ``"standard"``, ``"robust"`` or ``"logarithmic"`` scaling from a survey."""
        assert survey.moments is not None and survey.sample is not None  # noqa: PT018
        mean, deviation = survey.moments.mean, survey.moments.deviation
        if scaling == "logarithmic":
            if survey.lowest < 0 or not (mean > 0).all():
                raise ValueError("The Poisson loss needs targets that are not negative, nor all 0.")
            return cls(np.zeros(len(mean)), mean, logarithmic=True)
        centre, spread = robust_scale(survey.sample) if scaling == "robust" else (mean, deviation)
        spread = np.where(spread > 0, spread, deviation)
        if open_ended:
            spread = np.where(spread > 0, spread, np.maximum(1, abs(centre)))
        # A constant target gets a tiny spread, so that whatever the network says is that constant.
        return cls(centre, np.maximum(spread, 1e-9 * abs(centre) + 1e-30))

    @property
    def width(self) -> int:
        """Outputs of the network."""
        return len(self.centre)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return scaled targets, of shape (n_rows, n_targets)."""
        y = as_columns(y, self.width).astype(np.float64)
        return ((y - self.centre) / self.spread).astype(np.float32)

    def decode(self, output: np.ndarray) -> np.ndarray:
        """Return predictions in the targets' units; a single target gives a vector."""
        values = (np.exp(output) if self.logarithmic else output) * self.spread + self.centre
        return (values[:, 0] if self.width == 1 else values).astype(output.dtype)


Target = Classes | Flags | Quantities


def target_to_json(target: Target) -> dict[str, Any]:
    """Describe a target's encoding as JSON values."""
    if isinstance(target, Flags):
        return {"flags": target.width}
    if isinstance(target, Quantities):
        scaling = {"centre": target.centre.tolist(), "spread": target.spread.tolist()}
        return scaling | {"logarithmic": target.logarithmic}
    values = target.values
    if values.dtype == object and not all(isinstance(v, str | int | float) for v in values):
        # Such as ``datetime.date`` or NumPy's scalars, which have an array type of their own.
        values = pd.Series(values).convert_dtypes(dtype_backend="pyarrow").to_numpy()
        values = values if values.dtype != object else np.array([np.datetime64(v) for v in values])
    plain = values.astype(np.int64) if values.dtype.kind in "mM" else values
    plain = plain.astype(str) if plain.dtype.kind == "S" else plain
    return {
        "classes": plain.tolist(),
        "dtype": "T" if values.dtype.kind == "T" else values.dtype.str,
    }


def target_from_json(saved: dict[str, Any]) -> Target:
    """Undo `target_to_json`."""
    if "flags" in saved:
        return Flags(saved["flags"])
    if "classes" in saved:
        return Classes(np.array(saved["classes"], saved["dtype"]))
    return Quantities(np.array(saved["centre"]), np.array(saved["spread"]), saved["logarithmic"])


def target_names(y: Any) -> list[str] | None:
    """Return the names of a series or frame of targets, if they are text."""
    names: list = list(y.columns) if is_frame(y) else [y.name] if hasattr(y, "index") else [None]
    return names if all(isinstance(name, str) for name in names) else None


def in_order(y: Any, names: list[str] | None) -> Any:
    """Match a frame of several targets to the names that they had in training."""
    if not (names and is_frame(y) and len(y.columns) > 1):
        return y
    if missing := [name for name in names if name not in y.columns]:
        raise ValueError(f"y lacks the column(s) {missing}, which the model was trained on.")
    return y[names]


def as_columns(y: np.ndarray, width: int) -> np.ndarray:
    """Return targets in shape (n_rows, width), and refuse any other number of columns."""
    if y.size != len(y) * width:
        raise ValueError(f"The model has {width} target column(s), but y has shape {y.shape}.")
    return y.reshape(len(y), width)


def _limited(labels: Tally) -> Tally:
    if len(labels.table) > MAX_CLASSES:
        raise ValueError(
            f"y holds more than {MAX_CLASSES:,} classes, the most that daskmlp takes. "
            "If it is a quantity, use MLPRegressor."
        )
    return labels
