"""What each column of a table means."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskmlp.model import cells, sparse, tables
from daskmlp.model.calendar import DATE_PARTS
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Data, Matrix, is_frame

KINDS = ("number", "category", "date", "empty", "vector", "sparse")
NUMBER, CATEGORY, DATE, EMPTY, VECTOR, SPARSE = KINDS
#: The key, in a frame's ``attrs``, of how it was read: its `ReadAs`, as a dictionary.
READ_AS = "daskmlp"


@dataclass(frozen=True)
class Column:
    """One named column.

    Attributes
    ----------
    name : str
        What it is matched by.
    kind : {"number", "category", "date", "empty", "vector", "sparse"}
        What its cells are read as. An empty one had no value in training, and is a missing
        number whatever it holds. A sparse one is a number that is mostly 0.
    role : {"feature", "target"}
        What it is for.
    declared : bool
        Whether the user said that it holds categories, however much they look like numbers.
    unit : str
        What its numbers were written with, such as ``"%"`` or ``"kg"``.
    length : int
        The numbers in each of its vectors.
    """

    name: str
    kind: str
    role: str = "feature"
    declared: bool = False
    unit: str = ""
    length: int = 0

    def check_unit(self, unit: str | None) -> None:
        """Refuse numbers in another unit than in training. Bare ones are taken to be in that."""
        is_unknown = not self.unit and not (unit or "")[-1:].isalpha()  # A sign such as % or $.
        if unit and unit != self.unit and not is_unknown:
            known = repr(self.unit) if self.unit else "plain numbers"
            raise ValueError(
                f"Column {self.name!r} is in {unit!r}, but was in {known} in training. Convert it."
            )


class ReadAs(NamedTuple):
    """How a file became a frame.

    Attributes
    ----------
    missing, text : sequence of str
        As in `CSVOptions`.
    blanked : sequence of str
        The category columns in which such texts as ``NA`` became gaps.
    units : sequence of (str, str)
        Each number column that was written with a unit, and that unit.
    """

    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    blanked: Sequence[str] = ()
    units: Sequence[tuple[str, str]] = ()

    @classmethod
    def of(cls, X: Matrix) -> ReadAs:
        """Return what a pandas or Dask frame says of itself; nothing, for any other rows."""
        attrs = getattr(X._meta if tables.is_lazy(X) else X, "attrs", {})
        return cls(**attrs.get(READ_AS, {}))


@dataclass(frozen=True)
class Schema:
    """The columns that a model takes and predicts.

    Attributes
    ----------
    width : int
        How many features there are.
    columns : tuple of Column
        The features and targets that have names. An array's have none, and are all numbers.
    missing : tuple of str
        The user's own spellings of a missing value, such as ``"-999"``.
    is_sparse : bool
        Whether the features have no names, and are all sparse.
    """

    width: int
    columns: tuple[Column, ...] = ()
    missing: tuple[str, ...] = ()
    is_sparse: bool = False

    @classmethod
    def of(cls, X: Matrix) -> Schema:
        """Describe the features in an array or data frame; a lazy one, by its types alone."""
        if not is_frame(X):
            width = tables.width_of(X)
            return cls(width, is_sparse=tables.is_sparse(X) and width > sparse.MOST_MADE_DENSE)
        from daskmlp.model import frame_vectors, frames

        names = [str(label) for label in X.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop one.")
        told = ReadAs.of(X)
        units, columns = dict(told.units), {}
        if tables.has_many_sparse_columns(X):
            types = zip(names, X.dtypes, strict=True)
            columns = {n: Column(n, SPARSE) for n, dtype in types if sparse.holds_gaps(dtype)}
        others = [name for name in names if name not in columns]
        for name, column in zip(
            others, tables.columns_of(X, others) if others else (), strict=True
        ):
            kind = frames.kind_of(column)
            declared = kind == CATEGORY and (column.dtype == "category" or name in told.text)
            length = frame_vectors.vector_length(column) if kind == VECTOR else 0
            columns[name] = Column(name, kind, "feature", declared, units.get(name, ""), length)
        return cls(len(names), tuple(map(columns.__getitem__, names)), tuple(told.missing))

    def with_targets(self, names: Sequence[str], kind: str) -> Schema:
        """Return this schema with the columns that are predicted."""
        targets = [Column(name, kind, role="target") for name in names]
        return replace(self, columns=(*self.features, *targets))

    def with_columns(self, changed: Sequence[Column]) -> Schema:
        """Return this schema with some features replaced, by name."""
        features = (self.by_name | {column.name: column for column in changed}).values()
        return replace(self, columns=(*features, *self.targets))

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The named features."""
        return tuple(column for column in self.columns if column.role == "feature")

    @property
    def targets(self) -> tuple[Column, ...]:
        """The named targets."""
        return tuple(column for column in self.columns if column.role == "target")

    @cached_property
    def by_name(self) -> dict[str, Column]:
        """The named features, by name."""
        return {column.name: column for column in self.features}

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each feature's kind, by its name."""
        return {column.name: column.kind for column in self.features}

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(self.kinds)

    @property
    def target_names(self) -> list[str]:
        """The targets' names."""
        return [column.name for column in self.targets]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every feature is a number."""
        return all(kind in (NUMBER, EMPTY, SPARSE) for kind in self.kinds.values())

    def named(self, *kinds: str) -> tuple[str, ...]:
        """Return the names of the features of some kinds."""
        if kinds not in self._named:
            self._named[kinds] = tuple(name for name, kind in self.kinds.items() if kind in kinds)
        return self._named[kinds]

    @property
    def dense_names(self) -> tuple[str, ...]:
        """The names of the features that are not sparse."""
        return self.named(NUMBER, CATEGORY, DATE, EMPTY, VECTOR)

    @property
    def n_sparse(self) -> int:
        """How many features are sparse."""
        return self.width if self.is_sparse else len(self.named(SPARSE))

    @cached_property
    def vectors(self) -> dict[str, slice]:
        """Where each vector column lies among `number_names`."""
        found, start = {}, len(self.named(NUMBER, EMPTY))
        for name in self.named(VECTOR):
            found[name] = slice(start, start := start + self.by_name[name].length)
        return found

    @cached_property
    def number_names(self) -> list[str]:
        """A name for each column of `Typed.numbers`."""
        if not self.names:
            return [f"x{index}" for index in range(self.width - self.n_sparse)]
        vectors = [f"{n}[{i}]" for n in self.vectors for i in range(self.by_name[n].length)]
        dates = [f"{name} ({part})" for name in self.named(DATE) for part in DATE_PARTS]
        return [*self.named(NUMBER, EMPTY), *vectors, *dates]

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The spellings of `missing` that are numbers."""
        return as_numbers(self.missing)

    def admit(self, X: Data, model: str = "the model") -> Matrix:
        """Bring rows through the door, and refuse them if a column is lacking."""
        if X is None or isinstance(X, str | os.PathLike):
            raise TypeError(f"X must hold rows, not {X!r}. To read a file, use read_dataset.")
        X = tables.admit(X, self.names, self.vectors)
        if self.names and is_frame(X):
            self._check_names([str(label) for label in X.columns], model)
            for name, unit in ReadAs.of(X).units:
                if self.kinds.get(name) == NUMBER:
                    self.by_name[name].check_unit(unit)
        elif isinstance(X, tables.Columns):
            raise ValueError(
                f"Dictionaries are matched by name, but {model} was trained on an array, whose "
                f"columns have none. Give rows of {self.width} numbers."
            )
        elif X.ndim < 2:
            raise ValueError(
                "X must have shape (n_rows, n_features). Reshape your data with X.reshape(1, -1) "
                "if it is one row, or X.reshape(-1, 1) if it is one feature."
            )
        elif (width := tables.width_of(X)) != self.width:
            raise ValueError(
                f"X has {width} features, but {model} is expecting {self.width} features as input."
            )
        return X

    def category_name(self, cell: object) -> str:
        """Return the name of the category in a cell, or "" for a missing value."""
        name = cells.to_name(cell)
        return "" if name in self.missing_names else name

    def stored(self) -> Stored:
        """Describe the schema for a file."""
        # As an array, since the header of a safetensors file has a limit.
        columns = json.dumps([vars(column) for column in self.columns]).encode()
        rest = {"width": self.width, "missing": self.missing, "is_sparse": self.is_sparse}
        return rest | {"columns": np.frombuffer(columns, np.uint8)}

    @classmethod
    def restored(cls, stored: Stored) -> Schema:
        """Undo `stored`."""
        columns = tuple(Column(**column) for column in json.loads(stored["columns"].tobytes()))
        return cls(stored["width"], columns, tuple(stored["missing"]), stored["is_sparse"])

    def _check_names(self, labels: list[str], model: str) -> None:
        counts = Counter(labels)
        if lacking := [name for name in self.names if name not in counts]:
            raise ValueError(
                f"X lacks the column(s) {', '.join(map(repr, lacking))}, which {model} was "
                f"trained on. It has {', '.join(map(repr, sorted(counts)[:30])) or 'none'}."
            )
        if repeated := [name for name in self.names if counts[name] > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop one.")

    @cached_property
    def _named(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        return {}

    @cached_property
    def missing_names(self) -> set[str]:
        """The names of categories that `missing` stands for."""
        as_floats = [cells.to_name(n) for n in self.missing_numbers]
        return {*self.missing, *as_floats, *map(str, self.missing_numbers)}


def as_numbers(spellings: Sequence[str]) -> list[float]:
    """Return the numbers among some spellings of a missing value: -200 also means -200.0."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling.replace(",", ".")))
    return numbers
