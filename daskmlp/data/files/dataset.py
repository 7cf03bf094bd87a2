"""A data set, and how the columns of a table become one."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import dask
import dask.array as da
import dask.dataframe as dd

from daskmlp.data.files.tables import Column, Kind, Table

# A column can be both an id, read untouched, and a feature, so ids go by other names inside.
_ID = "__id__"


@dataclass(frozen=True)
class Dataset:
    """Lazy, row-aligned features, targets, weights and ids.

    Attributes
    ----------
    X : dask DataFrame or array of shape (n_rows, n_features)
    y : dask Series, DataFrame or array of shape (n_rows,) or (n_rows, n_targets), or None
    sample_weight : dask Series or array of shape (n_rows,), or None
    ids : dask DataFrame of shape (n_rows, n_ids), or None
    """

    X: dd.DataFrame | da.Array
    y: dd.Series | dd.DataFrame | da.Array | None = None
    sample_weight: dd.Series | da.Array | None = None
    ids: dd.DataFrame | None = None


@dataclass(frozen=True)
class Roles:
    """The names that a user gave to each part of a data set. No `features` means all the rest."""

    target: tuple[str, ...] = ()
    weight: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()


def from_table(
    table: Table, roles: Roles, text: Sequence[str], like: Mapping[str, str] | None
) -> Dataset:
    """Give the columns of a table their roles, with one read task for each partition."""
    target = _find(table, roles.target, "the target")
    weight = _find(table, roles.weight, "the weight")
    ids = _find(table, roles.ids, "an id")
    known = {table.find(name, "the model was trained with it"): name for name in like or ()}
    if like is not None and len(known) < len(like):
        lost = next(name for name in like if name not in known.values())
        raise ValueError(f"{table.name} has one column for two of the model's, one being {lost!r}.")
    features = _choose_features(table, roles, [*target, *weight], ids, list(known))

    kinds: dict[str, Kind] = {}
    for source, name in known.items():
        kinds[source] = cast(Kind, (like or {})[name])
    for source in _find(table, text, "given with --text"):
        if kinds.get(source, "category") == "category":
            kinds[source] = "text"
    kinds.update(dict.fromkeys(weight, "number"))

    # The model looks for its own spelling of each name.
    columns = [Column(s, known.get(s, s), kinds.get(s)) for s in [*features, *target, *weight]]
    frame = _lazy_frame(table, columns + [Column(s, _ID + s, "id") for s in ids])
    targets = [known.get(source, source) for source in target]
    return Dataset(
        X=frame[[known.get(source, source) for source in features]],
        y=frame[targets[0] if len(targets) == 1 else targets] if targets else None,
        sample_weight=frame[known.get(weight[0], weight[0])] if weight else None,
        ids=frame[[_ID + s for s in ids]].rename(columns={_ID + s: s for s in ids})
        if ids
        else None,
    )


def _find(table: Table, names: Sequence[str], role: str) -> list[str]:
    return list(dict.fromkeys(table.find(name, role) for name in names))


def _choose_features(
    table: Table, roles: Roles, labels: list[str], ids: list[str], known: list[str]
) -> list[str]:
    if roles.features:
        features = _find(table, roles.features, "a feature")
    elif known:
        features = [name for name in known if name not in labels]
    else:
        others = {*labels, *ids, *table.not_features}
        features = list(dict.fromkeys(name for name in table.columns if name not in others))
    ignored = _find(table, roles.ignore, "given with --ignore")
    features = [name for name in features if name not in ignored]
    for name, count in Counter([*features, *labels]).items():
        if count > 1:
            raise ValueError(
                f"Column {name!r} of {table.name} can be only one of feature, target and weight."
            )
    if not features:
        raise ValueError(
            f"{table.name} has no column left for features, once the target, weight, ids and "
            "ignored columns are set aside."
        )
    return features


def _lazy_frame(table: Table, columns: Sequence[Column]) -> dd.DataFrame:
    meta, reads = table.plan(columns)
    # Not a hash: the values at a path can change between two calls.
    name = f"read-table-{uuid.uuid4().hex}"
    parts = [
        dask.delayed(read, name=name, traverse=False)(dask_key_name=(name, index))
        for index, read in enumerate(reads)
    ]
    return dd.from_delayed(parts, meta=meta, verify_meta=False)
