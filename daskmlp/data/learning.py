"""Learning the encoding of the features from a survey."""

import numpy as np
import pandas as pd

from daskmlp.data.survey import Survey
from daskmlp.data.tallies import Tally
from daskmlp.model.encoding import FEW_CATEGORIES, Encoding, Vocabulary
from daskmlp.model.heads.base import Task
from daskmlp.model.scaling import robust_scale
from daskmlp.model.schema import CATEGORY, Schema

MAX_CATEGORIES = 10_000
# In a column of many values, those seen less often share the code of unseen ones.
MIN_OCCURRENCES = 3


def learn_encoding(schema: Schema, survey: Survey, task: Task) -> Encoding:
    """Return the scaling of each number, and the vocabulary of each category column."""
    if not task.preprocess:
        if not schema.is_numeric:
            raise ValueError("With preprocess=False every column of X must hold numbers.")
        return Encoding.untouched(schema)
    extent = np.nan_to_num(survey.high - survey.low)
    if survey.sample is None:  # Centring would make sparse rows dense.
        centre, spread = np.zeros(len(extent)), np.nan_to_num(np.fmax(survey.high, -survey.low))
    else:
        centre, spread = robust_scale(survey.sample)
        spread = np.where(spread > 0, spread, extent)  # The sample missed a rare value.
    if task.open_ended:
        spread = np.where(spread > 0, spread, np.maximum(1, abs(centre)))
    # A constant column says nothing, whatever it holds later. Nor does rounding noise.
    varies = spread > 1e-14 * abs(centre)
    factor = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
    columns = [column for column in schema.features if column.kind == CATEGORY]
    for column, tally in zip(columns, survey.categories, strict=True):
        if not column.declared:
            _refuse_spoiled_numbers(column.name, tally)
    vocabularies = tuple(map(_vocabulary, survey.categories))
    return Encoding(schema, centre, factor, np.flatnonzero(survey.has_missing), vocabularies)


def _vocabulary(tally: Tally) -> Vocabulary:
    counts = tally.table["count"].sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > FEW_CATEGORIES:
        counts = counts[counts >= MIN_OCCURRENCES]
    # An id column has no value worth learning; its one code, "any other", then does nothing.
    return Vocabulary(list(counts.index[:MAX_CATEGORIES]) or [""])


def _refuse_spoiled_numbers(column: str, tally: Tally) -> None:
    """Refuse a text column that is numbers but for a few stray cells or a decimal comma."""
    text = tally.table.index.drop("", errors="ignore").astype(str)
    if len(text) <= FEW_CATEGORIES:
        return
    plain = pd.to_numeric(text, errors="coerce").notna()
    with_comma = pd.to_numeric(text.str.replace(",", "."), errors="coerce").notna()
    if not plain.all() and with_comma.mean() >= 0.9:
        raise ValueError(
            f"Column {column!r} holds numbers, but also text such as {text[~plain][0]!r}. Convert "
            "it with pandas.to_numeric, or with astype('category') if its values are categories."
        )
