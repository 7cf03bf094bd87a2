import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from daskmlp import read_dataset

ROLES = {"target": "label", "weight": "weight", "ids": "id"}


@pytest.mark.parametrize("group_rows", [10, 130, 300])
def test_row_groups_are_joined_or_split(tmp_path, table, whole, small_partitions, group_rows):
    table.to_parquet(tmp_path / "a.parquet", row_group_size=group_rows)
    data = read_dataset(tmp_path / "a.parquet", **ROLES)
    backwards = [part.compute() for part in reversed(list(data.ids.partitions))]
    assert 4 < len(backwards) < 12
    assert pd.concat(backwards[::-1])["id"].tolist() == table["id"].tolist()
    assert_frame_equal(whole(data), table)


def test_hive_folders_are_columns(tmp_path):
    table = pd.DataFrame({"x": [1.0, 2, 3], "year": [9, 10, 10], "town": ["a b", "c/d", None]})
    root = tmp_path / "run=1" / "data"
    table.to_parquet(root, partition_cols=["year", "town"])
    for path in (root, root / "year=*", root / "**/*.parquet"):
        X = read_dataset(path).X.compute().sort_values("x")
        assert list(X) == ["x", "year", "town"]
        assert X["year"].tolist() == [9, 10, 10]
        assert X["town"].fillna("none").tolist() == ["a b", "c/d", "none"]
    assert len(read_dataset(root, features="year").X.compute()) == 3


def test_types(tmp_path):
    columns = {
        "big": pa.array([2**62 + 1, 1]),
        "holey": pa.array([2**62 + 1, None]),
        "single": pa.array([0.1, None], pa.float32()),
        "price": pa.array([Decimal("1.50"), None]),
        "coded": pa.array(["a", None]).dictionary_encode(),
        "day": pa.array([datetime.date(2024, 1, 2), None]),
        "time": pa.array([1, None], pa.timestamp("ns", "Asia/Tokyo")),
    }
    pq.write_table(pa.table(columns), tmp_path / "a")
    X = read_dataset(tmp_path / "a").X.compute()
    assert X.dtypes.map(str).tolist()[:4] == ["int64", "Int64", "float32", "float64"]
    assert X.astype(object).iloc[0].tolist() == [
        *(2**62 + 1, 2**62 + 1, pytest.approx(0.1), 1.5, "a"),
        *(pd.Timestamp("2024-01-02"), pd.Timestamp("1970-01-01")),
    ]
    assert X.iloc[1, 1:].isna().all()


def test_files_may_differ_in_width_of_type_but_not_in_kind(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [None]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"b": ["x"], "a": [2.5]}), tmp_path / "2.parquet")
    X = read_dataset(tmp_path).X.compute()
    assert (X["a"].tolist(), X["b"].fillna("").tolist()) == ([1, 2.5], ["", "x"])
    pq.write_table(pa.table({"a": ["oops"], "b": ["x"]}), tmp_path / "3.parquet")
    with pytest.raises(TypeError, match=r"'a' holds string in .*3\.parquet"):
        read_dataset(tmp_path)


def test_nested_columns_must_be_ignored_and_an_index_is(tmp_path, refused):
    pd.DataFrame({"a": [1, 2], "b": [["x"], ["y"]]}, index=["p", "q"]).to_parquet(tmp_path / "a.pq")
    with refused(TypeError, match="--ignore 'b'"):
        read_dataset(tmp_path)
    assert list(read_dataset(tmp_path, ignore="b").X.compute()) == ["a"]


def test_text_that_should_be_numbers_is_named_with_its_row(tmp_path):
    pd.DataFrame({"a": ["1", "2", "oops"]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(
        ValueError, match=r"a\.parquet, row 3: 'oops' in column 'a' is not a number"
    ):
        read_dataset(tmp_path, like={"a": "number"})


def test_a_damaged_file_is_named(tmp_path, table):
    table.to_parquet(tmp_path / "1.parquet")
    (tmp_path / "2.parquet").write_bytes((tmp_path / "1.parquet").read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"2\.parquet cannot be read as Parquet"):
        read_dataset(tmp_path)
