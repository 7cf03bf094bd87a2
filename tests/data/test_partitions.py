from contextlib import nullcontext

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from daskmlp.data.inputs import Inputs
from daskmlp.data.partitions import partition
from daskmlp.data.rows import join_rows
from daskmlp.data.shuffle import shuffled
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.scheduler import PlanTooLargeError
from daskmlp.model.tables import dense

X = np.arange(400.0).reshape(100, 4)
y = np.arange(100)


def collect(data, scheduler):
    blocks = list(scheduler.map_in_order(data.parts))
    assert [len(block) for block in blocks] == data.rows
    return join_rows(*blocks)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def frame():
    return dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(y=y), npartitions=3)


LAYOUTS = {
    "misaligned": lambda: (da.from_array(X, (50, 4)), da.from_array(y, ((51, 49),))),
    "split columns": lambda: (da.from_array(X, (30, 3)), y),
    "unknown sizes": lambda: (frame()[list("abcd")].values, frame().y.values),
    "empty chunk": lambda: (da.from_array(X, ((50, 0, 50), 4)), da.from_array(y, 100)),
    "frames": lambda: (frame()[list("abcd")], frame().y),
    "images": lambda: (da.from_array(X.reshape(100, 2, 2), (40, 1, 2)), y.tolist()),
    "sparse": lambda: (da.from_array(X, (40, 4)).map_blocks(scipy.sparse.csr_matrix), y),
    "persisted": lambda: (da.from_array(X, (40, 4)).persist(), y),
    "in memory": lambda: (X, da.from_array(y, 7)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("resize", [True, False])
def test_any_layout_gives_aligned_rows(layout, resize, anywhere):
    with active_scheduler() as scheduler:
        block = collect(partition(scheduler, Inputs(*LAYOUTS[layout]()), resize=resize), scheduler)
    np.testing.assert_array_equal(dense(block.x), X)
    np.testing.assert_array_equal(block.y, y)


def test_unequal_totals_are_refused_before_anything_is_computed():
    exploding = da.from_array(X, (50, 4)).map_blocks(lambda block: 1 / 0, meta=X[:0])
    with active_scheduler() as scheduler, pytest.raises(ValueError, match="X has 100, y has 99"):
        partition(scheduler, Inputs(exploding, y[:99]))


def test_small_chunks_are_joined_and_large_ones_split():
    with active_scheduler() as scheduler:
        assert partition(scheduler, Inputs(da.from_array(X, (2, 4)))).rows == [100]
        assert partition(scheduler, Inputs(np.zeros((400_000, 1)))).rows == [
            133_334,
            133_333,
            133_333,
        ]


def test_a_shared_upstream_graph_is_computed_once():
    reads = []
    read = dask.delayed(lambda i: reads.append(i) or pd.DataFrame({"a": [i] * 5, "y": 1}))
    table = dd.from_delayed([read(i) for i in range(4)], meta={"a": int, "y": int})
    with active_scheduler() as scheduler:
        data = partition(scheduler, Inputs(table[["a"]], table.y))
        collect(data, scheduler)
        collect(data, scheduler)
    assert sorted(reads) == [0, 1, 2, 3]


def test_a_chunk_too_large_for_a_worker_is_refused():
    with dask.config.set({"daskmlp.memory-limit": "1GB"}), active_scheduler() as scheduler:
        with pytest.raises(PlanTooLargeError, match="smaller chunks"):
            partition(scheduler, Inputs(da.zeros((10**6, 100), chunks=-1)))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=60))
def test_a_shuffle_keeps_every_row_with_its_label(sizes):
    labels = np.arange(sum(sizes))
    with active_scheduler() as scheduler:
        features = da.from_array(-labels[:, None], (tuple(sizes), 1))
        data = shuffled(
            partition(scheduler, Inputs(features, labels), resize=False), scheduler, seed=0
        )
        block = collect(data, scheduler)
    np.testing.assert_array_equal(np.sort(block.y), labels)
    np.testing.assert_array_equal(block.x[:, 0], -block.y)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_shuffle_mixes_fully_even_when_it_spills(on_cluster, tmp_path):
    labels = np.repeat(np.arange(30), 3000)
    config = {
        "daskmlp.memory-limit": "2MB",
        "distributed.worker.memory.target": 0.0001,
        "temporary-directory": str(tmp_path),
    }
    workers = {"n_workers": 2, "memory_limit": "2GB", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(config),
        Client(host="127.0.0.1", **workers) if on_cluster else nullcontext(),
    ):
        with active_scheduler() as scheduler:
            inputs = Inputs(da.from_array(labels[:, None], 3000), labels)
            mixed = shuffled(partition(scheduler, inputs, resize=False), scheduler, seed=0)
            assert bytes_in(tmp_path) > labels.nbytes / 2
            blocks = list(scheduler.map_in_order(mixed.parts))
    for block in blocks:
        assert np.bincount(block.y, minlength=30) == pytest.approx(len(block) / 30, rel=0.5)
    assert not bytes_in(tmp_path)


def test_a_shuffle_without_scratch_space_is_refused():
    with active_scheduler() as scheduler, pytest.raises(PlanTooLargeError, match="scratch"):
        shuffled(partition(scheduler, Inputs(X)), scheduler, seed=0, size=10**16)
