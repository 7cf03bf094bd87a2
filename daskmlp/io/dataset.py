"""A data set, and how the columns of a table become one."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import dask.array as da
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed

from daskmlp.execution import sizes
from daskmlp.execution.chunks import frame_of, made_of
from daskmlp.execution.graphs import task
from daskmlp.io.conversion import Conversion, choose_converters
from daskmlp.io.sources import token_for
from daskmlp.io.tables import Part, Table, Wanted, joined
from daskmlp.io.texts import Parser
from daskmlp.model.frame_vectors import is_vector_column
from daskmlp.model.schema import NUMBER, SPARSE, ReadAs
from daskmlp.model.tables import Data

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


def from_table(table: Table, roles: Roles, like: Mapping[str, str]) -> Dataset:
    """Give the columns of a table their roles, with one read task for each partition."""
    target = _find(table, roles.target, "the target")
    weight = _find(table, roles.weight, "the weight")
    ids = _find(table, roles.ids, "an id")
    # The model looks for its own spelling of each name.
    known = {table.find(name, "the model was trained with it"): name for name in like}
    if lost := [name for name in like if name not in known.values()]:
        raise ValueError(f"{table.place} has one column for two of the model's: {lost[0]!r}.")
    features = _choose_features(table, roles, [*target, *weight], ids, list(known))
    text = _find(table, table.options.text, "given as text")

    def wanted(source: str) -> Wanted:
        kind = like[known[source]] if source in known else None
        kind = NUMBER if kind == SPARSE else kind
        # Only the model knows whether NA is one of a feature's categories.
        if (source in text and kind in (None, "category")) or (
            kind == "category" and source in features
        ):
            kind = "text"
        return Wanted(source, known.get(source, source), "number" if source in weight else kind)

    X, y, w = ([wanted(source) for source in part] for part in (features, target, weight))
    keys = [Wanted(source, _ID + source, "id") for source in ids]
    declared = [column.name for column in X if column.source in text]
    told = ReadAs(list(table.options.missing), declared)
    reads, empty = _partitions(table, [*X, *y, *w, *keys], told)
    if lists := [column.source for column in y if is_vector_column(empty[column.name])]:
        raise TypeError(
            f"The target {lists[0]!r} of {table.place} holds lists. Give each number a column."
        )
    # All parts come from one frame, so that Dask knows that their rows line up.
    frame = frame_of(reads, empty)

    def lazy(columns: list[Wanted], single: bool = False) -> Data:
        if not columns:
            return None
        select = partial(_select, names=[column.name for column in columns], single=single)
        return made_of(select(frame), [task("columns", select, read) for read in reads])

    return Dataset(lazy(X), lazy(y, single=len(y) == 1), lazy(w, single=True), lazy(keys))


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
    ignored = _find(table, roles.ignore, "to be ignored")
    features = [name for name in features if name not in ignored]
    if twice := [name for name, count in Counter([*features, *labels]).items() if count > 1]:
        raise ValueError(
            f"Column {twice[0]!r} of {table.place} can be only one of feature, target and weight."
        )
    if not features:
        raise ValueError(
            f"{table.place} has no column left for features, once the target, weight, ids and "
            "ignored columns are set aside."
        )
    return features


def _partitions(
    table: Table, wanted: Sequence[Wanted], told: ReadAs
) -> tuple[list[Delayed], pd.DataFrame]:
    """Return a task for each partition of the wanted columns, and an empty frame of them."""
    samples, parts, gapless, evidence = table.contents(wanted)
    sample = joined(samples)
    converters = choose_converters(table, wanted, evidence or sample.columns)
    parsers = {name: c for name, c in converters.items() if isinstance(c, Parser)}
    units = [(name, parser.style.unit) for name, parser in parsers.items() if parser.style.unit]
    told = told._replace(
        blanked=[name for name, parser in parsers.items() if parser.kind == "category"],
        units=[*table.units, *units],
    )
    conversion = Conversion(converters, converters.keys() - gapless, table.untyped, told)
    # Converting the samples reports most faults now, before any work starts.
    frame = conversion.frame([conversion.convert(sample)])
    row_bytes = frame.memory_usage(index=False, deep=True).sum() / max(1, len(frame))
    name = f"read-table-{token_for(table.place, *table.files)}"
    reads = [task(name, conversion.read, reads=some) for some in _packed(parts(row_bytes))]
    return reads, frame.iloc[:0].copy()


def _packed(parts: Iterable[Part]) -> list[list[Callable]]:
    """Group the reads of consecutive parts into partitions."""
    groups: list[list[Callable]] = []
    room = 0.0
    for read, nbytes in parts:
        if not groups or nbytes > room:
            groups.append([])
            room = sizes.PARTITION_BYTES
        groups[-1].append(read)
        room -= nbytes
    return groups


def _select(frame: Data, names: list[str], single: bool) -> Data:
    if single:
        return frame[names[0]]
    ids = {name: name.removeprefix(_ID) for name in names if name.startswith(_ID)}
    return frame[names].rename(columns=ids) if ids else frame[names]
