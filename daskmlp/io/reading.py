"""The one way in: any supported files to a `Dataset`."""

import re
from collections.abc import Mapping, Sequence

from daskmlp.io.dataset import Dataset, Roles, from_table
from daskmlp.io.listing import list_files
from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions, as_names
from daskmlp.io.tables import Table, table_formats, table_suffixes
from daskmlp.io.zarr_groups import read_zarr
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.schema import KINDS

_OTHER_FORMATS = re.compile(r"\.(xlsx?|ods|jsonl?|np[yz]|h5|feather|orc|avro)")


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
    """Open Zarr, Parquet, Delta or CSV data lazily, in partitions of about 32 MB, in file order.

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
    like : mapping of str to str, optional
        A trained model's ``feature_kinds_``. Its columns are read as these kinds and under these
        names, and are the features unless they are the target or the weight. No others are read.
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
        if kind not in KINDS:
            raise ValueError(f"like[{name!r}] must be one of {KINDS}, not {kind!r}.")
    place = Location.of(path, storage_options)
    try:
        if place.is_zarr():
            return read_zarr(place, roles, csv, like or {})
        return from_table(_open_table(place, csv), roles, like or {})
    except PermissionError as error:
        raise ValueError(
            f"{place} may not be read ({error}). Check its permissions, or the credentials."
        ) from error


def _open_table(place: Location, options: CSVOptions) -> Table:
    if place.suffix == ".zarr" and place.exists():
        raise ValueError(f"{place} is not a whole Zarr store: it has no zarr.json. Copy it again.")
    if whole := next((k for k in table_formats() if k.marker and place.holds(k.marker)), None):
        return whole(place, [], options)
    by_suffix = table_suffixes()
    files = list_files(place, by_suffix)
    found = {by_suffix.get(file.suffix) or _by_content(file, by_suffix): file for file in files}
    if len(found) > 1:
        both = " and ".join(f"{kind.__name__} ({file.name})" for kind, file in found.items())
        raise ValueError(f"{place} holds both {both}. Choose with a glob, such as *.csv.")
    return next(iter(found))(place, files, options)


def _by_content(file: Location, by_suffix: Mapping[str, type[Table]]) -> type[Table]:
    if _OTHER_FORMATS.fullmatch(file.suffix):
        raise ValueError(f"{file} is not CSV, Parquet or Zarr. Save it as one of those.")
    start = file.read(0, 8)
    marked = (kind for kind in by_suffix.values() if kind.magic and start.startswith(kind.magic))
    return next(marked, by_suffix[".csv"])
