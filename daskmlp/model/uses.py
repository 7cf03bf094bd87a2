"""Saying in a few words how a model uses each of its columns."""

import numpy as np

from daskmlp.model.encoding import Encoding
from daskmlp.model.periods import Period
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER
from daskmlp.model.sparse import SparseEncoding
from daskmlp.model.vocabulary import Vocabulary

#: What all sparse columns are listed under.
SPARSE_COLUMNS = "(sparse columns)"


def uses(encoding: Encoding) -> dict[str, str]:
    """Describe each column, by its name."""
    schema, flagged = encoding.schema, set(encoding.flagged.tolist())
    found = dict.fromkeys(schema.dense_names, "")
    for index, name in enumerate(schema.named(NUMBER, EMPTY) if found else schema.number_names):
        found[name] = _number(encoding, name, index, index in flagged)
    for name, place in schema.vectors.items():
        gaps = ", sometimes missing" * (place.start in flagged)
        found[name] = f"{place.stop - place.start:,} numbers, each scaled{gaps}"
    found |= dict.fromkeys(schema.named(DATE), "time, day of year, weekday and hour")
    for name, period in zip(schema.named(DATE), encoding.periods, strict=False):
        found[name] += f"; {_period(period)}"
    for name, known in zip(schema.named(CATEGORY), encoding.vocabularies, strict=True):
        found[name] = _category(known)
    if encoding.sparse:
        found[SPARSE_COLUMNS] = _sparse(encoding.sparse, schema.n_sparse)
    return found


def _number(encoding: Encoding, name: str, index: int, is_flagged: bool) -> str:
    if not encoding.enabled:
        return "none"
    if factor := encoding.factor[index]:
        gaps = ", sometimes missing" * is_flagged
        return f"centre {encoding.centre[index]:.4g}, spread {1 / factor:.4g}{gaps}"
    if is_flagged:
        return "only whether it is missing"
    return f"{'empty' if encoding.schema.kinds.get(name) == EMPTY else 'constant'}, so ignored"


def _period(period: Period) -> str:
    kept = ["the latest level"] * (period.eras > 1) + ["the month"] * period.seasonal
    last = np.datetime64(int(period.last), "D")
    return f"after {last}, only {', '.join([*kept, 'weekday'])} and hour"


def _category(known: Vocabulary) -> str:
    if not len(known):
        return "no value recurs, so ignored" if known.coverage == 0 else "constant, so ignored"
    text = ", ".join(name[:20] or "(missing)" for name in known.first(5))
    text += f" and {len(known) - 5:,} more" if len(known) > 5 else ""
    if 0 < (rare := 1 - known.coverage) < 1:
        text += f"; {_percent(rare)} of rows have a value too rare to learn"
    return text


def _sparse(sparse: SparseEncoding, columns: int) -> str:
    text = f"{len(sparse.columns):,} of {columns:,} kept, {sparse.entries:.3g} values a row"
    if rare := 1 - sparse.coverage:
        text += f"; {_percent(rare)} of values are in a column too rare to learn"
    return text


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
