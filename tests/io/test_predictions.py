import os

import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pytest
import zarr

from daskmlp import check_output, write_predictions

NAMES = ["out.csv", "out.tsv.gz", "out.parquet", "out.zarr"]
FRAME = pd.DataFrame(
    {
        "id": [f"{n:03d}" for n in range(50)],
        "prediction": pd.Categorical(["a,b", "c"] * 25),
        "p": np.arange(-25, 25) / 32,
    }
)


def lazy(frame=FRAME):
    # The first and the third partition are empty.
    return dd.from_map(frame.__getitem__, [slice(0), slice(20), slice(0), slice(20, None)])


def read_back(path):
    path = str(path)
    if path.endswith(".zarr"):
        return {name: array[:].tolist() for name, array in zarr.open_group(path, mode="r").arrays()}
    if path.endswith(".parquet"):
        return pd.read_parquet(path).to_dict("list")
    return pd.read_csv(path, sep="\t" if ".tsv" in path else ",", dtype={"id": str}).to_dict("list")


@pytest.mark.parametrize("name", NAMES)
def test_rows_arrive_in_order_in_one_output(anywhere, tmp_path, name):
    assert write_predictions(lazy(), tmp_path / name) == 50
    assert read_back(tmp_path / name) == FRAME.to_dict("list")
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("name", NAMES)
def test_s3(s3, name, refused):
    write_predictions(lazy(FRAME[::-1].assign(extra=1)), f"{s3}/{name}")
    with refused(FileExistsError, match="--overwrite"):
        check_output(f"{s3}/{name}")
    write_predictions(lazy(), f"{s3}/{name}", overwrite=True)
    assert read_back(f"{s3}/{name}") == FRAME.to_dict("list")
    assert len(fsspec.filesystem("s3", use_listings_cache=False).ls(s3)) == 1


def test_workers_need_not_reach_the_output(client):
    write_predictions(lazy(), "memory://predictions/out.csv", overwrite=True)
    assert read_back("memory://predictions/out.csv") == FRAME.to_dict("list")


@pytest.mark.parametrize("name", NAMES)
def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path, name):
    def part(index):
        if index == 5:
            raise RuntimeError("late")
        return FRAME[:1]

    write_predictions(lazy(), tmp_path / name)
    with pytest.raises(RuntimeError, match="late"):
        write_predictions(dd.from_map(part, range(6)), tmp_path / name, overwrite=True)
    assert read_back(tmp_path / name) == FRAME.to_dict("list")
    assert os.listdir(tmp_path) == [name]


def test_text_is_no_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1.5", "+", "<=50K"]
    write_predictions(lazy(pd.DataFrame({"=name": texts, "n": -1.5})), tmp_path / "a.csv")
    expected = ["'" + text for text in texts[:6]] + texts[6:]
    assert read_back(tmp_path / "a.csv") == {"'=name": expected, "n": [-1.5] * 9}


def test_zarr_names_stay_inside_the_store_and_missing_values_are_kept(tmp_path):
    frame = pd.DataFrame({"../a": [1, 2], "zarr.json": [3, 4], "n": pd.array([None, 5], "Int64")})
    write_predictions(lazy(frame), tmp_path / "a.zarr")
    assert read_back(tmp_path / "a.zarr") == {
        "%2E.%2Fa": [1, 2],
        "%7Aarr.json": [3, 4],
        "n": [0, 5],
        "n_missing": [True, False],
    }


def test_bad_outputs_are_found_first_and_checking_leaves_nothing(tmp_path):
    check_output(tmp_path / "a.csv")
    check_output(tmp_path / "a.zarr")
    with pytest.raises(FileNotFoundError, match="no folder"):
        check_output(tmp_path / "nowhere" / "a.csv")
    with pytest.raises(FileExistsError, match="is a folder"):
        check_output(tmp_path, overwrite=True)
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        write_predictions(lazy(), tmp_path / "a.xlsx")
    assert not os.listdir(tmp_path)


def test_a_missing_bucket_is_not_made(s3):
    with pytest.raises(FileNotFoundError, match="cannot be written"):
        check_output(f"{s3}-other/a.csv")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder(tmp_path):
    tmp_path.chmod(0o500)
    with pytest.raises(ValueError, match="cannot be written"):
        check_output(tmp_path / "a.csv")
