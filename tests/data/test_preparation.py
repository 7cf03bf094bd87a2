import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from daskmlp import read_dataset
from daskmlp.data.inputs import Inputs
from daskmlp.data.preparation import prepare
from daskmlp.data.rows import join_rows
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.chunks import lazy_chunks
from daskmlp.model.heads.base import Task

TABLE = pd.DataFrame({"x": np.arange(3000.0), "town": ["Ely", "Rye", "Rye"] * 1000})
INPUTS = Inputs(TABLE, np.where(TABLE.x < 1500, "low", "high"))


def test_prepared_rows_are_split_scaled_and_mixed_and_can_be_made_again(monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 500)
    with active_scheduler() as scheduler:
        first = prepare(scheduler, INPUTS, Task())
        again = prepare(scheduler, INPUTS, Task(), first.preparation)
        parts = list(scheduler.stream(first.training.parts))
        same = join_rows(*scheduler.stream(again.training.parts))
    rows = join_rows(*parts)
    assert (len(rows), first.validation.total_rows) == (2700, 300)
    assert_array_equal(rows.x, same.x)
    assert first.head.classes.tolist() == ["high", "low"]
    assert np.mean((rows.x[:, 0] < 0) == rows.y) > 0.98
    assert np.mean(rows.x[:, -1] == 1) == pytest.approx(2 / 3, abs=0.02)  # The commonest is first.
    assert [part.y.mean() for part in parts] == pytest.approx([0.5] * 6, abs=0.05)


def test_preparing_needs_no_estimator_and_no_jax():
    script = "import sys, daskmlp.data.preparation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn", "jax", "daskmlp.estimators", "daskmlp.training"} & set(loaded)


def test_our_own_frames_give_back_their_reads_until_they_are_changed(tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    X = read_dataset(tmp_path).X
    (first,), (second,) = (lazy_chunks({"X": X})["X"].values for _ in range(2))
    assert first is second
    X["x"] = -1.0
    (changed,) = lazy_chunks({"X": X})["X"].values
    assert changed.compute()["x"].max() == -1


def test_no_setting_of_dasks_outlives_calls_that_overlap(anywhere):
    def count(index):
        frame = dd.from_pandas(TABLE, 5)
        with active_scheduler() as scheduler:
            return prepare(scheduler, Inputs(frame, frame.town), Task()).training.total_rows

    count(0)  # Importing parts of Dask adds their defaults.
    before = deepcopy(dask.config.config)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(12))) == [2700] * 12
    assert dask.config.config == before
