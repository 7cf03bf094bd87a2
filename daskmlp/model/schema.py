"""What each column of a table means, and how any table is read by that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskmlp.model import cells, tables
from daskmlp.model.activations import Array
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Coded, Data, Matrix, is_frame

NUMBER, CATEGORY, DATE = KINDS = ("number", "category", "date")
DATE_PARTS = ("time", "day of year", "weekday", "hour")
#: The key, in a frame's ``attrs``, of what its reader was told: ``missing`` and ``text``.
READ_AS = "daskmlp"

_DAYS_BEFORE_1970 = 719_162  # Since 1 January of the year 1.
_DAYS_IN_YEARS = {400: 146_097, 100: 36_524, 4: 1461, 1: 365}


@dataclass(frozen=True)
class Column:
    """One named column.

    Attributes
    ----------
    name : str
        What it is matched by.
    kind : {"number", "category", "date"}
        What its cells are read as.
    role : {"feature", "target"}
        What it is for.
    declared : bool
        Whether the user said that it holds categories, however much they look like numbers.
    """

    name: str
    kind: str
    role: str = "feature"
    declared: bool = False


class Typed(NamedTuple):
    """Rows as a schema reads them.

    Attributes
    ----------
    numbers : array or sparse matrix of shape (n_rows, n_numbers)
        The number columns, then the parts of each date. Missing values are NaN.
    categories : list of Coded
        The names in each category column. Missing values are "".
    """

    numbers: Matrix
    categories: list[Coded]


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
    """

    width: int
    columns: tuple[Column, ...] = ()
    missing: tuple[str, ...] = ()

    @classmethod
    def of(cls, X: Matrix) -> Schema:
        """Describe the features in an array or data frame, lazy or not."""
        if not is_frame(X):
            return cls(tables.width_of(X))
        from daskmlp.model import frames

        names = [str(label) for label in X.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop one.")
        told = (X._meta if tables.is_lazy(X) else X).attrs.get(READ_AS, {})
        columns = []
        for name, column in zip(names, tables.columns_of(X, names), strict=True):
            kind = frames.kind_of(column)
            declared = column.dtype == "category" or name in told.get("text", ())
            columns.append(Column(name, kind, declared=declared and kind == CATEGORY))
        return cls(len(names), tuple(columns), tuple(told.get("missing", ())))

    def with_targets(self, names: Sequence[str], kind: str) -> Schema:
        """Return this schema with the columns that are predicted."""
        targets = [Column(name, kind, role="target") for name in names]
        return replace(self, columns=(*self.features, *targets))

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The named features."""
        return tuple(column for column in self.columns if column.role == "feature")

    @property
    def targets(self) -> tuple[Column, ...]:
        """The named targets."""
        return tuple(column for column in self.columns if column.role == "target")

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
        return all(kind == NUMBER for kind in self.kinds.values())

    def named(self, kind: str) -> list[str]:
        """Return the names of the features of one kind."""
        return [name for name, found in self.kinds.items() if found == kind]

    @cached_property
    def number_names(self) -> list[str]:
        """A name for each column of `Typed.numbers`."""
        if not self.names:
            return [f"x{index}" for index in range(self.width)]
        dates = [f"{name} ({part})" for name in self.named(DATE) for part in DATE_PARTS]
        return self.named(NUMBER) + dates

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The spellings of `missing` that are numbers."""
        return as_numbers(self.missing)

    def admit(self, X: Data, model: str = "the model") -> Matrix:
        """Bring rows through the door, and refuse them if a column is lacking."""
        X = tables.admit(X, self.names)
        if self.names and is_frame(X):
            self._check_names([str(label) for label in X.columns], model)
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

    def read(self, x: Matrix) -> Typed:
        """Read admitted rows in memory, by name where both sides have names."""
        if self.is_numeric and not is_frame(x) and not self.missing:
            return Typed(_numeric_array(x), [])
        names = self.names or self.number_names
        given = dict(zip(names, tables.columns_of(x, self.names), strict=True))
        numbers = [self._numbers(n, given[n]) for n in names if self.kinds.get(n, NUMBER) == NUMBER]
        for name in self.named(DATE):
            numbers += date_parts(self._seconds(name, given[name]))
        matrix = np.array(numbers, np.float64).reshape(len(numbers), x.shape[0]).T
        if self.missing_numbers:
            plain = matrix[:, : len(self.named(NUMBER))]
            plain[np.isin(plain, self.missing_numbers)] = np.nan
        return Typed(matrix, [self._names(given[name]) for name in self.named(CATEGORY)])

    def stored(self) -> Stored:
        """Describe the schema for a file."""
        return asdict(self)

    @classmethod
    def restored(cls, stored: Stored) -> Schema:
        """Undo `stored`."""
        columns = tuple(Column(**column) for column in stored["columns"])
        return cls(stored["width"], columns, tuple(stored["missing"]))

    def _check_names(self, labels: list[str], model: str) -> None:
        counts = Counter(labels)
        if lacking := [name for name in self.names if name not in counts]:
            raise ValueError(
                f"X lacks the column(s) {', '.join(map(repr, lacking))}, which {model} was "
                f"trained on. It has {', '.join(map(repr, sorted(counts)[:30]))}."
            )
        if repeated := [name for name in self.names if counts[name] > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop one.")

    def _numbers(self, name: str, column: Data) -> np.ndarray:
        values = tables.native(column)
        if values is None or values.dtype.kind == "M":
            problem = f"Column {name!r} must hold numbers, as it did in training"
            return self._cell_by_cell(column, cells.to_number, problem)
        return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values

    def _seconds(self, name: str, column: Data) -> np.ndarray:
        values = tables.native(column)
        if values is None or values.dtype.kind != "M":
            problem = f"Column {name!r} must hold dates, as it did in training, such as 2024-01-31"
            return self._cell_by_cell(column, cells.to_seconds, problem)
        return cells.all_seconds(values)

    def _names(self, column: Data) -> Coded:
        positions, values = tables.coded(column)
        names = map(cells.to_name, values)
        return Coded(positions, ["" if name in self.missing else name for name in names])

    def _cell_by_cell(
        self, column: Data, rule: Callable[[object], float], problem: str
    ) -> np.ndarray:
        positions, values = tables.coded(column)
        numbers = np.full(len(values), np.nan)
        for index, cell in enumerate(values):
            try:
                if not (self.missing and cells.to_name(cell) in self.missing):
                    numbers[index] = rule(cell)
            except (TypeError, ValueError):
                raise ValueError(f"{problem}, but it holds {cell!r:.80}.") from None
        return numbers[positions]


def as_numbers(spellings: Sequence[str]) -> list[float]:
    """Return the numbers among some spellings of a missing value: -200 also means -200.0."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling.replace(",", ".")))
    return numbers


def date_parts(seconds: Array) -> list[Array]:
    """Turn seconds since 1970 into the `DATE_PARTS`, in arithmetic that ONNX can follow too."""
    days = np.floor(seconds) / 86_400
    whole = np.floor(days)
    day = whole + _DAYS_BEFORE_1970
    # Of four centuries, or four years, only the last is a day longer; hence at most three.
    for cycle, part in ((400, 100), (4, 1)):
        day, length = _remainder(day, _DAYS_IN_YEARS[cycle]), _DAYS_IN_YEARS[part]
        day = day - length * np.minimum(np.floor(day / length), 3)
    return [days, day, _remainder(whole + 3, 7), (days - whole) * 24]


def _remainder(x: Array, divisor: int) -> Array:
    return x - divisor * np.floor(x / divisor)


def _numeric_array(x: Matrix) -> Matrix:
    if x.dtype.kind in "biuf":
        return x
    if x.dtype.kind == "c":
        raise ValueError(
            "Complex data not supported. Give the real and imaginary parts as columns."
        )
    try:
        return x.astype(np.float64)
    except ValueError as error:
        raise ValueError(
            f"An array must hold numbers ({error}). Give text in a data frame."
        ) from None
