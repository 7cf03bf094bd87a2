"""A Delta table: the live rows of its latest version, as ``deltalake`` lists them."""

import functools
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs

from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import Cells, Contents, Part, Table, Wanted, even_step, row_error

_SAMPLE_ROWS = 1024


class Delta(Table):
    """A folder with a ``_delta_log``."""

    marker = "_delta_log"

    def __init__(self, place: Location, files: Sequence[Location], options: CSVOptions) -> None:
        super().__init__(place, files, options)
        try:
            import deltalake
        except ImportError:
            raise ImportError(
                f"{place} is a Delta table. To read it: pip install 'daskmlp[delta]'"
            ) from None
        try:
            data = pa.fs.SubTreeFileSystem(
                place.path, pa.fs.PyFileSystem(pa.fs.FSSpecHandler(place.fs))
            )
            self.dataset = deltalake.DeltaTable(str(place)).to_pyarrow_dataset(filesystem=data)
        except deltalake.exceptions.DeltaError as error:
            raise ValueError(f"The Delta table {place} cannot be read: {error}") from None
        self.columns = self.dataset.schema.names

    def contents(self, wanted: Sequence[Wanted]) -> Contents:
        files = sorted(self.dataset.get_fragments(), key=lambda file: file.path)
        groups = [
            g for file in files for g in file.split_by_row_group() if g.row_groups[0].num_rows
        ]
        if not groups:
            raise ValueError(f"{self.place} has no rows of data.")
        read = functools.partial(_read, self.place, self.dataset.schema, [w.source for w in wanted])

        def parts(row_bytes: float) -> Iterator[Part]:
            for group in groups:
                n_rows = group.row_groups[0].num_rows
                step = even_step(n_rows, row_bytes)
                for start in range(0, n_rows, step):
                    yield Part(functools.partial(read, group, start, step), step * row_bytes)

        return Contents([read(groups[0], 0, _SAMPLE_ROWS)], parts)


def _read(
    place: Location,
    schema: pa.Schema,
    sources: list[str],
    group: pyarrow.dataset.Fragment,
    start: int,
    n_rows: int,
) -> Cells:
    # The table's schema adds the columns of its folders, and those that are newer than a file.
    stop = min(start + n_rows, group.row_groups[0].num_rows)
    scan = group.scanner(schema, list(dict.fromkeys(sources)), use_threads=False)
    table = scan.take(pa.array(range(start, stop)))
    columns = [table[source].combine_chunks() for source in sources]
    return Cells(columns, functools.partial(row_error, place / group.path, start))
