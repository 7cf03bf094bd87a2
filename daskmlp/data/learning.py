"""Learning from a survey what each column holds, and how it is encoded."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from daskmlp.data.backtests import learn_period
from daskmlp.data.sparse_columns import learn_sparse
from daskmlp.data.survey import Prune, Survey
from daskmlp.data.tallies import Tally, most_frequent
from daskmlp.model.calendar import DATE_PARTS
from daskmlp.model.cells import MISSING, is_date
from daskmlp.model.encoding import Encoding
from daskmlp.model.frame_texts import to_texts
from daskmlp.model.heads.base import Task
from daskmlp.model.kinds import FEW_VALUES, STRAY_WORDS, are_codes, holds_numbers
from daskmlp.model.numbers import Style, is_measurement, looks_like_number
from daskmlp.model.ranks import Ranks
from daskmlp.model.scaling import robust_scale, without_placeholders
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER, Column, Schema
from daskmlp.model.texts import Texts
from daskmlp.model.vectors import TEXT_ADVICE
from daskmlp.model.vocabulary import MAX_CODE, Vocabulary

# What a value may take of a worker's memory: every copy of its name, its count and its vector.
BYTES_PER_VALUE, MAX_VALUES = 1000, 64_000_000
# What a checkpoint of format 1 counted and kept in each column.
FIRST_TALLIED, FIRST_CATEGORIES = 50_000, 10_000
# So many of a column's values tell what it holds, and so few that it is words.
TELLING_VALUES, FIRST_LOOK = 50_000, 200
# In a column of many values, those seen less often share the code of unseen ones.
MIN_OCCURRENCES = 3
# Unless it is asked for, numbers are ranked only if they are so few, and have so many rows.
MAX_RANKED, MIN_RANKED_ROWS, ROWS_PER_RANKED = 128, 1000, 50

_PRINTED_LIST = re.compile(r"\[\s*([-+.\de]+[\s,]+){2}[-+.\de\s,]+\]")


def pruning(schema: Schema, task: Task, memory: int, first_rules: bool) -> Prune:
    """Return what bounds the tallies, and so the vocabularies, given a worker's memory."""
    if first_rules:
        return partial(_each_alone, most=FIRST_TALLIED)
    most = min(MAX_VALUES, memory // BYTES_PER_VALUE)
    if not isinstance(task.max_categories, str):
        most = max(most, task.max_categories * len(schema.named(CATEGORY)))
    return partial(most_frequent, most=most)


def kinds_in_text(schema: Schema, survey: Survey) -> list[Column]:
    """Return the text columns whose cells all turn out to be numbers or dates, as those.

    Dask turns a frame's decimals and dates into text, and so does many a program that writes files.
    """
    columns = [column for column in schema.features if column.kind == CATEGORY]
    found = []
    for column, tally in zip(columns, survey.tallies, strict=False):
        if column.declared or _holds_words(column.name, tally):
            continue
        counts = tally.largest(TELLING_VALUES).table["count"].to_dict()
        counts = {text: count for text, count in counts.items() if text not in MISSING}
        if len(counts) <= FEW_VALUES:
            continue
        if all(map(is_date, counts)):
            found.append(replace(column, kind=DATE))
        elif holds_numbers(counts) and not are_codes(counts):
            found.append(replace(column, kind=NUMBER, unit=Style.of(counts).unit or ""))
            _refuse_stray_cells(column.name, counts)
    return found


def learn_encoding(
    schema: Schema, survey: Survey, rows: int, task: Task, first_rules: bool
) -> Encoding:
    """Return the scaling of each number, and the vocabulary of each category column.

    With `first_rules`, no column or placeholder is set aside; see `Preparation`.
    """
    sparse = None
    if schema.n_sparse:
        sparse = learn_sparse(survey.tallies[-1], rows, schema.n_sparse, task.open_ended)
    if not task.preprocess:
        if schema.named(CATEGORY, DATE):
            raise ValueError("With preprocess=False every column of X must hold numbers.")
        return replace(Encoding.untouched(schema), sparse=sparse)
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
    most = MAX_CODE if isinstance(task.max_categories, str) else task.max_categories
    tallies = survey.tallies[: len(schema.named(CATEGORY))]
    vocabularies = [_vocabulary(t, FIRST_CATEGORIES if first_rules else most) for t in tallies]
    flagged = survey.has_missing.copy()
    for place in schema.vectors.values():
        flagged[place.start + 1 : place.stop] = False  # One flag tells that all are missing.
    if first_rules or task.open_ended:
        vocabularies = [
            known if len(known) else Vocabulary(Texts.of([""]), 0) for known in vocabularies
        ]
    else:
        # An input that never varied has weights that were never trained, so it must never vary.
        empty = np.isnan(survey.low)
        flagged = flagged & ~empty
        names = zip(schema.named(NUMBER, EMPTY), empty, strict=False)
        schema = schema.with_columns([Column(name, EMPTY) for name, is_empty in names if is_empty])
        vocabularies = [Vocabulary(Texts.of([])) if _is_constant(v) else v for v in vocabularies]
    return Encoding(
        schema, centre, factor, np.flatnonzero(flagged), tuple(vocabularies), sparse=sparse
    )


def with_ranks(encoding: Encoding, survey: Survey, task: Task) -> Encoding:
    """Add the ranks of the numbers, if the task or its size calls for them."""
    sample, automatic = survey.sample, task.embeddings == "auto"
    if sample is None or not (encoding.enabled and task.embeddings):
        return encoding
    if automatic and len(sample) < MIN_RANKED_ROWS:
        return encoding
    scaled = encoding.scaled(sample)
    for place in encoding.schema.vectors.values():
        scaled[:, place] = 0  # A vector's numbers mean something only together.
    ranks = Ranks.learn(scaled)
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


def _each_alone(tallies: list[Tally], most: int) -> list[Tally]:
    return [tally.largest(most) for tally in tallies]


def _holds_words(column: str, tally: Tally) -> bool:
    """Tell from a few values that a column is not numbers or dates. Refuse printed vectors."""
    texts = [text for text in tally.table.index[:FIRST_LOOK].tolist() if text not in MISSING]
    hardly_recur = len(texts) > FEW_VALUES and tally.table["count"].median() < MIN_OCCURRENCES
    if hardly_recur and all(map(_PRINTED_LIST.fullmatch, texts)):
        raise ValueError(
            f"Column {column!r} holds lists of numbers as text, such as {texts[0][:30]!r}, so "
            f"nothing can be learned from it as it is. {TEXT_ADVICE}"
        )
    kinds = (looks_like_number, is_measurement, is_date)
    words = (text for text in texts if not any(is_kind(text.strip('"')) for is_kind in kinds))
    return len(list(islice(words, STRAY_WORDS + 1))) > STRAY_WORDS


def _vocabulary(tally: Tally, most: int) -> Vocabulary:
    counts = tally.table["count"]
    if len(counts) > FEW_VALUES:
        counts = counts[counts >= MIN_OCCURRENCES]
    counts = counts.sort_index().sort_values(ascending=False, kind="stable").iloc[:most]
    return Vocabulary(to_texts(counts.index), float(counts.sum() / tally.rows))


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
