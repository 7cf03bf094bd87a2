"""Parquet files as one table, with the columns of any ``key=value`` folders."""

import functools
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from daskmlp.io import cursors, limits
from daskmlp.io.listing import fixed_part
from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import (
    Cells,
    Contents,
    Part,
    Table,
    Wanted,
    even_step,
    find_name,
    for_each_file,
    row_error,
)
from daskmlp.model.files import is_passing

_SAMPLE_ROWS = 1024
# Shared among the columns: large enough for an object store, and bounded however wide the table.
_BUFFER_BYTES = 2**24
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

# As nanoseconds, Spark's timestamps would wrap around after the year 2262.
_open = functools.partial(pq.ParquetFile, coerce_int96_timestamp_unit="us")

#: A file's own spelling of a wanted column, or the value that its folder gives.
Source: TypeAlias = str | pa.Scalar


class Footer:
    """What a file says about itself, for each row group and top-level column."""

    def __init__(self, file: Location) -> None:
        with _reporting(file), file.open() as stream:
            parquet = _open(stream)
        groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
        self.file, self.schema = file, parquet.schema_arrow
        self.group_rows = [group.num_rows for group in groups]
        self.column_bytes = dict.fromkeys(self.schema.names, 0)
        self.gapless = set(self.schema.names)
        if len(self.gapless) < len(self.schema):
            raise ValueError(f"{file} has two columns of the same name. Rename one.")
        for chunk in (group.column(i) for group in groups for i in range(group.num_columns)):
            name, counted = chunk.path_in_schema, chunk.statistics
            self.column_bytes[name] = self.column_bytes.get(name, 0) + chunk.total_uncompressed_size
            if counted is None or not counted.has_null_count or counted.null_count:
                self.gapless.discard(name)


@dataclass(frozen=True)
class RowGroup:
    """A row group, read in runs of `step` rows. One that fits a partition is a single run."""

    file: Location
    sources: Sequence[Source]
    number: int
    first_row: int
    n_rows: int
    step: int
    token: str

    def read(self, run: int) -> Cells:
        """Decode one run."""
        self.file.check_unchanged()
        with _reporting(self.file):
            position, reader = cursors.take(self.token, run)
            reader = reader or self._batches()
            for _ in range(position, run + 1):
                batch = next(reader)
        left = self.n_rows - run * self.step
        if len(batch) != min(self.step, left):
            raise ValueError(f"{self.file} cannot be read in parts. Write smaller row groups.")
        if left > self.step:
            cursors.leave(self.token, run + 1, reader)
        else:
            cursors.drop(self.token)
        return Cells(
            [batch[s] if isinstance(s, str) else pa.repeat(s, len(batch)) for s in self.sources],
            functools.partial(row_error, self.file, self.first_row + run * self.step),
        )

    def _batches(self) -> Iterator[pa.RecordBatch]:
        names = list(dict.fromkeys(source for source in self.sources if isinstance(source, str)))
        # A few large requests serve for a whole group; for a part, a few pages of each column.
        whole = self.step >= self.n_rows
        buffer_size = 0 if whole else max(2**14, _BUFFER_BYTES // max(8, len(names)))
        # Reading ahead would fetch the bytes of other columns.
        with self.file.open(cache_type="none") as stream:
            parquet = _open(stream, buffer_size=buffer_size, pre_buffer=whole)
            yield from parquet.iter_batches(self.step, [self.number], names, use_threads=False)


class Parquet(Table):
    """One or more Parquet files with the same columns, in any order."""

    suffixes = (".parquet", ".parq", ".pq")
    magic = b"PAR1"

    def __init__(self, place: Location, files: Sequence[Location], options: CSVOptions) -> None:
        super().__init__(place, files, options)
        self.footers = [footer for footer in for_each_file(Footer, files) if sum(footer.group_rows)]
        if not self.footers:
            raise ValueError(f"{place} has no rows of data.")
        schema = self.footers[0].schema
        self.folders = _folder_columns(place, [footer.file for footer in self.footers])
        self.columns = [*schema.names, *(key for key in self.folders if key not in schema.names)]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.not_features = [name for name in index if isinstance(name, str)]

    def contents(self, wanted: Sequence[Wanted]) -> Contents:
        if len(wanted) > limits.MAX_COLUMNS:
            raise ValueError(
                f"{self.place} has more columns than the limit of {limits.MAX_COLUMNS:,}. Choose "
                "some as features, or use a Zarr array."
            )
        columns = [self._find_everywhere(column) for column in wanted]
        files = list(zip(self.footers, zip(*(c[0] for c in columns), strict=True), strict=True))
        first = next(_row_groups(*files[0], lambda n_rows: _SAMPLE_ROWS))
        sample = first.read(0)
        cursors.drop(first.token)
        typed = [
            # A stored dictionary says that its text is meant as categories.
            cells if getattr(cells.type, "value_type", None) == kind else _as(cells, kind)
            for cells, (_, kind, _) in zip(sample.columns, columns, strict=True)
        ]
        return Contents(
            [Cells(typed, sample.error)],
            lambda row_bytes: [part for file in files for part in _parts(*file, row_bytes)],
            [column.name for column, found in zip(wanted, columns, strict=True) if found[2]],
        )

    def _find_everywhere(self, wanted: Wanted) -> tuple[list[Source], pa.DataType, bool]:
        """Return a column's source in each file, a type for all of them, and if it has no gaps."""
        name, sources, merged, gapless = wanted.source, [], pa.null(), True
        for index, footer in enumerate(self.footers):
            if name in self.folders and name not in footer.column_bytes:
                texts, values = self.folders[name]
                source = (values if wanted.kind in (None, "number") else texts)[index]
                stored, gapless = source.type, gapless and source.is_valid
            else:
                source = name if name in footer.column_bytes else self._respelled(name, footer)
                stored = footer.schema.field(source).type
                gapless = gapless and source in footer.gapless
            sources.append(source)
            try:
                merged = merged if stored == merged else _merged(merged, stored)
            except (pa.ArrowTypeError, pa.ArrowInvalid):
                raise TypeError(
                    f"Column {name!r} holds {stored} in {footer.file}, but {merged} in the files "
                    f"before it. Give it one type, or pass ignore={name!r}."
                ) from None
        return sources, merged, gapless

    def _respelled(self, name: str, footer: Footer) -> str:
        role = f"{self.footers[0].file.name} has it"
        return find_name(name, footer.schema.names, f"{footer.file} has no column", role)


def _as(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return a sample as the type of all files. Whether that loses digits is found on reading."""
    return cells if cells.type == kind else cells.cast(kind, safe=False)


def _merged(*stored: pa.DataType) -> pa.DataType:
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in stored]
    schemas = [pa.schema([("column", kind)]) for kind in plain]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def _folder_columns(place: Location, files: Sequence[Location]) -> dict[str, list[pa.Array]]:
    """Return each ``key=value`` folder's value for every file: as text, and as numbers if so."""
    root = place.path if files[0].path.startswith(place.path) else fixed_part(place.path)
    found = [dict(re.findall(r"/([^/=]+)=([^/]*)(?=/)", f.path.removeprefix(root))) for f in files]
    columns = {}
    for key in dict.fromkeys(key for pairs in found for key in pairs):
        spelled = [pairs.get(key, _NO_VALUE) for pairs in found]
        values = texts = pa.array([None if s == _NO_VALUE else unquote(s) for s in spelled], "utf8")
        for kind in (pa.date32(), pa.bool_(), pa.float64(), pa.int64()):  # The last that fits.
            with suppress(pa.ArrowInvalid):
                values = texts.cast(kind)
        columns[unquote(key)] = [texts, values]
    return columns


def _row_groups(
    footer: Footer, sources: Sequence[Source], step_for: Callable
) -> Iterator[RowGroup]:
    first_row = 0
    for number, n_rows in enumerate(footer.group_rows):
        if n_rows:
            where = (number, first_row, n_rows, step_for(n_rows), uuid.uuid4().hex)
            yield RowGroup(footer.file, sources, *where)
        first_row += n_rows


def _parts(footer: Footer, sources: Sequence[Source], row_bytes: float) -> Iterator[Part]:
    stored = sum(footer.column_bytes[own] for own in {s for s in sources if isinstance(s, str)})
    row_bytes = max(row_bytes, stored / sum(footer.group_rows))

    for group in _row_groups(footer, sources, lambda n_rows: even_step(n_rows, row_bytes)):
        for run, start in enumerate(range(0, group.n_rows, group.step)):
            n_rows = min(group.step, group.n_rows - start)
            yield Part(functools.partial(group.read, run), n_rows * row_bytes)


@contextmanager
def _reporting(file: Location) -> Iterator[None]:
    """Name the file in Arrow's errors."""
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if is_passing(error) or isinstance(error, FileNotFoundError | PermissionError):
            raise
        raise ValueError(f"{file} cannot be read as Parquet ({error}). Copy it again.") from error
