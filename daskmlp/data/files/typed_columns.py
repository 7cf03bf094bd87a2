"""Columns that come with a type, from Parquet or a store, as the kinds that a model takes."""

import logging
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
from pyarrow import types

from daskmlp.data.files.cells import BadCellError, Converter, numeric
from daskmlp.data.files.options import CSVOptions
from daskmlp.data.files.tables import Column

logger = logging.getLogger(__name__)

_TEXT = pa.large_string()
_DATE = pa.timestamp("us")


@dataclass(frozen=True)
class TypedColumn:
    """Turns a stored column into a pandas one, of the same type in every partition."""

    column: Column
    type: pa.DataType
    #: Whether integers and booleans need pandas' types that can be missing.
    nullable: bool
    #: Set when text must become numbers or dates, because a model was trained on those.
    parser: Converter | None = None

    @classmethod
    def choose(
        cls, column: Column, sample: pa.Array, nullable: bool, where: str, warn: bool = True
    ) -> "TypedColumn":
        """Decide how to read a column, from some values of its stored type."""
        plain = _plain_type(sample.type)
        if plain is None:
            raise TypeError(
                f"Column {column.source!r} of {where} holds {sample.type}, which is not a number, "
                f"text, boolean or date. Convert it, or pass --ignore {column.source!r}."
            )
        if column.kind == "id":
            return cls(column, _TEXT if types.is_decimal(sample.type) else plain, nullable)
        if column.kind in ("category", "text"):
            return cls(column, plain if types.is_boolean(plain) else _TEXT, nullable)
        if column.kind is None:
            if warn and plain == _TEXT and not types.is_dictionary(sample.type):
                _warn_of_numbers(sample.drop_null().cast(_TEXT), column.source, where)
            return cls(column, plain, nullable)
        differs = (column.kind == "date") != (plain == _DATE)
        # A column with no values may have been given any type by its writer.
        if plain == _TEXT or (differs and sample.null_count == len(sample) > 0):
            try:
                parser = Converter.choose(column, sample.cast(_TEXT), CSVOptions())
            except BadCellError as fault:
                raise ValueError(f"{where}: {fault.problem}") from None
            return cls(column, _TEXT, True, parser)
        if differs:
            raise TypeError(
                f"Column {column.source!r} of {where} holds {sample.type}, but must hold "
                f"{column.kind}s. Convert it."
            )
        return cls(column, plain, nullable)

    def __call__(self, values: pa.Array, where: str, first_row: int) -> pd.Series:
        """Convert the values that begin at row `first_row` (from 0) of `where`."""
        if types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.null_count == len(values):
            values = pa.nulls(len(values), self.type)
        # Unsafe only in dropping nanoseconds, or rounding integers where other files hold floats.
        values = values.cast(self.type, safe=False)
        if self.parser:
            try:
                values = self.parser(values)
            except BadCellError as fault:
                row = first_row + fault.row + 1
                cause = fault.problem.split(". ")[0]  # The rest is advice about CSV options.
                raise ValueError(f"{where}, row {row:,}: {cause}. Correct it.") from None
        if self.nullable and (types.is_integer(values.type) or types.is_boolean(values.type)):
            dtype = pd.array(pa.array([], values.type).to_numpy(zero_copy_only=False)).dtype
            return values.to_pandas(types_mapper=lambda _: dtype)
        return values.to_pandas()


def _plain_type(stored: pa.DataType) -> pa.DataType | None:
    if types.is_dictionary(stored):
        return _plain_type(stored.value_type)
    if types.is_integer(stored) or types.is_floating(stored) or types.is_boolean(stored):
        return stored
    if types.is_decimal(stored) or types.is_null(stored):
        return pa.float64()
    if types.is_timestamp(stored) or types.is_date(stored):
        return _DATE
    if stored in (pa.string(), pa.large_string(), pa.string_view()) or types.is_time(stored):
        return _TEXT
    return None


def _warn_of_numbers(texts: pa.Array, name: str, where: str) -> None:
    if len(texts) and numeric(texts):
        logger.warning(
            "Column %r of %s looks like numbers but is stored as text, so it is read as "
            "categories. Convert it if it is numbers; --text %r confirms that it is not.",
            *(name, where, name),
        )
