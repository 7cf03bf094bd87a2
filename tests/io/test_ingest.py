import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from daskmlp import Dataset, ingest, read_dataset
from daskmlp.execution import sizes
from daskmlp.io import limits
from daskmlp.io.locations import Location
from daskmlp.io.zarr_writer import GroupWriter


@pytest.fixture
def source(tmp_path_factory, table, monkeypatch):
    monkeypatch.setattr(sizes, "PARTITION_ROWS", 128)
    table.insert(2, "big", 2**62 + np.arange(300))
    table.insert(3, "holey", pd.array([2**62 + 1, None] * 150, "Int64"))
    table.insert(4, "single", np.linspace(0, 1, 300, dtype=np.float32))
    path = tmp_path_factory.mktemp("source") / "a.parquet"
    table.to_parquet(path)
    with monkeypatch.context() as while_reading:
        while_reading.setattr(sizes, "PARTITION_BYTES", 4000)
        return read_dataset(path, target="label", weight="weight", ids="id")


def test_a_table_comes_back_shuffled_and_otherwise_the_same(
    anywhere, tmp_path, source, table, whole
):
    assert ingest(source, tmp_path / "a.zarr") == 300
    data = read_dataset(tmp_path / "a.zarr")
    assert (data.y.name, data.sample_weight.name, data.X.npartitions) == ("label", "weight", 3)
    stored = whole(data)
    assert_frame_equal(stored.sort_values("id", ignore_index=True), table)
    assert 0.3 < (stored["label"][:100] == "yes").mean() < 0.7
    assert os.listdir(tmp_path) == ["a.zarr"]


def test_the_seed_fixes_the_order(tmp_path, source):
    def order(seed):
        ingest(source, tmp_path / "a.zarr", seed=seed, overwrite=True)
        return read_dataset(tmp_path / "a.zarr").ids.compute()["id"].tolist()

    assert order(1) == order(1) != order(2)


def test_options_still_choose_among_stored_columns(tmp_path, source):
    ingest(source, tmp_path)
    data = read_dataset(tmp_path, target="AMOUNT", ignore=["big", "holey", "single"])
    assert (list(data.X.columns), data.y.name) == (["city", "member", "day"], "amount")
    X = read_dataset(tmp_path, like={"City": "category", "id": "number"}).X.compute()
    assert (list(X), X["id"].max()) == (["City", "id"], 299)


def test_an_id_that_is_also_a_feature_stays_both(tmp_path):
    (tmp_path / "a.csv").write_text("id,n\n007,1\n")
    ingest(read_dataset(tmp_path / "a.csv", ids="id", features=["id", "n"]), tmp_path / "a.zarr")
    data = read_dataset(tmp_path / "a.zarr")
    assert data.X.compute().to_dict("list") == {"id": [7], "n": [1]}
    assert data.ids.compute().to_dict("list") == {"id": ["007"]}


def test_arrays_make_a_plain_group(tmp_path):
    X = np.arange(600, dtype=np.float32).reshape(300, 2)
    y = np.array([f"class {n}" for n in range(300)])
    ingest(Dataset(da.from_array(X, (70, 1)), da.from_array(y, 70)), tmp_path / "a.zarr")
    order = zarr.open_array(tmp_path / "a.zarr/X")[:, 0].astype(int) // 2
    assert sorted(order) == list(range(300)) != order.tolist()
    data = read_dataset(tmp_path / "a.zarr")
    assert_array_equal(data.X.compute(), X[order], strict=True)
    assert data.y.compute().tolist() == y[order].tolist()
    shutil.rmtree(tmp_path / "a.zarr/y")
    with pytest.raises(FileNotFoundError, match="y is missing"):
        read_dataset(tmp_path / "a.zarr")


def test_small_blocks_fill_larger_chunks_and_zero_chunks_are_stored(tmp_path):
    zarr.create_group(tmp_path)
    writer = GroupWriter(Location.of(tmp_path), chunk_rows=4)
    for value in (1, 2, 0, 0, 3):
        writer.append({"X": np.full(2, value)})
    writer.finish({})
    assert zarr.open_array(tmp_path / "X")[:].tolist() == [1, 1, 2, 2, 0, 0, 0, 0, 3, 3]
    assert sorted(os.listdir(tmp_path / "X/c")) == ["0", "1", "2"]


def test_a_lost_chunk_is_named(tmp_path, source):
    ingest(source, tmp_path / "a.zarr")
    (tmp_path / "a.zarr/float64/c/1/0").unlink()
    with pytest.raises(FileNotFoundError, match="float64/c/1/0 is missing"):
        read_dataset(tmp_path / "a.zarr").X.compute()


def test_an_interrupted_ingest_is_not_taken_for_whole(tmp_path, source, monkeypatch):
    def interrupt(self, manifest):
        # What a kill at the last moment would leave.
        shutil.copytree(self.group.store.root, tmp_path / "left.zarr")
        raise KeyboardInterrupt

    ingest(source, tmp_path / "a.zarr")
    with monkeypatch.context() as patch:
        patch.setattr(GroupWriter, "finish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            ingest(replace(source, y=None), tmp_path / "a.zarr", overwrite=True)
    assert sorted(os.listdir(tmp_path)) == ["a.zarr", "left.zarr"]
    assert len(read_dataset(tmp_path / "a.zarr").y) == 300
    with pytest.raises(ValueError, match="unfinished"):
        read_dataset(tmp_path / "left.zarr")
    ingest(source, tmp_path / "left.zarr", overwrite=True)


def test_only_a_zarr_group_is_replaced_and_only_when_asked(tmp_path, source, refused):
    ingest(source, tmp_path / "a.zarr")
    with refused(FileExistsError, match="--overwrite"):
        ingest(source, tmp_path / "a.zarr")
    (tmp_path / "a.zarr/thesis.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "a.zarr", tmp_path / "a.zarr/thesis.txt"):
        with pytest.raises(FileExistsError, match="never replaced"):
            ingest(source, path, overwrite=True)
    assert (tmp_path / "a.zarr/thesis.txt").read_text() == "mine"


def test_readers_notice_that_a_store_was_replaced(tmp_path, source):
    ingest(source, tmp_path / "a.zarr")
    old = read_dataset(tmp_path / "a.zarr")
    with pytest.raises(ValueError, match="is or holds the input"):
        ingest(old, tmp_path / "a.zarr", overwrite=True)
    assert ingest(source, tmp_path / "a.zarr", seed=1, overwrite=True) == 300
    with pytest.raises(ValueError, match="has changed"):
        old.X.compute()


def test_too_many_categories(tmp_path, source, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_CATEGORIES", 2)
    with pytest.raises(ValueError, match="'city' has more than 2 different values"):
        ingest(source, tmp_path / "a.zarr")


def test_s3(client, s3, source):
    ingest(Dataset(source.X[["city", "amount"]], source.y), f"{s3}/a.zarr")
    data = read_dataset(f"{s3}/a.zarr")
    assert data.X["amount"].sum().compute() == source.X["amount"].sum().compute()


def test_format_1_still_opens(whole):
    stored = whole(read_dataset(Path(__file__).with_name("version-1.zarr")))
    expected = {
        "id": ["007", "008", None],
        "amount": [1.5, np.nan, -3.0],
        "count": pd.array([2**62 + 1, None, 3], "Int64"),
        "city": ["Zürich", None, "Paris"],
        "member": pd.array([True, None, False], "boolean"),
        "day": pd.to_datetime(["2024-01-31", None, "1969-12-31"]).as_unit("us"),
        "weight": [1.0, 2.0, 3.0],
        "label": ["no", "yes", "no"],
    }
    assert_frame_equal(stored.sort_values("weight", ignore_index=True), pd.DataFrame(expected))


def test_a_later_format_is_refused(tmp_path):
    shutil.copytree(Path(__file__).with_name("version-1.zarr"), tmp_path / "a.zarr")
    root = json.loads((tmp_path / "a.zarr/zarr.json").read_text())
    root["attributes"]["daskmlp"]["format_version"] = 3
    (tmp_path / "a.zarr/zarr.json").write_text(json.dumps(root))
    with pytest.raises(ValueError, match="Upgrade daskmlp"):
        read_dataset(tmp_path / "a.zarr")
