"""Reading the stores that `ingest` writes. docs/files.md describes the format."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import zarr

from daskmlp.io.dataset import Roles
from daskmlp.io.locations import Location
from daskmlp.io.options import CSVOptions
from daskmlp.io.outputs import MANIFEST
from daskmlp.io.tables import Cells, Contents, Part, Table, Wanted, row_error
from daskmlp.io.zarr_arrays import GuardedArray
from daskmlp.model.frame_vectors import as_vectors
from daskmlp.model.frames import TEXT

#: Version 1 is the same, but for vectors.
FORMAT_VERSION = 2

Arrays = Mapping[str, GuardedArray]


def open_store(group: zarr.Group, place: Location) -> tuple[dict, Arrays]:
    """Return the manifest of a group of ours, and every array; nothing for another program's."""
    manifest = group.attrs.get(MANIFEST, {"format_version": FORMAT_VERSION, "arrays": []})
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        raise ValueError(
            f"{place} is unfinished: it is still being written, or writing it was interrupted. "
            "Write it again with overwrite=True."
        )
    if manifest["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{place} is in store format {manifest['format_version']}, and this daskmlp reads "
            f"up to {FORMAT_VERSION}. Upgrade daskmlp, or ingest the data again."
        )
    arrays = {}
    for name in manifest["arrays"]:
        if not isinstance(array := group.get(name), zarr.Array):
            raise FileNotFoundError(f"The array {place / name} is missing. Copy the store again.")
        arrays[name] = GuardedArray(array)
    return manifest, arrays


class StoredTable(Table):
    """An ingested table, whose columns lie side by side in one array for each type."""

    def __init__(self, place: Location, options: CSVOptions, manifest: dict, arrays: Arrays):
        told = manifest.get("read_as", {})
        missing, text = (
            [*told.get(name, ()), *getattr(options, name)] for name in ("missing", "text")
        )
        super().__init__(place, [], replace(options, missing=missing, text=text))
        self.units = told.get("units", ())
        self.manifest, self.arrays, self.entries = manifest, arrays, manifest["columns"]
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

    def contents(self, wanted: Sequence[Wanted]) -> Contents:
        # A column that was both an id and a feature is stored twice.
        as_id = {e["name"]: e for e in sorted(self.entries, key=lambda e: e["role"] == "id")}
        as_value = {e["name"]: e for e in sorted(self.entries, key=lambda e: e["role"] != "id")}
        entries = [(as_id if w.kind == "id" else as_value)[w.source] for w in wanted]
        read = functools.partial(_read, self.place, self.arrays, entries)
        n_rows, step = self.manifest["n_rows"], self.manifest["chunk_rows"]
        # Each stored chunk is a partition.
        parts = [Part(functools.partial(read, i, step), math.inf) for i in range(0, n_rows, step)]
        # Only a column that may have to change its kind needs a look at its values.
        looks = any(w.kind in ("number", "date") for w in wanted)
        gapless = [
            w.name
            for w, entry in zip(wanted, entries, strict=True)
            if entry["array"] != "codes" and "mask" not in entry
        ]
        return Contents([read(0, 1024 if looks else 0)], lambda row_bytes: parts, gapless)

    def _with_role(self, role: str) -> tuple[str, ...]:
        return tuple(entry["name"] for entry in self.entries if entry["role"] == role)


def _read(place: Location, arrays: Arrays, entries: list[dict], start: int, n_rows: int) -> Cells:
    @functools.cache
    def by_column(name: str) -> np.ndarray:
        return np.ascontiguousarray(arrays[name][start : start + n_rows].T)

    columns = []
    for entry in entries:
        if entry["type"] == "vector":
            columns.append(as_vectors(arrays[entry["array"]][start : start + n_rows]))
            continue
        values = by_column(entry["array"])[entry["index"]]
        mask = by_column("mask")[entry["mask"]] if "mask" in entry else None
        if "categories" in entry:
            texts = pa.array(arrays[entry["categories"]][: None if n_rows else 0], TEXT)
            columns.append(pa.DictionaryArray.from_arrays(values, texts, mask=values < 0))
        elif entry["type"] == "text":
            columns.append(pa.array(values, TEXT, mask=mask))
        else:
            columns.append(pa.array(values.view(entry["type"]), mask=mask, from_pandas=True))
    return Cells(columns, functools.partial(row_error, place, start))
