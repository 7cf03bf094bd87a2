"""Typed columns to the numbers that a network takes, the same in training and in prediction."""

from __future__ import annotations

import json
import warnings
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from daskmlp.model import periods
from daskmlp.model.activations import Array
from daskmlp.model.calendar import DATE_PARTS
from daskmlp.model.periods import Period
from daskmlp.model.ranks import Ranks
from daskmlp.model.reading import read_rows
from daskmlp.model.scaling import compress_tails
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER, ReadAs, Schema
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Coded, Matrix, dense, is_sparse
from daskmlp.model.vocabulary import Vocabulary

# So many rows show whether a column's values are still those of training.
_TELLING_ROWS = 20
# Rows are scaled in slabs of this many values, which stay in the CPU's cache.
_SLAB_VALUES = 1 << 16


class Layout(NamedTuple):
    """The parts of an encoded row, in their order."""

    numbers: slice
    flags: slice
    periods: slice
    ranks: slice
    codes: slice


@dataclass(frozen=True, eq=False)
class Encoding:
    """What is done to the features, as learned from the training rows.

    Attributes
    ----------
    schema : Schema
        The raw columns.
    centre, factor : ndarray of shape (n_numbers,)
        A number becomes ``(value - centre) * factor``; a missing one becomes 0.
    flagged : ndarray of shape (n_flags,)
        The numbers that have a flag, since they were sometimes missing.
    vocabularies : tuple of Vocabulary
        One for each category column.
    enabled : bool
        If False, numbers pass through untouched and must not be missing.
    periods : tuple of Period
        One for each date column, or none at all.
    ranks : Ranks
        Of some scaled numbers.
    """

    schema: Schema
    centre: np.ndarray
    factor: np.ndarray
    flagged: np.ndarray
    vocabularies: tuple[Vocabulary, ...]
    enabled: bool = True
    periods: tuple[Period, ...] = ()
    ranks: Ranks = field(default_factory=Ranks.none)

    @classmethod
    def untouched(cls, schema: Schema) -> Encoding:
        """Return the encoding that does nothing."""
        centre, factor = np.zeros(schema.width), np.ones(schema.width)
        return cls(schema, centre, factor, np.zeros(0, int), (), enabled=False)

    @property
    def width(self) -> int:
        """Values in an encoded row."""
        return self.layout.codes.stop

    @cached_property
    def layout(self) -> Layout:
        """Where each part of an encoded row lies."""
        widths = (
            len(self.centre),
            len(self.flagged),
            len(self.periods) * len(periods.FEATURES),
            len(self.ranks),
            len(self.vocabularies),
        )
        return Layout(*(slice(*ends) for ends in pairwise(accumulate(widths, initial=0))))

    @property
    def times(self) -> range:
        """For each period, the number that is its date's time. Its day of the year comes next."""
        count = len(self.centre)
        return range(count - len(self.periods) * len(DATE_PARTS), count, len(DATE_PARTS))

    def period_features(self, numbers: Array) -> list[Array]:
        """Return each period's features, from unscaled rows of shape (n_rows, n_numbers)."""
        return [
            feature[:, None]
            for period, time in zip(self.periods, self.times, strict=True)
            for feature in period.features(numbers[:, time], numbers[:, time + 1])
        ]

    def scaled(self, numbers: np.ndarray) -> np.ndarray:
        """Scale rows of shape (n_rows, n_numbers)."""
        return self._scaled(numbers, self.centre, self.factor)

    def encode(self, x: Matrix, dtype: DTypeLike = np.float32) -> Matrix:
        """Encode raw rows; the result has shape (n_rows, width), and is sparse where it can be."""
        numbers, categories = read_rows(self.schema, x)
        if is_sparse(numbers) and not self.centre.any() and self.width == len(self.centre):
            scaled = numbers.astype(dtype)
            scaled.data[:] = self._scaled(scaled.data, 0, self.factor[scaled.indices].astype(dtype))
            return scaled
        encoded = np.empty((numbers.shape[0], self.width), dtype)
        n_numbers, layout = len(self.centre), self.layout
        # Wide integers and float64 are centred first, or a timestamp would lose its seconds.
        exact = np.result_type(numbers.dtype, dtype)
        centre, factor = self.centre.astype(exact), self.factor.astype(exact)
        slab = max(1, _SLAB_VALUES // max(1, n_numbers))
        for start in range(0, len(encoded), slab):
            values, out = dense(numbers[start : start + slab]), encoded[start : start + slab]
            out[:, layout.numbers] = scaled = self._scaled(values, centre, factor)
            self.ranks.write(scaled, out[:, layout.ranks])
            if len(self.flagged):
                out[:, layout.flags] = np.isnan(values[:, self.flagged])
            if self.periods:
                out[:, layout.periods] = np.hstack(self.period_features(values))
        for index, name in enumerate(self.schema.named(CATEGORY)):
            vocabulary, column = self.vocabularies[index], categories[index]
            if vocabulary.like_gaps and name in ReadAs.of(x).blanked:
                column = _unblanked(name, vocabulary, column)
            encoded[:, layout.codes.start + index] = _codes(name, vocabulary, column)
        return encoded

    def stored(self) -> Stored:
        """Describe the encoding for a file."""
        # As an array, since the header of a safetensors file has a limit.
        names = json.dumps([(known.names, known.coverage) for known in self.vocabularies]).encode()
        return {
            "schema": self.schema.stored(),
            "centre": self.centre,
            "factor": self.factor,
            "flagged": self.flagged,
            "vocabularies": np.frombuffer(names, np.uint8),
            "enabled": self.enabled,
            "periods": [asdict(period) for period in self.periods],
            "ranks": asdict(self.ranks),
        }

    @classmethod
    def restored(cls, stored: Stored) -> Encoding:
        """Undo `stored`."""
        names = json.loads(stored["vocabularies"].tobytes())
        parts: Stored = {
            "schema": Schema.restored(stored["schema"]),
            "vocabularies": tuple(Vocabulary(*known) for known in names),
            "periods": tuple(Period(**period) for period in stored["periods"]),
            "ranks": Ranks(**stored["ranks"]),
        }
        return cls(**stored | parts)

    def uses(self) -> dict[str, str]:
        """Say in a few words how each column is used, by its name."""
        schema, flagged = self.schema, set(self.flagged.tolist())
        uses = dict.fromkeys(schema.names, "")
        for index, name in enumerate(schema.named(NUMBER, EMPTY) if uses else schema.number_names):
            if not self.enabled:
                uses[name] = "none"
            elif factor := self.factor[index]:
                uses[name] = f"centre {self.centre[index]:.4g}, spread {1 / factor:.4g}"
                uses[name] += ", sometimes missing" if index in flagged else ""
            elif index in flagged:
                uses[name] = "only whether it is missing"
            else:
                uses[name] = (
                    f"{'empty' if schema.kinds.get(name) == EMPTY else 'constant'}, so ignored"
                )
        uses |= dict.fromkeys(schema.named(DATE), "time, day of year, weekday and hour")
        for name, period in zip(schema.named(DATE), self.periods, strict=False):
            uses[name] += f"; {_describe_period(period)}"
        for name, known in zip(schema.named(CATEGORY), self.vocabularies, strict=True):
            uses[name] = _describe(known)
        return uses

    def _scaled(
        self, values: np.ndarray, centre: np.ndarray | int, factor: np.ndarray
    ) -> np.ndarray:
        scaled = values - centre
        if values.dtype.kind == "f" and not np.isfinite(scaled).all():
            if np.isinf(values).any():
                column = np.isinf(values).any(axis=0).argmax() if values.ndim == 2 else None
                where = "" if column is None else f" in {self.schema.number_names[column]!r}"
                raise ValueError(f"X contains infinity{where}. Replace it with a number or NaN.")
            if not self.enabled:
                raise ValueError(
                    "X contains NaN, which only an estimator with preprocess=True fills in."
                )
            scaled[np.isnan(scaled)] = 0
        if self.enabled:
            scaled *= factor
            compress_tails(scaled)
        return scaled


def _unblanked(name: str, vocabulary: Vocabulary, column: Coded) -> Coded:
    """Give back the known value that a CSV reader took for missing."""
    if "" not in column.cells:
        return column
    if len(vocabulary.like_gaps) > 1 or "" in vocabulary.names:
        raise ValueError(
            f"The model tells {vocabulary.like_gaps[0]!r} from a gap in column {name!r}, but the "
            "file was read with both as missing. Read it with like=model.feature_kinds_."
        )
    return Coded(column.positions, [cell or vocabulary.like_gaps[0] for cell in column.cells])


def _codes(name: str, vocabulary: Vocabulary, column: Coded) -> np.ndarray:
    """Return each row's code, and report a column that has lost most of its known values."""
    known = np.array([vocabulary.code(cell) for cell in column.cells], int)
    codes = known[column.positions]
    unknown = [cell for cell, code in zip(column.cells, known, strict=True) if not code]
    if unknown and len(vocabulary) and vocabulary.coverage >= 0.5:
        share = np.count_nonzero(codes) / len(codes)
        is_telling = len(codes) >= _TELLING_ROWS or (not share and len(set(unknown)) > 1)
        if is_telling and share < vocabulary.coverage / 2:
            found = f"only {share:.0%} of its rows have one" if share else "none"
            warnings.warn(
                f"Column {name!r} holds {[cell[:40] for cell in unknown[:3]]}, and {found} of the "
                f"values seen in training, such as {[cell[:40] for cell in vocabulary.names[:3]]}. "
                "The others are ignored; check their spelling.",
                stacklevel=2,
            )
    return codes


def _describe_period(period: Period) -> str:
    kept = ["the latest level"] * (period.eras > 1) + ["the month"] * period.seasonal
    last = np.datetime64(int(period.last), "D")
    return f"after {last}, only {', '.join([*kept, 'weekday'])} and hour"


def _describe(known: Vocabulary) -> str:
    if not known.names:
        return "no value recurs, so ignored" if known.coverage == 0 else "constant, so ignored"
    text = ", ".join(name[:20] or "(missing)" for name in known.names[:5])
    text += f" and {len(known) - 5:,} more" if len(known) > 5 else ""
    rare = 1 - known.coverage
    return (
        f"{text}; {rare:.0%} of rows have a value too rare to learn" if 0.01 <= rare < 1 else text
    )
