import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from daskmlp import read_dataset

X = np.arange(1200.0).reshape(300, 4)
Y = np.arange(300) % 3


def make(path, zarr_format=3, **arrays):
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    for rows, (name, values) in enumerate(arrays.items(), 50):
        group.create_array(name, data=values, chunks=(rows, *values.shape[1:]))
    return path


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_the_usual_arrays_are_found_and_aligned(tmp_path, small_partitions, zarr_format):
    data = read_dataset(make(tmp_path, zarr_format, X=X, y=Y, sample_weight=Y + 1.0))
    assert data.X.chunks[0] == data.y.chunks[0] == data.sample_weight.chunks[0] == (100,) * 3
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
    assert_array_equal(data.sample_weight, Y + 1)


def test_other_arrays_by_name(tmp_path, small_partitions):
    keys = np.array([f"{n:04d}" for n in range(300)], np.dtypes.StringDType())
    make(tmp_path, images=X.reshape(300, 2, 2), age=Y * 2, Label=Y, key=keys, n=Y)
    data = read_dataset(tmp_path, features=["images", "age"], target="label", ids=["key", "n"])
    assert_array_equal(data.X, np.column_stack([X, Y * 2]))
    assert_array_equal(data.y, Y)
    assert data.ids.npartitions == data.X.numblocks[0]
    assert data.ids.compute().to_dict("list") == {"key": keys.tolist(), "n": Y.tolist()}
    assert read_dataset(tmp_path, features="images").y is None
    assert_array_equal(read_dataset(tmp_path / "age").X, Y * 2)


def test_bad_groups(tmp_path):
    make(tmp_path, data=X, short=Y[:-1])
    with pytest.raises(ValueError, match=r"no array 'X'.*'data', 'short'"):
        read_dataset(tmp_path)
    with pytest.raises(ValueError, match=r"'short' has shape \(299,\)"):
        read_dataset(tmp_path, features="data", target="short")
    (tmp_path / "zarr.json").write_text("{")
    with pytest.raises(ValueError, match="damaged"):
        read_dataset(tmp_path)


def test_s3(client, s3):
    data = read_dataset(make(f"{s3}/a.zarr", X=X, y=Y))
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
