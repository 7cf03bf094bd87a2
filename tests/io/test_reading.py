"""What holds for every format: roles, names, kinds from a model, places and workers."""

import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from daskmlp import ingest, read_dataset

ROLES = {"target": "label", "weight": "weight", "ids": "id"}


def save(table, path):
    if str(path).endswith(".parquet"):
        table.to_parquet(path, index=False)
    else:
        table.to_csv(path, index=False)
    return path


@pytest.fixture(params=["a.csv", "a.parquet"])
def path(request, tmp_path, table):
    return save(table, tmp_path / request.param)


def test_roles(path):
    data = read_dataset(path, target=["AMOUNT", "weight"], ignore=["Day"], ids=["id"])
    assert list(data.X.columns) == ["city", "member", "label"]
    assert list(data.y.columns) == ["amount", "weight"]
    assert data.sample_weight is None
    assert read_dataset(path).y is None


def test_an_id_can_also_be_a_feature(tmp_path):
    (tmp_path / "a.csv").write_text("id,n\n007,1\nNA,2\n")
    data = read_dataset(tmp_path / "a.csv", ids="id", features=["n", "id"])
    assert data.ids.compute()["id"].tolist() == ["007", "NA"]
    np.testing.assert_array_equal(data.X.compute(), [[1, 7], [2, np.nan]])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"target": "lable"}, "no column 'lable' .*Did you mean 'label'"),
        ({"ignore": "nothing"}, "no column 'nothing'"),
        ({"target": "label", "features": ["label"]}, "only one of"),
        ({"features": "city", "ignore": "city"}, "no column left"),
        ({"weight": "city"}, "'Paris' in column 'city' is not a number"),
        ({"like": {"height": "number"}}, "no column 'height' .*model"),
    ],
)
def test_bad_roles(path, roles, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(path, **roles).X.compute()


def test_letter_case_counts_only_when_it_must(tmp_path):
    (tmp_path / "a.csv").write_text("UNIT,Unit,n\n1,2,3\n")
    assert read_dataset(tmp_path / "a.csv", target="Unit").y.compute().tolist() == [2]
    with pytest.raises(ValueError, match="has 'UNIT', 'Unit'"):
        read_dataset(tmp_path / "a.csv", target="unit")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_like_gives_the_models_names_and_kinds(tmp_path, name):
    table = pd.DataFrame(
        {
            "ZIP": ["01234", "99999", "5"],
            "size": ["1.5", "2", None],
            "when": [np.nan] * 3,
            "note": [np.nan] * 3,
            "other": ["1", "2", "oops"],
            "y": [1, 2, 1],
        }
    )
    like = {"note": "category", "zip": "category", "size": "number", "when": "date"}
    data = read_dataset(save(table, tmp_path / name), target="y", like=like | {"y": "category"})
    X = data.X.compute()
    assert list(X) == list(like)
    assert X["zip"].tolist() == ["01234", "99999", "5"]
    np.testing.assert_array_equal(X["size"], [1.5, 2, np.nan])
    assert X["when"].dtype == "datetime64[us]"
    assert X[["when", "note"]].isna().all(axis=None)
    assert data.y.compute().tolist() == ["1", "2", "1"]


def test_all_parts_share_one_read_of_each_partition(path, small_partitions):
    data, reads = read_dataset(path, **ROLES), []
    parts = [p.optimize(fuse=False) for p in (data.X, data.y, data.sample_weight, data.ids)]
    with dask.callbacks.Callback(pretask=lambda key, *_: reads.append(key)):
        dask.compute(*parts, scheduler="sync")
    assert sum("read-table" in str(key) for key in reads) == data.X.npartitions > 1


def test_dask_pairs_the_parts_row_by_row(path, table, small_partitions):
    data = read_dataset(path, **ROLES)
    chosen = data.ids.assign(amount=data.X["amount"])[data.y == "yes"].compute()
    assert chosen["id"].tolist() == table["id"][150:].tolist()
    np.testing.assert_array_equal(chosen["amount"], table["amount"][150:])


def test_workers_read_relative_paths(client, path, table, whole, monkeypatch, small_partitions):
    monkeypatch.chdir(path.parent)
    assert_frame_equal(whole(read_dataset(path.name, **ROLES)), table)


def test_a_worker_that_sees_nothing_or_something_else_says_so(client, path):
    first, second = read_dataset(path), read_dataset(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="has changed since it was opened"):
        first.X.compute()
    path.unlink()
    with pytest.raises(FileNotFoundError, match="cannot see"):
        second.X.compute()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_s3(client, s3, table, whole, small_partitions, name):
    save(table, f"{s3}/data/{name}")
    assert_frame_equal(whole(read_dataset(f"{s3}/data", **ROLES)), table)
    assert len(read_dataset(f"{s3}/data/a.*", ids="id").X) == 300


def test_a_store_in_the_drivers_memory_is_not_zeros_on_a_worker(client, path):
    ingest(read_dataset(path, **ROLES), "memory://unseen.zarr", overwrite=True)
    with pytest.raises(FileNotFoundError, match="cannot see"):
        read_dataset("memory://unseen.zarr").X.compute()


def test_bad_places(tmp_path, table):
    for name in ("nothing.csv", "*.csv", "nothing.zarr", "."):
        with pytest.raises(FileNotFoundError, match="No data found"):
            read_dataset(tmp_path / name)
    save(table, tmp_path / "a.csv")
    save(table, tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="both CSV"):
        read_dataset(tmp_path)
    with pytest.raises(ValueError, match="not CSV, Parquet or Zarr"):
        read_dataset(save(table, tmp_path / "a.xlsx"))


def test_brackets_in_a_real_name_are_no_glob(tmp_path, table):
    (tmp_path / "sales [2]").mkdir()
    path = save(table, tmp_path / "sales [2]" / "é [1].csv")
    assert len(read_dataset(path).X) == len(read_dataset(path.parent).X) == 300


def test_options_import_nothing_heavy():
    code = "from daskmlp import CSVOptions; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "zarr", "duckdb", "jax"} & set(loaded)
