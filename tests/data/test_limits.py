"""Many partitions, shared steps and huge networks."""

import copy
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from daskmlp import MLPRegressor
from daskmlp.execution.active import active_scheduler

QUICK = {"hidden_layer_sizes": (4,), "max_epochs": 1, "random_state": 0}


def test_fits_of_a_thousand_partitions_at_once_leave_dasks_settings_alone():
    x = np.random.default_rng(0).normal(size=5000)
    frame = dd.from_pandas(pd.DataFrame({"x": x, "y": x}), 1000)
    before = copy.deepcopy(dask.config.config)
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda _: MLPRegressor(**QUICK).fit(frame[["x"]], frame.y), range(3)))
    assert len({model.model_.parameters.tobytes() for model in fits}) == 1
    assert dask.config.config == before


def test_a_step_that_all_chunks_share_does_not_run_for_each():
    X, calls = da.random.default_rng(0).normal(size=(4000, 2), chunks=(20, 2)), []
    mean = X.mean(0).map_blocks(lambda block: calls.append(1) or block, meta=np.empty(0))
    MLPRegressor(**QUICK).fit(X - mean, X[:, 0])
    assert 1 <= len(calls) <= 2  # For the statistics, and for training.


def test_a_network_too_large_for_memory_is_refused_before_it_is_made():
    model = MLPRegressor((60_000, 60_000))
    with dask.config.set({"daskmlp.memory-limit": "8GB"}), pytest.raises(ValueError, match="GiB"):
        model.fit(np.eye(4), np.arange(4))


def test_workers_with_no_scratch_folder_are_an_error(client):
    def rename(dask_worker, change):
        dask_worker.local_directory = change(dask_worker.local_directory)

    with active_scheduler() as scheduler:
        client.run(rename, change=lambda folder: folder + "-gone")
        try:
            with pytest.raises(OSError, match="scratch folder"):
                scheduler.free_scratch_bytes()
        finally:
            client.run(rename, change=lambda folder: folder.removesuffix("-gone"))
