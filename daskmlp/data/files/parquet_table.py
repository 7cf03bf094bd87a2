"""Parquet files as one table, with the columns of any ``key=value`` folders."""

import functools
import math
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from daskmlp.data.files import limits
from daskmlp.data.files.locations import Location
from daskmlp.data.files.parquet_pieces import (
    Piece,
    batches,
    cells_of,
    read_pieces,
    reporting,
    to_frame,
)
from daskmlp.data.files.tables import Column, Read, Table, find_name, for_each_file, pack
from daskmlp.data.files.typed_columns import TypedColumn

_SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class Footer:
    """What a file says about itself, for each row group and top-level column."""

    file: Location
    schema: pa.Schema
    group_rows: list[int]
    column_bytes: dict[str, int]
    never_null: set[str]


class ParquetTable(Table):
    """One or more Parquet files with the same columns, in any order."""

    def __init__(self, place: Location, files: Sequence[Location]) -> None:
        self.name = str(place)
        footers = for_each_file(_read_footer, files)
        self.footers = [footer for footer in footers if sum(footer.group_rows)]
        if not self.footers:
            raise ValueError(f"{self.name} has no rows of data.")
        schema = self.footers[0].schema
        self.folders = _folder_columns(place, [footer.file for footer in self.footers])
        self.columns = [*schema.names, *(key for key in self.folders if key not in schema.names)]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.not_features = [name for name in index if isinstance(name, str)]

    def plan(self, columns: Sequence[Column]) -> tuple[pd.DataFrame, list[Read]]:
        """Return an empty frame of these columns, and one read for each partition in order."""
        if len(columns) > limits.MAX_COLUMNS:
            raise ValueError(
                f"{self.name} has more columns than the limit of {limits.MAX_COLUMNS:,}. Choose "
                "some as features, or use a Zarr array."
            )
        sources = [self._sources(index, columns) for index in range(len(self.footers))]
        first = self.footers[0]
        group = next(index for index, rows in enumerate(first.group_rows) if rows)
        with reporting(first.file):
            sample = next(batches(first.file, sources[0], group, _SAMPLE_ROWS))
        cells = cells_of(sample, sources[0])
        typed = [self._typed(column, cells[column.source], sources) for column in columns]
        frame = to_frame(typed, cells, str(first.file), 0)
        row_bytes = frame.memory_usage(index=False, deep=True).sum() / len(frame)
        pieces = map(functools.partial(_pieces, row_bytes=row_bytes), self.footers, sources)
        groups = pack(piece for of_file in pieces for piece in of_file)
        return frame.iloc[:0], [functools.partial(read_pieces, group, typed) for group in groups]

    def _sources(self, index: int, columns: Sequence[Column]) -> dict[str, str | pa.Scalar]:
        footer = self.footers[index]
        names, present = footer.schema.names, set(footer.schema.names)
        if len(present) < len(names):
            raise ValueError(f"{footer.file} has two columns of the same name. Rename one.")
        sources = {}
        for column in columns:
            name = column.source
            if name in present:
                sources[name] = name
            elif name in self.folders:
                texts, values = self.folders[name]
                sources[name] = (values if column.kind in (None, "number") else texts)[index]
            else:
                role = f"{self.footers[0].file.name} has it"
                sources[name] = find_name(name, names, f"{footer.file} has no column", role)
        return sources

    def _typed(self, column: Column, sample: pa.Array, sources: Sequence[Mapping]) -> TypedColumn:
        """Find the type that holds this column's values in every file."""
        merged, nullable = pa.null(), False
        for footer, of_file in zip(self.footers, sources, strict=True):
            own = of_file[column.source]
            stored = footer.schema.field(own).type if isinstance(own, str) else own.type
            nullable |= own not in footer.never_null if isinstance(own, str) else not own.is_valid
            if stored == merged:
                continue
            try:
                merged = _merged(merged, stored)
            except (pa.ArrowTypeError, pa.ArrowInvalid):
                raise TypeError(
                    f"Column {column.source!r} holds {stored} in {footer.file}, but {merged} in "
                    f"the files before it. Give it one type, or pass --ignore {column.source!r}."
                ) from None
        if not (pa.types.is_dictionary(sample.type) and sample.type.value_type == merged):
            sample = sample if sample.type == merged else sample.cast(merged, safe=False)
        return TypedColumn.choose(column, sample, nullable, self.name)


def _merged(*stored: pa.DataType) -> pa.DataType:
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in stored]
    schemas = [pa.schema([("column", kind)]) for kind in plain]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def _folder_columns(
    place: Location, files: Sequence[Location]
) -> dict[str, tuple[pa.Array, pa.Array]]:
    """Return each ``key=value`` folder's value for every file: as text, and as numbers if so."""
    root = re.split(r"[*?\[]", place.path)[0].rpartition("/")[0]
    root = place.path if files[0].path.startswith(place.path) else root
    found = [dict(re.findall(r"/([^/=]+)=([^/]*)(?=/)", f.path.removeprefix(root))) for f in files]
    columns = {}
    for key in dict.fromkeys(key for pairs in found for key in pairs):
        spelled = [pairs.get(key, "__HIVE_DEFAULT_PARTITION__") for pairs in found]
        plain = [
            None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text) for text in spelled
        ]
        values = texts = pa.array(plain, pa.string())
        for kind in (pa.int64(), pa.float64(), pa.bool_(), pa.date32()):
            try:
                values = texts.cast(kind)
                break
            except pa.ArrowInvalid:
                continue
        columns[unquote(key)] = texts, values
    return columns


def _read_footer(file: Location) -> Footer:
    with reporting(file), file.fs.open(file.path, "rb") as stream:
        parquet = pq.ParquetFile(stream)
        metadata, schema = parquet.metadata, parquet.schema_arrow
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    column_bytes, never_null = dict.fromkeys(schema.names, 0), set(schema.names)
    for group in groups:
        for chunk in map(group.column, range(group.num_columns)):
            name, counted = chunk.path_in_schema, chunk.statistics
            column_bytes[name] = column_bytes.get(name, 0) + chunk.total_uncompressed_size
            if counted is None or not counted.has_null_count or counted.null_count:
                never_null.discard(name)
    return Footer(file, schema, [group.num_rows for group in groups], column_bytes, never_null)


def _pieces(footer: Footer, sources: Mapping, row_bytes: float) -> Iterator[tuple[Piece, float]]:
    """Yield the pieces of a file, each with its size in memory."""
    stored = sum(footer.column_bytes[own] for own in sources.values() if isinstance(own, str))
    row_bytes = max(row_bytes, stored / sum(footer.group_rows))
    first_row, token = 0, uuid.uuid4().hex
    for group, n_rows in enumerate(footer.group_rows):
        if not n_rows:
            continue
        step = math.ceil(n_rows / math.ceil(n_rows * row_bytes / limits.PARTITION_BYTES))
        for index, start in enumerate(range(0, n_rows, step)):
            size, is_last = min(step, n_rows - start), start + step >= n_rows
            where = (group, index, step, size, first_row + start, is_last, token)
            yield Piece(footer.file, sources, *where), size * row_bytes
        first_row += n_rows
