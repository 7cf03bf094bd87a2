"""Typed columns to the numbers that a network takes, the same in training and in prediction."""

from __future__ import annotations

import math
import sys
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
from daskmlp.model.reading import Named, read_rows
from daskmlp.model.scaling import compress_tails
from daskmlp.model.schema import CATEGORY, ReadAs, Schema
from daskmlp.model.sparse import SparseEncoding
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Matrix, dense, is_sparse
from daskmlp.model.texts import Texts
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
    sparse: slice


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
    sparse : SparseEncoding, optional
        Of the columns that stay sparse.
    """

    schema: Schema
    centre: np.ndarray
    factor: np.ndarray
    flagged: np.ndarray
    vocabularies: tuple[Vocabulary, ...]
    enabled: bool = True
    periods: tuple[Period, ...] = ()
    ranks: Ranks = field(default_factory=Ranks.none)
    sparse: SparseEncoding | None = None

    @classmethod
    def untouched(cls, schema: Schema) -> Encoding:
        """Return the encoding that does nothing."""
        centre, factor = np.zeros(len(schema.number_names)), np.ones(len(schema.number_names))
        return cls(schema, centre, factor, np.zeros(0, int), (), enabled=False)

    @property
    def width(self) -> int:
        """Values in an encoded row."""
        return self.layout.sparse.stop

    @property
    def dense_width(self) -> int:
        """Those of them that come before the sparse ones."""
        return self.layout.sparse.start

    @property
    def sparse_entries(self) -> int:
        """About how many of the sparse ones are not 0."""
        return math.ceil(self.sparse.entries) if self.sparse else 0

    @cached_property
    def layout(self) -> Layout:
        """Where each part of an encoded row lies."""
        widths = (
            len(self.centre),
            len(self.flagged),
            len(self.periods) * len(periods.FEATURES),
            len(self.ranks),
            len(self.vocabularies),
            len(self.sparse.columns) if self.sparse else 0,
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
        numbers, categories, matrix = read_rows(self.schema, x)
        if is_sparse(numbers) and not self.centre.any() and self.width == len(self.centre):
            scaled = numbers.astype(dtype)
            scaled.data[:] = self._scaled(scaled.data, 0, self.factor[scaled.indices].astype(dtype))
            return scaled
        encoded = np.empty((numbers.shape[0], self.dense_width), dtype)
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
            if any(vocabulary.gaps) and name in ReadAs.of(x).blanked:
                column = _unblanked(name, vocabulary, column)
            encoded[:, layout.codes.start + index] = _codes(name, vocabulary, column)
        return self.sparse.encode(matrix, encoded) if self.sparse else encoded

    def stored(self) -> Stored:
        """Describe the encoding for a file."""
        return {
            "schema": self.schema.stored(),
            "centre": self.centre,
            "factor": self.factor,
            "flagged": self.flagged,
            "vocabularies": [known.stored() for known in self.vocabularies],
            "enabled": self.enabled,
            "periods": [asdict(period) for period in self.periods],
            "ranks": asdict(self.ranks),
            "sparse": self.sparse and asdict(self.sparse),
        }

    @classmethod
    def restored(cls, stored: Stored) -> Encoding:
        """Undo `stored`."""
        parts: Stored = {
            "schema": Schema.restored(stored["schema"]),
            "vocabularies": tuple(map(Vocabulary.restored, stored["vocabularies"])),
            "periods": tuple(Period(**period) for period in stored["periods"]),
            "ranks": Ranks(**stored["ranks"]),
            "sparse": stored["sparse"] and SparseEncoding(**stored["sparse"]),
        }
        return cls(**stored | parts)

    def __sizeof__(self) -> int:
        sparse = self.sparse.columns.nbytes + self.sparse.factor.nbytes if self.sparse else 0
        return sparse + sum(map(sys.getsizeof, self.vocabularies))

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


def _unblanked(name: str, vocabulary: Vocabulary, column: Named) -> Named:
    """Give back the known value that a CSV reader took for missing."""
    if column.names.lengths.all():
        return column
    spelling = next(filter(None, vocabulary.gaps))
    if len(vocabulary.gaps) > 1:
        raise ValueError(
            f"The model tells {spelling!r} from a gap in column {name!r}, but the "
            "file was read with both as missing. Read it with like=model.feature_kinds_."
        )
    return Named(column.positions, Texts.of(text or spelling for text in column.names))


def _codes(name: str, vocabulary: Vocabulary, column: Named) -> np.ndarray:
    """Return each row's code, and report a column that has lost most of its known values."""
    known = vocabulary.codes(column.names)
    codes = known[column.positions]
    if len(vocabulary) and vocabulary.coverage >= 0.5 and not known.all():
        share = np.count_nonzero(codes) / len(codes)
        if share < vocabulary.coverage / 2:
            unknown = [
                column.names[index][:40] for index in np.flatnonzero(known == 0)[:_TELLING_ROWS]
            ]
            if len(codes) >= _TELLING_ROWS or (not share and len(set(unknown)) > 1):
                found = f"only {share:.0%} of its rows have one" if share else "none"
                warnings.warn(
                    f"Column {name!r} holds {unknown[:3]}, and {found} of the values seen in "
                    f"training, such as {[text[:40] for text in vocabulary.first(3)]}. "
                    "The others are ignored; check their spelling.",
                    stacklevel=2,
                )
    return codes
