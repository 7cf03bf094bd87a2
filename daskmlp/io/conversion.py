"""From the cells of any file to frames whose columns have the same type in every partition."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import Cells, Table, Wanted, joined
from daskmlp.io.texts import BadCellError, Parser, decimal_mark
from daskmlp.model import frames
from daskmlp.model.frame_vectors import as_vectors, holds_vectors, vector_length, vector_rows
from daskmlp.model.frames import MOMENT, TEXT
from daskmlp.model.schema import EMPTY, READ_AS, VECTOR, ReadAs
from daskmlp.model.vectors import BadVectorError

Converter = Callable[[pa.Array], pa.Array]


@dataclass(frozen=True)
class Conversion:
    """A converter for each column, by its name, and the columns whose types must allow gaps."""

    converters: dict[str, Converter]
    nullable: Collection[str]
    untyped: bool
    told: ReadAs

    def read(self, reads: Sequence[Callable[[], Cells]]) -> pd.DataFrame:
        """Read one partition."""
        some = [read() for read in reads]
        # Parsing the text of thousands of small files one by one would take longer than reading it.
        return self.frame([self.convert(c) for c in ([joined(some)] if self.untyped else some)])

    def frame(self, tables: Sequence[pa.Table]) -> pd.DataFrame:
        """Join converted rows."""
        frame = frames.to_frame(pa.concat_tables(tables), self.nullable)
        frame.attrs = {READ_AS: self.told._asdict()} if any(self.told) else {}
        return frame

    def convert(self, cells: Cells) -> pa.Table:
        """Return the values in some rows, or raise an error that names the first bad one."""
        values, faults = {}, []
        for (name, converter), column in zip(self.converters.items(), cells.columns, strict=True):
            try:
                values[name] = converter(column)
            except BadCellError as fault:
                faults.append(fault.args)
        if faults:
            raise cells.error(*min(faults))
        return pa.table(values)


@dataclass(frozen=True)
class Cast:
    """Turns a typed column into the `plain` type, and `then` perhaps on from that."""

    plain: pa.DataType
    then: Converter | None = None

    def __call__(self, values: pa.Array) -> pa.Array:
        """Return the values."""
        try:
            values = frames.plain(values, self.plain)
        except pa.ArrowInvalid:
            if not pa.types.is_integer(values.type):
                raise
            row = pc.index(pc.greater(pc.abs(values), pa.scalar(2**53, values.type)), True).as_py()
            problem = f"{values[row]} would lose digits beside the floats of other files."
            raise BadCellError(row, f"{problem} Give its column one type.") from None
        return self.then(values) if self.then else values


@dataclass(frozen=True)
class Vectors:
    """Turns the lists of a `column` into vectors of one `length`."""

    column: str
    length: int

    def __call__(self, lists: pa.Array) -> pa.Array:
        """Return the vectors. A missing one is all NaN."""
        try:
            return as_vectors(vector_rows(lists, self.length))
        except BadVectorError as error:
            raise BadCellError(error.row, f"column {self.column!r} {error.problem}") from None


def choose_converters(
    table: Table, wanted: Sequence[Wanted], samples: Sequence[pa.Array]
) -> dict[str, Converter]:
    """Decide how to read each column, by its name, from some of its values."""
    pairs, options = list(zip(wanted, samples, strict=True)), table.options
    if table.untyped and not options.decimal:
        numeric = [cells for column, cells in pairs if column.kind in (None, "number")]
        options = replace(options, decimal=decimal_mark(numeric))
    return {column.name: _converter(table, column, cells, options) for column, cells in pairs}


def _converter(table: Table, wanted: Wanted, sample: pa.Array, options: CSVOptions) -> Converter:
    if wanted.kind == EMPTY:
        return _no_values
    if wanted.kind in (None, VECTOR) and holds_vectors(sample.type):
        # If the sample has none, the length is left for whatever uses them to find.
        length = vector_length(sample)
        return Vectors(wanted.source, length) if length else Cast(pa.large_list(pa.float64()))
    if wanted.kind == VECTOR and sample.null_count < len(sample):
        raise TypeError(
            f"Column {wanted.source!r} of {table.place} must hold lists of numbers, as a Parquet "
            f"file can, but it holds {'text' if table.untyped else sample.type}."
        )
    if table.untyped:
        return Parser.choose(wanted, sample, options)
    name, kind, plain = wanted.source, wanted.kind, frames.plain_type(sample.type)
    holds = f"Column {name!r} of {table.place} holds {sample.type}"
    if holds_vectors(sample.type):
        raise TypeError(f"{holds}, so it can be only a feature of the kind 'vector'.")
    if plain is None:
        raise TypeError(
            f"{holds}, which is not a number, text, boolean, date or list of "
            f"numbers. Convert it, or pass ignore={name!r}."
        )
    if kind == "id" and pa.types.is_decimal(sample.type):
        return Cast(TEXT)
    elif kind in ("category", "text") and not pa.types.is_boolean(plain):
        return Cast(plain, frames.names)
    elif kind in ("number", "date"):
        differs = (kind == "date") != (plain == MOMENT)
        # A column with no values may have been given any type by its writer.
        if plain == TEXT or (differs and sample.null_count == len(sample) > 0):
            return Cast(TEXT, Parser.choose(wanted, frames.plain(sample, TEXT), options))
        if differs:
            raise TypeError(f"{holds}, but must hold {kind}s. Convert it.")
    return Cast(plain)


def _no_values(cells: pa.Array) -> pa.Array:
    return pa.nulls(len(cells), pa.float64())
