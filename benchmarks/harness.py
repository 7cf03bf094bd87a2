"""What the benchmarks share: fresh processes, local clusters, data on disk, and tables."""

import logging
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np

CORES = len(os.sched_getaffinity(0))


def fresh(function, *arguments, **keywords):
    """Call a function in a new process, so that nothing is compiled or cached for it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **keywords).result()


def median_of(runs, function, *arguments, **keywords):
    """Return the median over seeds of what a function returns, each run in a new process."""
    return np.median(
        [fresh(function, *arguments, seed=seed, **keywords) for seed in range(runs)], axis=0
    )


@contextmanager
def _cluster(workers, **options):
    from distributed import Client, LocalCluster

    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with LocalCluster(n_workers=workers, threads_per_worker=1, **settings, **options) as cluster:
        with Client(cluster) as client:
            yield client


def running_on(workers, **options):
    """Start single-threaded worker processes, or with 0 leave the work to this process."""
    return _cluster(workers, **options) if workers else nullcontext()


def learnable(rows, columns, classes, seed=0, dtype="float32"):
    """Return noise, which does not compress, with labels that a fixed small network gives it."""
    teacher = np.random.default_rng(12345)
    used = min(columns, 20)
    first, second = teacher.normal(size=(used, 16)) / used**0.5, teacher.normal(size=(16, classes))
    X = np.random.default_rng(seed).standard_normal((rows, columns), dtype)
    return X, (np.tanh(X[:, :used] @ first) @ second).argmax(axis=1)


def to_zarr(path, X, y):
    """Store arrays as a Zarr data set with a quick codec, and return them as Zarr arrays."""
    import zarr

    group = zarr.open_group(path, mode="w")
    rows = max(1, 8_000_000 // X[0].nbytes)
    codec = zarr.codecs.BloscCodec(cname="lz4")
    return [
        group.create_array(name, data=values, chunks=(rows, *values.shape[1:]), compressors=codec)
        for name, values in (("X", X), ("y", y))
    ]


def steady_rate(history, rows):
    """Return rows a second from the end of the first global iteration, which compiles."""
    first, last = history[0], history[-1]
    return (last["epoch"] - first["epoch"]) * rows / (last["seconds"] - first["seconds"])


class Table:
    """Prints a Markdown table a row at a time."""

    def __init__(self, *columns):
        print()
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
