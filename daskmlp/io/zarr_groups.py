"""A Zarr group as a data set: arrays ``X``, ``y`` and ``sample_weight``, or others by name."""

from collections.abc import Mapping, Sequence

import dask.array as da
import dask.dataframe as dd
import zarr

from daskmlp.io import store
from daskmlp.io.dataset import Dataset, Roles, from_table
from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions
from daskmlp.io.tables import find_name
from daskmlp.io.zarr_arrays import GuardedArray, merged_rows, open_zarr_array, zarr_store


def read_zarr(
    place: Location, roles: Roles, options: CSVOptions, like: Mapping[str, str]
) -> Dataset:
    """Open a group of arrays, an ingested table, or a lone array of features."""
    try:
        node = zarr.open(zarr_store(place, read_only=True), mode="r")
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"The Zarr metadata of {place} is damaged ({error}).") from error
    if isinstance(node, zarr.Array):
        if roles != Roles():
            raise ValueError(
                f"{place} is one Zarr array, so it has no names to choose from. Give the group "
                "that holds the features and the target."
            )
        return Dataset(open_zarr_array(node))
    manifest, arrays = store.open_store(node, place)
    if "columns" in manifest:
        table = store.StoredTable(place, options, manifest, arrays)
        return from_table(table, table.with_defaults(roles, features=not like), like)
    return _from_arrays(node, str(place), roles, manifest.get("ids", ()))


def _from_arrays(group: zarr.Group, where: str, roles: Roles, own_ids: Sequence[str]) -> Dataset:
    if roles.ignore:
        raise ValueError(
            f"{where} holds arrays, so it has no columns to ignore. Name the features."
        )

    def arrays(names: Sequence[str], role: str, default: str = "") -> list[zarr.Array]:
        if not names and default and isinstance(group.get(default), zarr.Array):
            names = [default]
        return [_find(group, name, where, role) for name in names]

    features = arrays(roles.features or ["X"], "the features")
    target = arrays(roles.target, "the target", "y")
    weight = arrays(roles.weight, "the weight", "sample_weight")
    ids = arrays(roles.ids or own_ids, "an id")
    _check_shapes(where, features, target, [*weight, *ids])

    # Every array is read in the row chunks that suit the features, so partitions line up.
    widest = max(features, key=lambda array: array.nbytes)
    stored = widest.chunks[0]
    rows = max(1, merged_rows(widest) // len(features) // stored) * stored
    X, y, w, id_arrays = (
        [GuardedArray(array).to_dask(rows) for array in part]
        for part in (features, target, weight, ids)
    )
    id_columns = [
        dd.from_dask_array(lazy.astype(object) if lazy.dtype.kind == "U" else lazy, a.basename)
        for lazy, a in zip(id_arrays, ids, strict=True)
    ]
    return Dataset(
        X=_side_by_side(X),
        y=(y[0] if len(y) == 1 else _side_by_side(y)) if y else None,
        sample_weight=w[0] if w else None,
        ids=dd.concat([column.to_frame() for column in id_columns], axis=1) if ids else None,
    )


def _find(group: zarr.Group, name: str, where: str, role: str) -> zarr.Array:
    # Asking by name reaches into subgroups, and works on servers that cannot list.
    found = group.get(name) if isinstance(name, str) else None
    if isinstance(found, zarr.Array):
        return found
    arrays = dict(group.arrays())
    return arrays[find_name(name, sorted(arrays), f"{where} has no array", role)]


def _check_shapes(
    where: str, features: list[zarr.Array], target: list[zarr.Array], flat: list[zarr.Array]
) -> None:
    first = features[0]
    for array in [*features, *target, *flat]:
        if array.ndim == 0 or array.shape[0] != first.shape[0]:
            raise ValueError(
                f"In {where}, {first.path!r} has shape {first.shape} and {array.path!r} has shape "
                f"{array.shape}. Each must have one row for each observation."
            )
    for array in flat:
        if array.ndim != 1:
            raise ValueError(
                f"In {where}, {array.path!r} has shape {array.shape}, but weights and ids have "
                "one value in each row."
            )
    for array in features:
        if array.dtype.kind not in "biuf":
            raise TypeError(
                f"In {where}, {array.path!r} holds {array.dtype}, but features in Zarr must be "
                "numbers. For text and dates, use Parquet or CSV."
            )


def _side_by_side(arrays: Sequence[da.Array]) -> da.Array:
    """Return the arrays as the columns of one matrix; an image becomes one row."""
    flat = [a if a.ndim == 2 else a.reshape(a.shape[0], -1) for a in arrays]
    return flat[0] if len(flat) == 1 else da.concatenate(flat, axis=1).rechunk({1: -1})
