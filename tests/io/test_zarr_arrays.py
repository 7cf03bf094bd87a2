import shutil

import numpy as np
import pytest
import zarr

from daskmlp.execution import sizes
from daskmlp.io.zarr_arrays import STAMP, open_zarr_array

VALUES = np.arange(400.0).reshape(100, 4)
LAYOUTS = {
    "format 2": {"zarr_format": 2, "chunks": (10, 2)},
    "format 3": {"chunks": (10, 2)},
    "sharded": {"chunks": (10, 2), "shards": (20, 4)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_chunks_are_whole_rows_and_multiples_of_the_stored_ones(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(sizes, "PARTITION_BYTES", 45 * 32)
    array = zarr.create_array(tmp_path, data=VALUES, **LAYOUTS[layout])
    merged = open_zarr_array(array)
    assert merged.chunks == ((40, 40, 20), (4,))
    assert open_zarr_array(array, merge=False).chunks == ((10,) * 10, (4,))
    np.testing.assert_array_equal(merged, VALUES)
    np.testing.assert_array_equal(merged[55:3:-7, 1], VALUES[55:3:-7, 1])


def test_two_openings_have_two_names():
    array = zarr.create_array({}, data=VALUES)
    first, second = open_zarr_array(array), open_zarr_array(array)
    assert first.name.startswith("from-zarr")
    assert first.name != second.name
    np.testing.assert_array_equal(first, VALUES)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_another_programs_omitted_zero_chunks_are_zeros(tmp_path, layout):
    array = zarr.create_array(tmp_path, shape=(100, 4), dtype="f8", **LAYOUTS[layout])
    array[:20] = VALUES[:20]
    assert open_zarr_array(array).sum().compute() == VALUES[:20].sum()


def test_a_lost_chunk_of_our_own_is_named(tmp_path):
    array = zarr.create_array(tmp_path, data=VALUES, chunks=(10, 4), attributes={STAMP: "a"})
    (tmp_path / "c/7/0").unlink()
    with pytest.raises(FileNotFoundError, match="c/7/0 is missing"):
        open_zarr_array(array).compute()


def test_a_damaged_chunk_is_reported_with_its_rows(tmp_path):
    array = zarr.create_array(tmp_path, data=VALUES, chunks=(10, 4))
    (tmp_path / "c/7/0").write_bytes(b"rubbish")
    with pytest.raises(ValueError, match="damaged between rows 70 and 80"):
        open_zarr_array(array, merge=False).compute()


def test_a_store_out_of_sight_is_never_zeros(tmp_path):
    lazy = open_zarr_array(zarr.create_array(tmp_path / "a", data=VALUES))
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(FileNotFoundError, match="cannot see"):
        lazy.compute()
    assert not (tmp_path / "a").exists()


def test_a_relative_path_outlives_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lazy = open_zarr_array(zarr.create_array("a", data=VALUES))
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_array_equal(lazy, VALUES)
