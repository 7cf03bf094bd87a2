"""A column's kind comes from all of its cells."""

import numpy as np
import pandas as pd
import pytest

from daskmlp import read_dataset
from daskmlp.io.formats import csv


@pytest.fixture
def column(tmp_path):
    """A function that writes cells beside a counter, and returns them as they are read."""

    def read(cells, **options):
        table = pd.DataFrame({"n": range(len(cells)), "cell": cells})
        table.to_csv(tmp_path / "d.csv", index=False, **options)
        return read_dataset(tmp_path / "d.csv").X.cell.compute()

    return read


def test_codes_that_recur_keep_their_leading_zeros(column):
    assert column(["00501", "10115"] * 5).tolist() == ["00501", "10115"] * 5


def test_many_different_words_among_digits_make_text(column):
    tickets = [f"PC {n}" if n % 4 == 0 else str(17_000 + n) for n in range(400)]
    assert column(tickets).tolist() == tickets


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("cell", "value"), [("red", "red"), ("true", True), ("2024-03-01", pd.Timestamp(2024, 3, 1))]
)
def test_a_column_that_starts_late_has_its_own_kind(column, cell, value, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(csv, "_SMALL_BYTES", 0)
        monkeypatch.setattr(csv, "_SAMPLE_BYTES", 1000)
    read = column([""] * 16_000 + [cell] * 4000)
    assert read[:16_000].isna().all()
    assert set(read[16_000:]) == {value}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["83.70%", "9.4%", "0"], [83.7, 9.4, 0]),
        (["$1,017.16", "-$5", "($20.50)"], [1017.16, -5, -20.5]),
        (["1,017.16", "2,000", "7"], [1017.16, 2000, 7]),
        (["1.017,16", "2.000", "7,5"], [1017.16, 2000, 7.5]),
        (["1 234,5 €", "3 €"], [1234.5, 3]),
        (["1,234,567", "1,234"], [1_234_567, 1234]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    np.testing.assert_array_equal(column(cells * 10, sep=";"), values * 10)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5,678"], "decimal mark or a thousands separator.*--decimal"),
        (["50%", "20%", "0.5"], "another unit"),
        (["$5", "€7", "$8"], "another unit"),
    ],
)
def test_numbers_with_two_readings_are_refused(column, refused, cells, message):
    with refused(ValueError, message):
        column(cells * 10)


@pytest.mark.parametrize("row", ["1.710;2,5", "1,710;2.5"])
def test_another_column_settles_the_decimal_mark(tmp_path, row):
    (tmp_path / "d.csv").write_text(f"count;price\n{row}\n386;7\n")
    assert read_dataset(tmp_path / "d.csv").X.compute().to_numpy().tolist() == [
        [1710, 2.5],
        [386, 7],
    ]


def test_a_row_of_totals_is_refused_by_its_line(tmp_path, refused):
    rows = "".join(f"shop {n},x,{n},{n / 2}\n" for n in range(50))
    (tmp_path / "d.csv").write_text(f"shop,kind,units,sales\n{rows}Total,,1225,612.5\n")
    with refused(ValueError, "line 52.*total"):
        read_dataset(tmp_path / "d.csv").X.compute()
