"""Reading the stores that `ingest` writes. docs/files.md describes the format."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import zarr

from daskmlp.data.files.dataset import Roles
from daskmlp.data.files.outputs import MANIFEST
from daskmlp.data.files.tables import Column, Read, Table
from daskmlp.data.files.typed_columns import TypedColumn
from daskmlp.data.files.zarr_arrays import GuardedArray

FORMAT_VERSION = 1

Entry = Mapping[str, Any]


def read_manifest(group: zarr.Group, where: str) -> dict[str, Any]:
    """Return what a group of ours says about itself, or nothing for another program's."""
    manifest = group.attrs.get(MANIFEST)
    if manifest is None:
        return {}
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        raise ValueError(
            f"{where} is unfinished: it is still being written, or writing it was interrupted. "
            "Write it again with --overwrite."
        )
    if manifest["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"{where} is in store format {manifest['format_version']}, and this daskmlp reads "
            f"format {FORMAT_VERSION}. Upgrade daskmlp, or ingest the data again."
        )
    return manifest


def open_array(group: zarr.Group, name: str, where: str) -> zarr.Array:
    """Return an array that the manifest lists."""
    array = group.get(name)
    if not isinstance(array, zarr.Array):
        raise FileNotFoundError(
            f"The array {where}/{name} is missing, so the store is damaged or only partly copied. "
            "Copy or write it again."
        )
    return array


class StoredTable(Table):
    """An ingested table, whose columns lie side by side in one array for each type."""

    def __init__(self, group: zarr.Group, manifest: Mapping[str, Any], where: str) -> None:
        self.name, self.manifest = where, manifest
        self.arrays = {n: GuardedArray(open_array(group, n, where)) for n in manifest["arrays"]}
        self.entries: list[Entry] = manifest["columns"]
        self.columns = list(dict.fromkeys(entry["name"] for entry in self.entries))
        self.not_features = set(self.columns) - set(self._with_role("feature"))

    def with_defaults(self, roles: Roles, *, features: bool) -> Roles:
        """Fill in the roles that the user left open with those of the ingest."""
        taken = {
            self.find(name, "a feature, target or weight")
            for name in roles.features + roles.target + roles.weight
        }

        def stored(role: str, but: Sequence[str] = ()) -> tuple[str, ...]:
            others = taken | {self.find(name, "an id") for name in but}
            return tuple(name for name in self._with_role(role) if name not in others)

        return replace(
            roles,
            target=roles.target or stored("target"),
            weight=roles.weight or stored("weight"),
            features=roles.features or (stored("feature", but=roles.ids) if features else ()),
            ids=roles.ids or self._with_role("id"),
        )

    def plan(self, columns: Sequence[Column]) -> tuple[pd.DataFrame, list[Read]]:
        """Return an empty frame of these columns, and one read for each stored chunk."""
        # A column that was both an id and a feature is stored twice.
        as_id = {e["name"]: e for e in sorted(self.entries, key=lambda e: e["role"] == "id")}
        as_value = {e["name"]: e for e in sorted(self.entries, key=lambda e: e["role"] != "id")}
        entries = [(as_id if c.kind == "id" else as_value)[c.source] for c in columns]
        n_rows, step = self.manifest["n_rows"], self.manifest["chunk_rows"]
        # Only a column that may have to change its kind needs a look at its values.
        looks = any(
            c.kind == "date" or (c.kind == "number" and e["type"] == "text")
            for c, e in zip(columns, entries, strict=True)
        )
        sample = _decode(self.arrays, entries, slice(0, 1024 if looks else 0))
        typed = [
            TypedColumn.choose(column, values, "mask" in entry, self.name, warn=False)
            for column, entry, values in zip(columns, entries, sample, strict=True)
        ]
        read = functools.partial(_read, self.name, self.arrays, entries, typed)
        return read(slice(0, 0)), [
            functools.partial(read, slice(start, start + step)) for start in range(0, n_rows, step)
        ]

    def _with_role(self, role: str) -> tuple[str, ...]:
        return tuple(entry["name"] for entry in self.entries if entry["role"] == role)


def _read(
    where: str,
    arrays: Mapping[str, GuardedArray],
    entries: Sequence[Entry],
    typed: Sequence[TypedColumn],
    rows: slice,
) -> pd.DataFrame:
    pairs = zip(typed, _decode(arrays, entries, rows), strict=True)
    return pd.DataFrame({c.column.name: c(values, where, rows.start) for c, values in pairs})


def _decode(
    arrays: Mapping[str, GuardedArray], entries: Sequence[Entry], rows: slice
) -> list[pa.Array]:
    @functools.cache
    def by_column(name: str) -> np.ndarray:
        return np.ascontiguousarray(arrays[name][rows].T)

    columns = []
    for entry in entries:
        values = by_column(entry["array"])[entry["index"]]
        mask = by_column("mask")[entry["mask"]] if "mask" in entry else None
        if "categories" in entry:
            texts = arrays[entry["categories"]][: None if len(values) else 0]
            column = pa.array(texts, pa.large_string()).take(pa.array(values, mask=values < 0))
        elif entry["type"] == "text":
            column = pa.array(values, pa.large_string(), mask=mask)
        else:
            column = pa.array(values.view(entry["type"]), mask=mask, from_pandas=True)
        columns.append(column)
    return columns
