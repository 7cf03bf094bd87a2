"""Learning from a survey what each column holds, and how it is encoded."""

from dataclasses import replace

import numpy as np

from daskmlp.data.backtests import learn_period
from daskmlp.data.survey import Survey
from daskmlp.data.tallies import Tally
from daskmlp.model.calendar import DATE_PARTS
from daskmlp.model.cells import MISSING, is_date
from daskmlp.model.encoding import Encoding
from daskmlp.model.heads.base import Task
from daskmlp.model.kinds import FEW_VALUES, are_codes, holds_numbers
from daskmlp.model.numbers import Style, is_measurement, looks_like_number
from daskmlp.model.ranks import Ranks
from daskmlp.model.scaling import robust_scale, without_placeholders
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER, Column, Schema
from daskmlp.model.vocabulary import Vocabulary

MAX_CATEGORIES = 10_000
# In a column of many values, those seen less often share the code of unseen ones.
MIN_OCCURRENCES = 3
# Unless it is asked for, numbers are ranked only if they are so few, and have so many rows.
MAX_RANKED, MIN_RANKED_ROWS, ROWS_PER_RANKED = 128, 1000, 50


def kinds_in_text(schema: Schema, survey: Survey) -> list[Column]:
    """Return the text columns whose cells all turn out to be numbers or dates, as those.

    Dask turns a frame's decimals and dates into text, and so does many a program that writes files.
    """
    columns = [column for column in schema.features if column.kind == CATEGORY]
    found = []
    for column, tally in zip(columns, survey.categories, strict=True):
        counts = tally.table["count"].drop(list(MISSING), errors="ignore").to_dict()
        if column.declared or len(counts) <= FEW_VALUES:
            continue
        if all(map(is_date, counts)):
            found.append(replace(column, kind=DATE))
        elif holds_numbers(counts) and not are_codes(counts):
            found.append(replace(column, kind=NUMBER, unit=Style.of(counts).unit or ""))
            _refuse_stray_cells(column.name, counts)
    return found


def learn_encoding(schema: Schema, survey: Survey, task: Task, first_rules: bool) -> Encoding:
    """Return the scaling of each number, and the vocabulary of each category column.

    With `first_rules`, no column or placeholder is set aside; see `Preparation`.
    """
    if not task.preprocess:
        if not schema.is_numeric:
            raise ValueError("With preprocess=False every column of X must hold numbers.")
        return Encoding.untouched(schema)
    extent = np.nan_to_num(survey.high - survey.low)
    if survey.sample is None:  # Centring would make sparse rows dense.
        centre, spread = np.zeros(len(extent)), np.nan_to_num(np.fmax(survey.high, -survey.low))
    else:
        sample = survey.sample if first_rules else without_placeholders(survey.sample)
        centre, spread = robust_scale(sample)
        spread = np.where(spread > 0, spread, extent)  # The sample missed a rare value.
    if task.open_ended:
        spread = np.where(spread > 0, spread, np.maximum(1, abs(centre)))
    # A constant column says nothing, whatever it holds later. Nor does rounding noise.
    varies = spread > 1e-14 * abs(centre)
    factor = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
    flagged, vocabularies = survey.has_missing, [_vocabulary(t) for t in survey.categories]
    if first_rules or task.open_ended:
        vocabularies = [known if len(known) else Vocabulary([""], 0) for known in vocabularies]
    else:
        # An input that never varied has weights that were never trained, so it must never vary.
        empty = np.isnan(survey.low)
        flagged = flagged & ~empty
        names = zip(schema.named(NUMBER), empty, strict=False)
        schema = schema.with_columns([Column(name, EMPTY) for name, is_empty in names if is_empty])
        vocabularies = [Vocabulary([]) if _is_constant(v) else v for v in vocabularies]
    return Encoding(schema, centre, factor, np.flatnonzero(flagged), tuple(vocabularies))


def with_ranks(encoding: Encoding, survey: Survey, task: Task) -> Encoding:
    """Add the ranks of the numbers, if the task or its size calls for them."""
    sample, automatic = survey.sample, task.embeddings == "auto"
    if sample is None or not (encoding.enabled and task.embeddings):
        return encoding
    if automatic and len(sample) < MIN_RANKED_ROWS:
        return encoding
    ranks = Ranks.learn(encoding.scaled(sample))
    most = min(MAX_RANKED, len(sample) / ROWS_PER_RANKED)
    return encoding if automatic and len(ranks) > most else replace(encoding, ranks=ranks)


def with_periods(encoding: Encoding, survey: Survey, targets: np.ndarray) -> Encoding:
    """Add the period of each date; `targets` are the summaries of the survey's sample."""
    dates, sample = len(encoding.schema.named(DATE)), survey.sample
    if sample is None or not dates:
        return encoding
    parts = sample[:, -dates * len(DATE_PARTS) :].reshape(len(sample), dates, -1)
    periods = [learn_period(parts[:, i, 0], parts[:, i, 1], targets) for i in range(dates)]
    return replace(encoding, periods=tuple(periods))


def _vocabulary(tally: Tally) -> Vocabulary:
    counts = tally.table["count"].sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > FEW_VALUES:
        counts = counts[counts >= MIN_OCCURRENCES]
    counts = counts[:MAX_CATEGORIES]
    return Vocabulary(list(counts.index), float(counts.sum() / tally.rows))


def _is_constant(vocabulary: Vocabulary) -> bool:
    return len(vocabulary) == 1 and vocabulary.coverage == 1


def _refuse_stray_cells(column: str, counts: dict[str, int]) -> None:
    strays = (text for text in counts if not (looks_like_number(text) or is_measurement(text)))
    if stray := next(strays, None):
        raise ValueError(
            f"Column {column!r} holds numbers, but also text such as {stray!r}. If that stands "
            "for no value, make it missing. If the values are categories, convert the column "
            f"with astype('category'), or read it with CSVOptions(text={column!r})."
        )
