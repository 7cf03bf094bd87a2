"""Raw columns to the numbers that a network takes, the same in training and in prediction."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse

from daskmlp.data.blocks import dense
from daskmlp.data.columns import CATEGORY, Schema, factorize, loose_name
from daskmlp.data.scaling import compress_tails, robust_scale

if TYPE_CHECKING:
    from daskmlp.data.survey import Survey
    from daskmlp.data.tallies import Tally

MAX_CATEGORIES = 10_000
# In a column of many values, those seen less often share the code of unseen ones.
FEW_CATEGORIES, MIN_OCCURRENCES = 16, 3
# Rows are scaled in slabs of this many values, which stay in the CPU's cache.
_SLAB_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Features:
    """The preparation of the features, as learned from the training rows.

    A prepared row holds the scaled numbers, then a flag for each number that was ever missing,
    then a code for each category column: its place in the vocabulary from 1, or 0 for any other.

    Attributes
    ----------
    schema : Schema
        The raw columns.
    centre, factor : ndarray of shape (n_numbers,)
        A number becomes ``(value - centre) * factor``; a missing one becomes 0.
    flagged : ndarray of shape (n_flags,)
        The numbers that have a flag.
    vocabularies : tuple of tuple of str
        The known values of each category column.
    enabled : bool
        If False, numbers pass through untouched and must not be missing.
    """

    schema: Schema
    centre: np.ndarray
    factor: np.ndarray
    flagged: np.ndarray
    vocabularies: tuple[tuple[str, ...], ...]
    enabled: bool = True

    @classmethod
    def learn(cls, schema: Schema, survey: Survey, enabled: bool, open_ended: bool) -> Features:
        """Derive the preparation from a survey; `open_ended` if more rows are yet to come."""
        if not enabled:
            if set(schema.kinds) - {"number"}:
                raise ValueError("With preprocess=False every column of X must hold numbers.")
            return cls.untouched(schema)
        extent = np.nan_to_num(survey.high - survey.low)
        if survey.sample is None:  # Centring would make sparse rows dense.
            centre, spread = np.zeros(len(extent)), np.nan_to_num(np.fmax(survey.high, -survey.low))
        else:
            centre, spread = robust_scale(survey.sample)
            spread = np.where(spread > 0, spread, extent)  # The sample missed a rare value.
        if open_ended:
            spread = np.where(spread > 0, spread, np.maximum(1, abs(centre)))
        # A constant column says nothing, whatever it holds later. Nor does rounding noise.
        varies = spread > 1e-14 * abs(centre)
        factor = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
        for name, tally in zip(schema.named(CATEGORY), survey.categories, strict=True):
            if name not in schema.declared:
                _refuse_spoiled_numbers(name, tally)
        vocabularies = tuple(map(_vocabulary, survey.categories))
        return cls(schema, centre, factor, np.flatnonzero(survey.has_missing), vocabularies)

    @classmethod
    def untouched(cls, schema: Schema) -> Features:
        """Return the preparation that does nothing."""
        return cls(
            schema, np.zeros(schema.width), np.ones(schema.width), np.zeros(0, int), (), False
        )

    @property
    def width(self) -> int:
        """Values in a prepared row."""
        return len(self.centre) + len(self.flagged) + len(self.vocabularies)

    def encode(self, x: Any, dtype: Any = np.float32) -> Any:
        """Prepare raw rows; the result has shape (n_rows, width), and is sparse where it can be."""
        numbers, categories = self.schema.split(x)
        if scipy.sparse.issparse(numbers) and not self.centre.any() and not len(self.flagged):
            scaled = numbers.astype(dtype)
            self._finish(scaled.data, scaled.data, self.factor[scaled.indices].astype(dtype), 0)
            return scaled
        prepared = np.empty((numbers.shape[0], self.width), dtype)
        n_numbers, first_code = len(self.centre), self.width - len(categories)
        # Wide integers and float64 are centred first, or a timestamp would lose its seconds.
        exact = np.result_type(numbers.dtype, dtype)
        factor, centre = self.factor.astype(exact), self.centre.astype(exact)
        slab = max(1, _SLAB_VALUES // max(1, n_numbers))
        for start in range(0, len(prepared), slab):
            values, out = dense(numbers[start : start + slab]), prepared[start : start + slab]
            self._finish(values, out[:, :n_numbers], factor, centre)
            if len(self.flagged):
                out[:, n_numbers:first_code] = np.isnan(values[:, self.flagged])
        for index, column in enumerate(categories):
            prepared[:, first_code + index] = self._category_codes(index, column)
        return prepared

    def to_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Describe the preparation as JSON values and arrays."""
        values = vars(self.schema)
        schema = {name: values[name] for name in ("width", "names", "kinds")}
        header = {"schema": schema, "vocabularies": self.vocabularies, "enabled": self.enabled}
        return header, {f"features.{n}": getattr(self, n) for n in ("centre", "factor", "flagged")}

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: Any) -> Features:
        """Undo `to_parts`."""
        saved = header["schema"]
        return cls(
            Schema(saved["width"], tuple(saved["names"]), tuple(saved["kinds"])),
            arrays["features.centre"],
            arrays["features.factor"],
            arrays["features.flagged"],
            tuple(map(tuple, header["vocabularies"])),
            header["enabled"],
        )

    @cached_property
    def _lookups(self) -> list[tuple[dict[str, int], dict[str, int]]]:
        """For each category column, codes by exact name, and by loose name where unambiguous."""
        lookups = []
        for vocabulary in self.vocabularies:
            exact = {name: code for code, name in enumerate(vocabulary, 1)}
            counts = Counter(map(loose_name, vocabulary))
            loose = {loose_name(n): code for n, code in exact.items() if counts[loose_name(n)] == 1}
            lookups.append((exact, loose))
        return lookups

    def _category_codes(self, index: int, column: pd.Series) -> np.ndarray:
        (exact, loose), (positions, names) = self._lookups[index], factorize(column)
        codes = [exact.get(name) or loose.get(loose_name(name), 0) for name in names]
        if 1 < len(exact) <= FEW_CATEGORIES and len(names) > 1 and not any(codes):
            warnings.warn(
                f"Column {column.name!r} holds {names[:3]}, and none of the values seen in "
                f"training, such as {list(exact)[:3]}. It is ignored; check its spelling.",
                stacklevel=2,
            )
        return np.array(codes)[positions]

    def _finish(self, values: np.ndarray, out: np.ndarray, factor: Any, centre: Any) -> None:
        """Scale `values` into `out`."""
        scaled = values - centre
        if values.dtype.kind == "f" and not np.isfinite(scaled).all():
            if np.isinf(values).any():
                column = np.isinf(values).any(axis=0).argmax() if values.ndim == 2 else None
                where = "" if column is None else f" in {self.schema.number_names[column]!r}"
                raise ValueError(f"X contains infinity{where}. Replace it with a number or NaN.")
            if not self.enabled:
                raise ValueError("X contains NaN, which only preprocess=True can fill in.")
            scaled[np.isnan(scaled)] = 0
        if self.enabled:
            scaled *= factor
            compress_tails(scaled)
        out[...] = scaled


def _vocabulary(tally: Tally) -> tuple[str, ...]:
    counts = tally.table["count"].sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > FEW_CATEGORIES:
        counts = counts[counts >= MIN_OCCURRENCES]
    # An id column has no value worth learning; its one code, "any other", then does nothing.
    return tuple(counts.index[:MAX_CATEGORIES]) or ("",)


def _refuse_spoiled_numbers(column: str, tally: Tally) -> None:
    """Refuse a text column that is numbers but for a few stray cells or a decimal comma."""
    text = tally.table.index.drop("", errors="ignore").astype(str)
    if len(text) <= FEW_CATEGORIES:
        return
    plain = pd.to_numeric(text, errors="coerce").notna()
    with_comma = pd.to_numeric(text.str.replace(",", "."), errors="coerce").notna()
    if not plain.all() and with_comma.mean() >= 0.9:
        raise ValueError(
            f"Column {column!r} holds numbers, but also text such as {text[~plain][0]!r}. Convert "
            "it with pandas.to_numeric, or with astype('category') if its values are categories."
        )
