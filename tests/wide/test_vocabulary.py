"""Counting and matching names in bulk, against Python's own dictionaries."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daskmlp.data.tallies import Tally, most_frequent
from daskmlp.model.cells import MISSING, loose_name
from daskmlp.model.frame_texts import from_texts
from daskmlp.model.reading import read_rows
from daskmlp.model.schema import Schema
from daskmlp.model.texts import Texts
from daskmlp.model.vocabulary import Vocabulary

SEEDED = settings(max_examples=200, deadline=None, derandomize=True)
TRICKY = [
    *MISSING,
    "1e2",
    "100",
    "0100",
    "100.0",
    "(1.0, 2]",
    "(1, 2]",
    "2024-01-01T00:00",
    "ß",
    "SS",
]
names = st.lists(
    st.text("aAeE01.$ é\0", max_size=4) | st.sampled_from(TRICKY) | st.text(max_size=20)
)


@SEEDED
@given(names)
def test_texts_come_back_and_equal_ones_alone_hash_alike(given):
    texts = Texts.of(given)
    assert list(texts) == from_texts(texts).tolist() == given
    backwards = texts.take(np.arange(len(given))[::-1])
    assert list(backwards) == given[::-1]
    assert backwards.hashes().tolist() == texts.hashes().tolist()[::-1]
    assert len(set(texts.hashes())) == len(set(given))


def test_ids_that_differ_in_a_digit_or_in_order_never_collide():
    pairs = [f"{left:08}{right:08}" for left in range(500) for right in range(500)]
    assert len(np.unique(Texts.of(pairs).hashes())) == len(pairs)


@SEEDED
@given(names, names)
def test_a_name_gets_its_own_code_or_that_of_its_one_other_spelling(known, asked):
    known = list(dict.fromkeys(known))

    def code(name):
        loose = "" if name in MISSING else loose_name(name)
        alike = [other for other in known if loose_name(other) == loose]
        meant = [name] if name in known else alike
        return 1 + known.index(meant[0]) if len(meant) == 1 else 0

    vocabulary, asked = Vocabulary(Texts.of(known)), asked + known
    for _ in range(2):  # The second answer may be a remembered one.
        assert vocabulary.codes(Texts.of(asked)).tolist() == list(map(code, asked))


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]", "category"])
@pytest.mark.parametrize(
    "cells",
    [[" a\t", "a", None, "-", ""], ["e\u0301", "é", "a\u00a0b"], [7, 2**62, -1], [2**70, 1]],
)
def test_many_rows_are_named_as_few_are(cells, dtype):
    few = pd.DataFrame({"k": pd.Series(cells, dtype=object).astype(dtype)})
    schema = Schema(1, Schema.of(pd.DataFrame({"k": ["a"]})).columns, missing=("-",))
    found = []
    for frame in (few, pd.concat([few] * 100)):
        ((positions, texts),) = read_rows(schema, frame).categories
        found.append([texts[position] for position in positions[: len(cells)]])
    assert found[0] == found[1]


def tally(values):
    return Tally.of(np.arange(len(values)), from_texts(Texts.of(values)))


@SEEDED
@given(st.lists(st.lists(st.text("abc", max_size=2), min_size=1), min_size=1), st.integers(1, 30))
def test_a_bounded_tally_keeps_the_most_frequent_of_all_columns(columns, most):
    tallies = [tally(column[::2]).merge(tally(column[1::2])) for column in columns]
    kept, lost = [], []
    for found, column in zip(most_frequent(tallies, most), columns, strict=True):
        counts = Counter(column)
        assert found.rows == len(column)
        assert found.table["count"].to_dict().items() <= counts.items()
        kept += found.table["count"].tolist()
        lost += [count for value, count in counts.items() if value not in found.table.index]
    assert min(most, len(kept + lost)) - len(columns) <= len(kept) <= most
    assert max(lost, default=0) <= min(kept, default=np.inf)
