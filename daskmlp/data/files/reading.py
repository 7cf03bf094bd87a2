"""The one way in: any supported files to a `Dataset`."""

from collections.abc import Mapping, Sequence

from daskmlp.data.files.csv_table import CSVTable
from daskmlp.data.files.dataset import Dataset, Roles, from_table
from daskmlp.data.files.locations import Location, PathLike, StorageOptions, list_files
from daskmlp.data.files.options import CSVOptions, as_names
from daskmlp.data.files.parquet_table import ParquetTable
from daskmlp.data.files.tables import Table
from daskmlp.data.files.zarr_groups import read_zarr

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".npz", ".h5", ".feather")


def read_dataset(
    path: PathLike,
    *,
    target: str | Sequence[str] | None = None,
    weight: str | None = None,
    features: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    ids: str | Sequence[str] = (),
    csv: CSVOptions = CSVOptions(),  # noqa: B008 (it is frozen)
    like: Mapping[str, str] | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Open Zarr, Parquet or CSV data lazily, in partitions of at most about 32 MB, in file order.

    Names match exactly, or ignoring letter case where that leaves no doubt.

    Parameters
    ----------
    path : str or path
        A file, folder, glob or Zarr store, as a path or an fsspec URL.
    target : str or sequence of str, optional
        The columns or arrays to predict. A table has none by default, a Zarr group its array
        ``y``, and an ingested store the target that it was ingested with.
    weight : str, optional
        The column or array of row weights. In a Zarr group, ``sample_weight`` by default.
    features : str or sequence of str, optional
        By default every column with no other role; in a Zarr group, the array ``X``.
    ignore : str or sequence of str
        Columns that are not features.
    ids : str or sequence of str
        Columns that identify rows. They are read untouched, and are not features unless
        `features` or `like` names them.
    csv : CSVOptions
        Overrides for CSV files.
    like : mapping of str to {"number", "category", "date"}, optional
        The columns of a trained model. They are read as these kinds and under these names, and
        are the features unless they are the target or the weight. Other columns are not read.
    storage_options : mapping, optional
        Passed to fsspec.

    Returns
    -------
    Dataset

    Raises
    ------
    FileNotFoundError, ValueError, TypeError
        For bad input, here or when the partition that holds it is computed.
    """
    roles = Roles(*map(as_names, (target, weight, features, ignore, ids)))
    if len(roles.weight) > 1:
        raise ValueError(f"weight must name one column, not {weight!r}.")
    for name, kind in (like or {}).items():
        if kind not in ("number", "category", "date"):
            raise ValueError(f"like[{name!r}] must be number, category or date, not {kind!r}.")
    place = Location.of(path, storage_options)
    try:
        return _read(place, roles, csv, like)
    except PermissionError as error:
        raise ValueError(
            f"{place} may not be read ({error}). Check its permissions, or the credentials."
        ) from error


def _read(
    place: Location, roles: Roles, csv: CSVOptions, like: Mapping[str, str] | None
) -> Dataset:
    if place.is_zarr():
        return read_zarr(place, roles, csv.text, like)
    if place.format == "zarr" and place.exists():
        raise ValueError(
            f"{place} is not a whole Zarr store: it has no zarr.json or .zgroup. "
            "Copy or write it again."
        )
    return from_table(_open_table(place, csv), roles, csv.text, like)


def _open_table(place: Location, csv: CSVOptions) -> Table:
    files = list_files(place)
    formats = {_format(file): file for file in files}
    if len(formats) > 1:
        raise ValueError(
            f"{place} holds both CSV ({formats['csv'].name}) and Parquet "
            f"({formats['parquet'].name}). Choose with a glob that ends in *.csv or *.parquet."
        )
    return ParquetTable(place, files) if "parquet" in formats else CSVTable(place, files, csv)


def _format(file: Location) -> str:
    if file.name.lower().endswith(_OTHER_FORMATS):
        raise ValueError(f"{file} is not CSV, Parquet or Zarr. Save it as one of those.")
    if file.format in ("csv", "parquet"):
        return file.format
    return "parquet" if file.fs.cat_file(file.path, start=0, end=4) == b"PAR1" else "csv"
