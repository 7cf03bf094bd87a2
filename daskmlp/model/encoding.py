"""Typed columns to the numbers that a network takes, the same in training and in prediction."""

from __future__ import annotations

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from daskmlp.model.cells import MISSING, loose_name, to_name
from daskmlp.model.scaling import compress_tails
from daskmlp.model.schema import CATEGORY, Schema
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Coded, Matrix, dense, is_sparse

FEW_CATEGORIES = 16
# Rows are scaled in slabs of this many values, which stay in the CPU's cache.
_SLAB_VALUES = 1 << 16


class Vocabulary:
    """The known `names` of a category column. Their codes run from 1, and 0 is any other."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[type, tuple]:
        return Vocabulary, (self.names,)

    def code(self, name: str) -> int:
        """Return a name's code. One that is not known exactly may still mean a known one."""
        if name in self._exact:
            return self._exact[name]
        return self._loose.get("" if name in MISSING else loose_name(name), 0)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {to_name(name): code for code, name in enumerate(self.names, 1)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        counts = Counter(map(loose_name, self._exact))
        return {loose_name(n): c for n, c in self._exact.items() if counts[loose_name(n)] == 1}


@dataclass(frozen=True, eq=False)
class Encoding:
    """What is done to the features, as learned from the training rows.

    An encoded row holds the scaled numbers, then a flag for each number that was ever missing,
    then a code for each category column.

    Attributes
    ----------
    schema : Schema
        The raw columns.
    centre, factor : ndarray of shape (n_numbers,)
        A number becomes ``(value - centre) * factor``; a missing one becomes 0.
    flagged : ndarray of shape (n_flags,)
        The numbers that have a flag.
    vocabularies : tuple of Vocabulary
        One for each category column.
    enabled : bool
        If False, numbers pass through untouched and must not be missing.
    """

    schema: Schema
    centre: np.ndarray
    factor: np.ndarray
    flagged: np.ndarray
    vocabularies: tuple[Vocabulary, ...]
    enabled: bool = True

    @classmethod
    def untouched(cls, schema: Schema) -> Encoding:
        """Return the encoding that does nothing."""
        centre, factor = np.zeros(schema.width), np.ones(schema.width)
        return cls(schema, centre, factor, np.zeros(0, int), (), enabled=False)

    @property
    def width(self) -> int:
        """Values in an encoded row."""
        return len(self.centre) + len(self.flagged) + len(self.vocabularies)

    def encode(self, x: Matrix, dtype: DTypeLike = np.float32) -> Matrix:
        """Encode raw rows; the result has shape (n_rows, width), and is sparse where it can be."""
        numbers, categories = self.schema.read(x)
        if is_sparse(numbers) and not self.centre.any() and not len(self.flagged):
            scaled = numbers.astype(dtype)
            scaled.data[:] = self._scaled(scaled.data, 0, self.factor[scaled.indices].astype(dtype))
            return scaled
        encoded = np.empty((numbers.shape[0], self.width), dtype)
        n_numbers, first_code = len(self.centre), self.width - len(categories)
        # Wide integers and float64 are centred first, or a timestamp would lose its seconds.
        exact = np.result_type(numbers.dtype, dtype)
        centre, factor = self.centre.astype(exact), self.factor.astype(exact)
        slab = max(1, _SLAB_VALUES // max(1, n_numbers))
        for start in range(0, len(encoded), slab):
            values, out = dense(numbers[start : start + slab]), encoded[start : start + slab]
            out[:, :n_numbers] = self._scaled(values, centre, factor)
            if len(self.flagged):
                out[:, n_numbers:first_code] = np.isnan(values[:, self.flagged])
        for index, column in enumerate(categories):
            encoded[:, first_code + index] = self._codes(index, column)
        return encoded

    def stored(self) -> Stored:
        """Describe the encoding for a file."""
        # As an array, since the header of a safetensors file has a limit.
        names = json.dumps([vocabulary.names for vocabulary in self.vocabularies]).encode()
        parts = {"schema": self.schema.stored(), "vocabularies": np.frombuffer(names, np.uint8)}
        return vars(self) | parts

    @classmethod
    def restored(cls, stored: Stored) -> Encoding:
        """Undo `stored`."""
        vocabularies = tuple(map(Vocabulary, json.loads(stored["vocabularies"].tobytes())))
        parts: Stored = {"schema": Schema.restored(stored["schema"]), "vocabularies": vocabularies}
        return cls(**stored | parts)

    def _codes(self, index: int, column: Coded) -> np.ndarray:
        vocabulary, (positions, names) = self.vocabularies[index], column
        codes = np.array([vocabulary.code(name) for name in names], int)
        if 1 < len(vocabulary) <= FEW_CATEGORIES and not codes.any() and len(set(names)) > 1:
            warnings.warn(
                f"Column {self.schema.named(CATEGORY)[index]!r} holds {names[:3]}, and none of the "
                f"values seen in training, such as {list(vocabulary.names[:3])}. It is ignored; "
                "check its spelling.",
                stacklevel=2,
            )
        return codes[positions]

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
                raise ValueError("X contains NaN, which only preprocess=True can fill in.")
            scaled[np.isnan(scaled)] = 0
        if self.enabled:
            scaled *= factor
            compress_tails(scaled)
        return scaled
